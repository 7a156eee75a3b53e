"""The overview's figures."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.db import connection
from django.db.models import Count, Q

from governance.console.charts import Bar
from governance.console.templatetags.console import WARN_PERCENT
from governance.ledger.models import QuarterTotal, Run, Stop
from tenants import days
from tenants.daily_limits import IN_FORCE, JOINED

SHOWN = 5
HOURS = 24
NEAR_SHARE = Decimal(WARN_PERCENT) / 100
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

# Only a sieve: somewhere on Earth it is yesterday or tomorrow, and `days` says which date is each tenant's today.
_NEAR = f"""
SELECT slug, name, timezone, pinned_date, pinned_until, {IN_FORCE} AS daily_limit_usd, extra_usd, extra_date,
    date, spent_usd, held_usd
FROM ledger_daytotal JOIN tenants_tenant ON slug = scope {JOINED}
WHERE NOT archived AND date BETWEEN %(west)s AND %(east)s AND spent_usd >= %(share)s * {IN_FORCE}
"""


class Near(NamedTuple):
    slug: str
    name: str
    spent_usd: Decimal
    held_usd: Decimal
    limit_usd: Decimal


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


def near_their_limit(now: datetime) -> list[Near]:
    """The tenants at or over 80% today, fullest first."""
    with connection.cursor() as cursor:
        west, east = ((now.astimezone(UTC) + timedelta(hours=offset)).date() for offset in (-12, 14))
        cursor.execute(_NEAR, {"west": west, "east": east, "share": NEAR_SHARE})
        names = [column.name for column in cursor.description]
        rows = [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in cursor.fetchall()]
    near = [
        Near(row.slug, row.name or row.slug, row.spent_usd, row.held_usd, limit_usd)
        for row in rows
        if row.date == days.billing_day(row, now).date
        and (limit_usd := days.with_extra(row, row.daily_limit_usd, row.date)) is not None
        and row.spent_usd >= NEAR_SHARE * limit_usd
    ]
    return sorted(near, key=lambda each: (-each.spent_usd / each.limit_usd if each.limit_usd else -1, each.slug))


def stops_by_reason(today: date) -> list[Stops]:
    week = Stop.objects.filter(date__gt=today - timedelta(days=7)).values_list("reason")
    sums = week.annotate(today=Count("date", filter=Q(date=today)), week=Count("date"))
    return [Stops(*row) for row in sums.order_by("-today", "-week", "reason")]


def fastest_burning(now: datetime) -> list[Any]:
    """Running runs, by what they hold and were charged in the last minute, which is their `minute_usd`."""
    return list(Run.objects.raw(_BURNING, [LATEST_HOLDS, now - timedelta(minutes=1), SHOWN]))
