"""The overview's figures."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.db.models import Count, Q

from governance.console.charts import Bar
from governance.ledger.models import QuarterTotal, Run, Stop

SHOWN = 5
HOURS = 24
LATEST_HOLDS = 5000  # Bounds the work, however busy the last minute was.

_BURNING = """
SELECT r.id, tenant_id, feature_id, spent_usd, held_usd, coalesce(minute_usd, 0) AS minute_usd
FROM ledger_run r LEFT JOIN (
    SELECT run_id, sum(cost_usd) AS minute_usd
    FROM (SELECT run_id, cost_usd, ended_at FROM ledger_hold ORDER BY id DESC LIMIT %s) latest
    WHERE ended_at > %s GROUP BY run_id
) charged ON run_id = r.id WHERE state = 'running' AND (minute_usd IS NOT NULL OR held_usd > 0)
ORDER BY coalesce(minute_usd, 0) + held_usd DESC, r.id LIMIT %s
"""


class Stops(NamedTuple):
    reason: str
    today: int
    week: int


def spend_by_hour(now: datetime, zone: str) -> list[Bar]:
    local = ZoneInfo(zone)
    this_hour = now.astimezone(local).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
    first, hour = this_hour - timedelta(hours=HOURS - 1), timedelta(hours=1)
    spent: defaultdict[int, Decimal] = defaultdict(Decimal)
    for starts_at, usd in QuarterTotal.objects.filter(starts_at__gte=first).values_list("starts_at", "spent_usd"):
        spent[(starts_at - first) // hour] += usd
    return [Bar(f"{(first + n * hour).astimezone(local):%H:%M}", spent[n]) for n in range(HOURS)]


def stops_by_reason(today: date) -> list[Stops]:
    week = Stop.objects.filter(date__gt=today - timedelta(days=7)).values_list("reason")
    sums = week.annotate(today=Count("date", filter=Q(date=today)), week=Count("date"))
    return [Stops(*row) for row in sums.order_by("-today", "-week", "reason")]


def fastest_burning(now: datetime) -> list[Any]:
    """Running runs, by what they hold and were charged in the last minute, which is their `minute_usd`."""
    return list(Run.objects.raw(_BURNING, [LATEST_HOLDS, now - timedelta(minutes=1), SHOWN]))
