"""Whether the background roles are alive."""

from datetime import datetime
from typing import NamedTuple

from tenants import clock
from tenants.models import Heartbeat

QUIET_AFTER_S = 30


class Pulse(NamedTuple):
    last_ran_at: datetime | None
    ok: bool


def beat(role: str, now: datetime) -> None:
    Heartbeat.objects.bulk_create(
        [Heartbeat(role=role, at=now)], update_conflicts=True, update_fields=["at"], unique_fields=["role"]
    )


def pulses() -> dict[str, Pulse]:
    now = clock.now()
    seen = dict(Heartbeat.objects.values_list("role", "at"))
    return {
        role: Pulse(seen.get(role), role in seen and (now - seen[role]).total_seconds() < QUIET_AFTER_S)
        for role in ("supervisor", "worker")
    }
