"""Ids, as the strings that PostgreSQL prints for a uuid."""

import hashlib
import os
import time
from datetime import datetime, timedelta

ID_PATTERN = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"

CLOCK_SKEW = timedelta(minutes=1)  # Ids take their time from a node, and all else from the database.


def new_id(at: datetime | None = None) -> str:
    """A version 7 UUID. They sort by time, so new rows share index pages and `-id` is newest first."""
    millis, nanos = divmod(int(at.timestamp() * 1e9) if at else time.time_ns(), 1_000_000)
    clock, noise = f"{millis:012x}", os.urandom(8).hex()
    return f"{clock[:8]}-{clock[8:]}-7{nanos // 245:03x}-8{noise[:3]}-{noise[4:]}"


def digest(*parts: str | bytes) -> str:
    """32 hex digits that stand for the parts. Any text is welcome."""
    joined = b"\0".join(p if isinstance(p, bytes) else p.encode(errors="backslashreplace") for p in parts)
    return hashlib.sha256(joined).hexdigest()[:32]


def dashed(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def digest_id(*parts: str) -> str:
    return dashed(digest(*parts))
