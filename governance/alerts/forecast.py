"""Where a day's spend is heading, and who is spending it, as of the moment a threshold alert is sent."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db import connection

from governance.alerts.wording import is_about_a_daily_limit
from governance.ledger.models import Alert
from governance.ledger.reads import reports
from tenants.models import GLOBAL, Ceiling, Tenant

TOP = 3
# The latest charges set the pace, so that a runaway is not averaged away by the quiet morning before it.
PACE_HOLDS = 200
PACE_WINDOW = timedelta(hours=1)
SHORTEST_SPAN_S = 60  # For a few calls, which say little about a pace.

_PACE = f"""
SELECT sum(cost_usd), min(created_at), count(*) FROM (
    SELECT created_at, cost_usd FROM ledger_hold {{where}} ORDER BY id DESC LIMIT {PACE_HOLDS}
) latest WHERE created_at > %(since)s
"""
_PACES = f"""
SELECT slug, pace.* FROM unnest(%(tenants)s::text[]) slug, LATERAL ({_PACE.format(where="WHERE tenant_id = slug")}) pace
UNION ALL SELECT %(ceiling)s, pace.* FROM ({_PACE.format(where="")}) pace
"""


class Spender(NamedTuple):
    name: str
    spent_usd: Decimal


class Forecast(NamedTuple):
    today: reports.Today | None  # None once the alert's day is over.
    limit_reached_at: datetime | None  # At this pace. None if it has been already, or will not be today.
    top_spenders: list[Spender]


def forecasts(alerts: Iterable[Alert], now: datetime) -> dict[int, Forecast]:
    """By id, for the thresholds among them, in a few statements however many they are."""
    thresholds = [alert for alert in alerts if alert.kind == Alert.Kind.THRESHOLD and is_about_a_daily_limit(alert)]
    if not thresholds:
        return {}
    scopes = {alert: alert.tenant or Ceiling.objects.get() for alert in thresholds}
    todays = reports.today_of(scopes.values(), now)
    spenders = _top_features({slug: today for slug, today in todays.items() if slug != GLOBAL})
    if GLOBAL in todays:
        spenders[GLOBAL] = _top_tenants(now)
    paces, found = _paces(todays.keys(), now), {}
    for alert, scope in scopes.items():
        today, top = todays[scope.slug], [spender for spender in spenders[scope.slug][:TOP] if spender.spent_usd]
        if today.date.isoformat() == alert.data["date"]:
            found[alert.pk] = Forecast(today, _limit_reached_at(today, paces.get(scope.slug), now), top)
        else:
            found[alert.pk] = Forecast(None, None, [])
    return found


def _limit_reached_at(today: reports.Today, usd_per_s: float | None, now: datetime) -> datetime | None:
    if not usd_per_s or today.limit_usd is None or today.spent_usd >= today.limit_usd:
        return None
    left_s = float(today.limit_usd - today.spent_usd) / usd_per_s
    return now + timedelta(seconds=left_s) if left_s < (today.resets_at - now).total_seconds() else None


def _paces(scopes: Collection[str], now: datetime) -> dict[str, float]:
    """Dollars a second, for the scopes that have spent lately."""
    tenants = [slug for slug in scopes if slug != GLOBAL]
    with connection.cursor() as cursor:
        cursor.execute(_PACES, {"tenants": tenants, "ceiling": GLOBAL, "since": now - PACE_WINDOW})
        return {
            slug: float(usd) / max((now - first_at).total_seconds(), 1 if holds == PACE_HOLDS else SHORTEST_SPAN_S)
            for slug, usd, first_at, holds in cursor.fetchall()
            if usd
        }


def _top_features(todays: dict[str, reports.Today]) -> defaultdict[str, list[Spender]]:
    spenders = defaultdict(list)
    for day in {today.date for today in todays.values()}:
        tenants = [slug for slug, today in todays.items() if today.date == day]
        for row in reports.usage(first=day, last=day, group_by=("tenant", "feature", "model"), among=tenants):
            name = " on ".join(filter(None, (row["feature"], row["model"])))
            spenders[row["tenant"]].append(Spender(name, row["spent_usd"]))
    return spenders


def _top_tenants(now: datetime) -> list[Spender]:
    todays = reports.today_of(Tenant.objects.all(), now)
    spenders = (Spender(slug, today.spent_usd) for slug, today in todays.items())
    return sorted(spenders, key=lambda spender: -spender.spent_usd)
