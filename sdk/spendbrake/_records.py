"""What the server reports."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple, TypedDict

from spendbrake._errors import Stopped, stopped

Money = Decimal | str | int | float


class Gateway(TypedDict):
    """The arguments that point an official client at the gateway."""

    base_url: str
    api_key: str


class Flags(NamedTuple):
    paused: bool
    message: str | None  # For the end user, while paused.
    switches: list[dict[str, str]]


class Remaining(NamedTuple):
    """What is left after a hold. None is no limit."""

    usd: Decimal | None  # The lesser of the next two.
    tenant_usd: Decimal | None
    run_usd: Decimal | None
    steps: int | None
    tokens: int | None


class RunInfo(NamedTuple):
    id: str
    tenant: str
    feature: str
    user: str | None
    metadata: dict[str, Any]
    state: str  # running, finished, stopped, resumable or discarded.
    stop: Stopped | None
    steps: int
    tokens: int
    spent_usd: Decimal
    held_usd: Decimal
    limits: dict[str, Any]
    started_at: datetime
    checkpoint: Any


def read_remaining(body: Mapping[str, Any]) -> Remaining:
    usd, tenant_usd, run_usd = (body[name] and Decimal(body[name]) for name in ("usd", "tenant_usd", "run_usd"))
    return Remaining(usd, tenant_usd, run_usd, body["steps"], body["tokens"])


def read_run(body: Mapping[str, Any]) -> RunInfo:
    return RunInfo._make(body[name] for name in RunInfo._fields)._replace(
        stop=stopped(body["stop"], body["id"]) if body["stop"] else None,
        spent_usd=Decimal(body["spent_usd"]),
        held_usd=Decimal(body["held_usd"]),
        started_at=datetime.fromisoformat(body["started_at"]),
    )
