"""Finds the machine's own PostgreSQL programs. Only the standard library is used, so that make can ask too."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from governance.launcher.errors import LaunchError

OLDEST_VERSION = 15
USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def installed(program: str) -> dict[int, Path]:
    """Each copy of the program by its major version."""
    if chosen := os.environ.get("SPENDBRAKE_POSTGRES_BIN"):
        folders = [Path(chosen).absolute()]
    else:
        folders = [folder for pattern in USUAL_PLACES for folder in Path("/").glob(pattern)]
        folders.append(Path(sys.prefix, "postgresql/bin"))  # Where make has micromamba put it.
        if on_path := shutil.which(program):
            folders.insert(0, Path(on_path).parent)
    found = {}
    for path in (folder / program for folder in folders):
        if os.access(path, os.X_OK):
            banner = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
            if match := re.search(r"\(PostgreSQL\) (\d+)", banner):
                found[int(match[1])] = path
    return found


def newest(program: str) -> Path:
    found = installed(program)
    if max(found, default=0) < OLDEST_VERSION:
        raise LaunchError(
            f"PostgreSQL {OLDEST_VERSION} or later is not installed (no {program} was found). Install it "
            "(apt install postgresql, brew install postgresql@17), or set SPENDBRAKE_POSTGRES_BIN to its programs."
        )
    return found[max(found)]


def client_for(program: str, server_version: int) -> Path:
    """The server's own version if we have it: a later one writes statements that the server may not know."""
    return installed(program).get(server_version) or newest(program)


def server_for(data: Path) -> Path:
    """The `postgres` that can run this data directory: only the major version that made it can."""
    if not data.exists():
        return newest("postgres")
    version = int((data / "PG_VERSION").read_text())
    if found := installed("postgres").get(version):
        return found
    raise LaunchError(
        f"The data in {data} needs PostgreSQL {version}, which is not installed. "
        "Install it, or set SPENDBRAKE_POSTGRES_BIN to its programs."
    )


if __name__ == "__main__":
    sys.exit(max(installed("postgres"), default=0) < OLDEST_VERSION)
