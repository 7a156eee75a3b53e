"""The audit log. Record in the transaction of the change, and never pass a secret."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from tenants import clock
from tenants.models import AuditEntry
from tenants.money import plain

Values = Mapping[str, Any]


def as_json(values: Values | None) -> Any:
    """JSON's own types only, with money in its plain form."""
    if values is None:
        return None
    return msgspec.to_builtins({name: plain(v) if isinstance(v, Decimal) else v for name, v in values.items()})


def snapshot(row: object, fields: Iterable[str]) -> dict[str, Any]:
    return {field: getattr(row, field) for field in fields}


def entry(
    *,
    at: datetime,
    actor: str,
    action: str,
    target: str,
    subject: str | None = None,
    tenant: str | None = None,
    reason: str = "",
    before: Values | None = None,
    after: Values | None = None,
) -> AuditEntry:
    """An unsaved entry, for changes made in bulk. Pass `tenant` for whatever belongs to one, such as its key."""
    about = {"target": target, "subject": subject, "tenant": target if action.startswith("tenant.") else tenant}
    sides = {"before": as_json(before), "after": as_json(after)}
    return AuditEntry(at=at, actor=actor, action=action, reason=reason, **about, **sides)


def record(**fields: Any) -> None:
    """Save an `entry` that is made now."""
    entry(at=clock.now(), **fields).save()
