"""The secret key's file. governance/config.py reads it."""

import os
import secrets
from contextlib import suppress

from governance import config
from governance.launcher import files


def ensure() -> None:
    """Call before Django reads its settings."""
    if not config.secret_key():
        with suppress(FileExistsError):  # Another first start got there before us, and its key stands.
            save(secrets.token_urlsafe(48))


def save(key: str) -> None:
    """The file appears whole or not at all, and never replaces another."""
    path = config.secret_key_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}-{secrets.token_hex(4)}")
    with os.fdopen(files.open_private(draft, os.O_WRONLY | os.O_EXCL), "w") as file:
        file.write(f"{key}\n")
    try:
        files.sync(draft)
        path.hardlink_to(draft)
    finally:
        draft.unlink()
    files.sync(path.parent)
