"""The overview's figures."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.db.models import Q, Sum

from governance.console.charts import Bar
from governance.ledger.models import QuarterTotal, Run, StopTotal
from tenants.models import Tenant

SHOWN = 5
HOURS = 24
LATEST_HOLDS = 5000  # Bounds the work, however busy the last minute was.

_BURNING = """
SELECT r.id, tenant_id, feature_id, steps, spent_usd, minute_usd FROM ledger_run r JOIN (
    SELECT run_id, sum(cost_usd) AS minute_usd
    FROM (SELECT run_id, cost_usd, ended_at FROM ledger_hold ORDER BY id DESC LIMIT %s) latest
    WHERE ended_at > %s GROUP BY run_id
) charged ON run_id = r.id WHERE state = 'running' ORDER BY minute_usd DESC LIMIT %s
"""

# Somewhere on Earth it is yesterday, or tomorrow, so three dates are read.
_NEAR = """
SELECT slug, name, spent_usd, held_usd, limit_usd, count(*) OVER () AS total
FROM ledger_daytotal JOIN tenants_tenant ON slug = scope,
    LATERAL (SELECT daily_limit_usd + CASE WHEN extra_date = date THEN extra_usd ELSE 0 END AS limit_usd) with_extra
WHERE date BETWEEN %(utc_date)s - 1 AND %(utc_date)s + 1 AND CASE WHEN spent_usd >= 0.8 * limit_usd THEN
    date = CASE WHEN pinned_until > %(now)s THEN pinned_date ELSE (%(now)s AT TIME ZONE timezone)::date END END
ORDER BY spent_usd / nullif(limit_usd, 0) DESC, slug LIMIT %(most)s
"""


class Stops(NamedTuple):
    reason: str
    today: int
    week: int


def spend_by_hour(now: datetime, zone: str) -> list[Bar]:
    local = ZoneInfo(zone)
    this_hour = now.astimezone(local).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
    first, hour = this_hour - timedelta(hours=HOURS - 1), timedelta(hours=1)
    spent: Counter[int] = Counter()
    for starts_at, usd in QuarterTotal.objects.filter(starts_at__gte=first).values_list("starts_at", "spent_usd"):
        spent[(starts_at - first) // hour] += usd
    return [Bar(f"{(first + n * hour).astimezone(local):%H:%M}", spent[n]) for n in range(HOURS)]


def near_their_limit(now: datetime) -> list[Any]:
    """The fullest of the tenants at or over 80% today. Each has today's figures, and the `total` of such tenants."""
    return list(Tenant.objects.raw(_NEAR, {"now": now, "utc_date": now.astimezone(UTC).date(), "most": SHOWN}))


def stops_by_reason(today: date) -> list[Stops]:
    days = StopTotal.objects.filter(date__gt=today - timedelta(days=7)).values_list("reason")
    sums = days.annotate(today=Sum("count", filter=Q(date=today), default=0), week=Sum("count"))
    return [Stops(*row) for row in sums.order_by("-today", "-week", "reason")]


def fastest_burning(now: datetime) -> list[Any]:
    """Running runs, by what they were charged in the last minute, which is their `minute_usd`."""
    return list(Run.objects.raw(_BURNING, [LATEST_HOLDS, now - timedelta(minutes=1), SHOWN]))
