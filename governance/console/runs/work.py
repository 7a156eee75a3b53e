"""A checkpoint, made readable. It may be any JSON of up to 1 MiB, so only its start is ever loaded."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.db.models import BinaryField
from django.db.models.functions import Length, Substr

from governance.ledger.models import Checkpoint, Run

GLIMPSE_BYTES = 2000
PAGE_BYTES = 20_000


class Work(NamedTuple):
    parts: list[tuple[str, str]]  # An object's keys and values; anything else is one part with no key.
    size: int
    cut: bool
    saved_at: datetime


def work_of(runs: Sequence[Run], most_bytes: int = GLIMPSE_BYTES) -> dict[UUID, Work]:
    start = Substr("data", 1, most_bytes, output_field=BinaryField())
    rows = Checkpoint.objects.filter(run__in=runs).values_list("run_id", start, Length("data"), "saved_at")
    return {run_id: Work(_parts(bytes(data)), size, size > most_bytes, at) for run_id, data, size, at in rows}


def _parts(data: bytes) -> list[tuple[str, str]]:
    try:
        return [(key, _text(raw)) for key, raw in msgspec.json.decode(data, type=dict[str, msgspec.Raw]).items()]
    except (ValueError, RecursionError):
        return [("", _text(data))]


def _text(raw: bytes | msgspec.Raw) -> str:
    """Strings as they read, and the rest as JSON."""
    try:
        value = msgspec.json.decode(raw, type=str | list[str])
    except ValueError:
        return bytes(raw).decode(errors="replace")
    return value if isinstance(value, str) else "\n".join(value)
