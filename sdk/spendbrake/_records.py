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


class Budget(NamedTuple):
    """One that applies now, with its spend in this period."""

    id: int
    name: str
    per: str  # tenant, user, key or all.
    period: str  # day, week, month or prepaid.
    mode: str  # enforce or observe.
    feature: str | None  # It counts only this one.
    model: str | None
    limit_usd: Decimal
    spent_usd: Decimal
    held_usd: Decimal
    remaining_usd: Decimal
    resets_at: datetime | None  # None for prepaid credit.
    would_refuse: int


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


def read_budget(body: Mapping[str, Any]) -> Budget:
    amounts: dict[str, Any] = {name: Decimal(body[name]) for name in Budget._fields if name.endswith("_usd")}
    resets_at = body["resets_at"] and datetime.fromisoformat(body["resets_at"])
    return Budget._make(body[name] for name in Budget._fields)._replace(resets_at=resets_at, **amounts)


def read_run(body: Mapping[str, Any]) -> RunInfo:
    return RunInfo._make(body[name] for name in RunInfo._fields)._replace(
        stop=stopped(body["stop"], body["id"]) if body["stop"] else None,
        spent_usd=Decimal(body["spent_usd"]),
        held_usd=Decimal(body["held_usd"]),
        started_at=datetime.fromisoformat(body["started_at"]),
    )
