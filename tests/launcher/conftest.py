import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.postgres import SPENDBRAKE, clean_environment


@pytest.fixture
def data_dir():
    """Not under tmp_path, which is too deep for a Unix socket on some machines."""
    with tempfile.TemporaryDirectory(prefix="spendbrake-") as folder:
        yield Path(folder, "data")


@pytest.fixture
def spendbrake(data_dir):
    """Runs the command on `data_dir`. Keywords are environment variables."""

    def run(*arguments, **variables):
        env = clean_environment() | {"SPENDBRAKE_DATA_DIR": str(data_dir)} | variables
        return subprocess.run([SPENDBRAKE, *map(str, arguments)], env=env, capture_output=True, text=True, timeout=100)

    return run


def refusal(done):
    """The one line with which a command gave up."""
    lines = [line for line in done.stderr.splitlines() if not line.startswith("Using ")]
    assert (done.returncode, done.stdout, len(lines)) == (1, "", 1), done.stdout + done.stderr
    return lines[0]
