"""A backup is a zip file that holds pg_dump's archive and the secret key, without which the archive is not whole."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import django
from django.core.management import call_command
from psycopg.conninfo import make_conninfo

from governance import config
from governance.launcher import database, files, programs, secret
from governance.launcher.errors import LaunchError

DUMP, KEY = "database.dump", "secret-key"


def back_up(*, path: Path, with_key: bool) -> None:
    """One consistent snapshot, taken while the server runs. The file appears only once it is complete."""
    if path.exists():
        raise LaunchError(f"{path} exists already. Choose another name.")
    if not path.parent.is_dir():
        raise LaunchError(f"There is no folder {path.parent}.")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".spendbrake-") as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        with zipfile.ZipFile(draft, "w") as archive:
            if with_key:
                archive.writestr(KEY, config.secret_key())
            with (
                archive.open(DUMP, "w", force_zip64=True) as member,
                _running("pg_dump", "--format=custom", "--compress=1", stdout=subprocess.PIPE) as dump,
            ):
                shutil.copyfileobj(dump.stdout, member)
        files.sync(draft)
        draft.rename(path)
    files.sync(path.parent)


def restore(*, path: Path) -> None:
    """All or nothing, and never over existing data."""
    with _opened(path) as archive:
        key = archive.read(KEY).decode() if KEY in archive.namelist() else config.secret_key()
        if not key:
            raise LaunchError(f"{path} was made without the secret key. Set SPENDBRAKE_SECRET_KEY to that key.")
        if config.secret_key() not in ("", key):
            source = "SPENDBRAKE_SECRET_KEY" if config.text("SPENDBRAKE_SECRET_KEY") else config.secret_key_file()
            raise LaunchError(f"{source} is not this backup's secret key. Restore without it, in a new data folder.")
        with database.reached(create=True):
            _load(archive, key)
            django.setup()
            try:
                call_command("prepare")  # An earlier release may have written the backup.
            finally:
                database.drop_connections()


def _load(archive: zipfile.ZipFile, key: str) -> None:
    with database.schema_lock() as connection:
        if connection.execute("SELECT WHERE to_regclass('django_migrations') IS NOT NULL").rowcount:
            raise LaunchError(
                f"There is data in {database.describe()}. Restore to a new data folder or an empty database."
            )
        if not config.secret_key():
            secret.save(key)
        options = ("--single-transaction", "--no-owner", "--no-privileges")
        with (
            _running("pg_restore", *options, stdin=subprocess.PIPE, bufsize=0) as load,
            archive.open(DUMP) as member,
            suppress(BrokenPipeError),  # pg_restore says why it stopped reading.
        ):
            shutil.copyfileobj(member, load.stdin)
        connection.execute("ANALYZE")  # A dump carries no statistics for the planner.


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    damaged = LaunchError(f"{path} is damaged, or was not made by `spendbrake backup`.")
    try:
        with zipfile.ZipFile(path) as archive:
            if DUMP not in archive.namelist() or archive.testzip():
                raise damaged
            yield archive
    except zipfile.BadZipFile:
        raise damaged from None


@contextmanager
def _running(name: str, *options: str, **pipes: Any) -> Iterator[Any]:
    with database.connect() as connection:
        program = programs.client_for(name, connection.info.server_version // 10_000)
    parameters = config.database_parameters(config.database_url())
    # Other users can read a process's arguments, but not its environment.
    password = {"PGPASSWORD": parameters.pop("password")} if "password" in parameters else {}
    command = [str(program), *options, "--no-password", f"--dbname={make_conninfo(**parameters)}"]
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, env=os.environ | password, stderr=errors, **pipes) as process:
            yield process
        if process.returncode:
            errors.seek(0)
            raise LaunchError(errors.readline().strip() or f"{name} ended with code {process.returncode}.")
