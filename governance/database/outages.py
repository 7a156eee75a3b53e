"""Why the database cannot be used, in words that tell an operator where to look."""

import shutil
from contextlib import suppress
from pathlib import Path

from psycopg import errors

from governance import config

NOT_ANSWERING = "The database is not answering"
DISK_FULL = "The database's disk is full"
FULL_BELOW_BYTES = 16 * 2**20  # One segment of the write-ahead log, without which PostgreSQL stops.
_CAUSES: dict[type, str] = {
    errors.DiskFull: DISK_FULL,
    errors.ReadOnlySqlTransaction: "The database is read-only, as a standby is",
    # What `spendbrake_lock` raises when the holder waits for replication.
    errors.ObjectNotInPrerequisiteState: "The database is waiting for its synchronous standby",
}


def known_cause(error: BaseException | None) -> str | None:
    """For an error that is the database's trouble, and not one statement's. Django's wrap psycopg's."""
    return _CAUSES.get(type(error)) or _CAUSES.get(type(error and error.__cause__))


def cause(error: BaseException | None) -> str:
    """For any failure to reach or use the database."""
    private_and_full = not config.text("DATABASE_URL") and is_full(config.data_dir())
    return known_cause(error) or (DISK_FULL if private_and_full else NOT_ANSWERING)


def is_full(folder: Path) -> bool:
    with suppress(OSError):
        return shutil.disk_usage(folder).free < FULL_BELOW_BYTES
    return False
