"""A checkpoint, made readable. It may be any JSON of up to 1 MiB, so only its start is ever loaded."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

import pydantic_core
from django.db.models import BinaryField
from django.db.models.functions import Length, Substr

from governance.ledger.models import Checkpoint, Run

GLIMPSE_BYTES = 2000
PAGE_BYTES = 40_000


class Work(NamedTuple):
    parts: list[tuple[str, str]]  # An object's keys and values; anything else is one part with no key.
    size: int
    cut: bool
    saved_at: datetime


def work_of(runs: Sequence[Run], most_bytes: int = GLIMPSE_BYTES) -> dict[UUID, Work]:
    start = Substr("data", 1, most_bytes, output_field=BinaryField())
    rows = Checkpoint.objects.filter(run__in=runs).values_list("run_id", start, Length("data"), "saved_at")
    return {run_id: Work(_parts(bytes(data)), size, size > most_bytes, at) for run_id, data, size, at in rows}


def readable(value: Any, indent: int | None = None) -> str:
    """A string as it reads, and the rest as JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=indent, ensure_ascii=False)


def _parts(data: bytes) -> list[tuple[str, str]]:
    text = data.decode(errors="ignore")  # It may have been cut inside a character.
    try:
        value = pydantic_core.from_json(text, allow_partial="trailing-strings")
    except ValueError:  # Nested too deeply, or with an unpaired surrogate.
        return [("", text)]
    return [(key, _text(part)) for key, part in (value if isinstance(value, dict) and value else {"": value}).items()]


def _text(value: Any) -> str:
    if value and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return readable(value, indent=2)[: 2 * PAGE_BYTES]
