"""Where a day's spend is heading, and who is spending it, as of the moment a threshold alert is sent."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from governance.ledger import reports
from governance.ledger.models import Alert, Hold
from tenants.models import Ceiling, Tenant

TOP = 3
# The latest charges set the pace, so that a runaway is not averaged away by the quiet morning before it.
PACE_HOLDS = 200
PACE_WINDOW = timedelta(hours=1)
SHORTEST_SPAN_S = 60  # For a few calls, which say little about a pace.


class Spender(NamedTuple):
    name: str
    spent_usd: Decimal


class Outlook(NamedTuple):
    today: reports.Today | None  # None once the alert's day is over.
    limit_reached_at: datetime | None  # At this pace. None if it has been already, or will not be today.
    top_spenders: list[Spender]


def outlook(alert: Alert, now: datetime) -> Outlook:
    scope, day = alert.tenant or Ceiling.objects.get(), date.fromisoformat(alert.data["date"])
    today = reports.today_of([scope], now)[scope.slug]
    if today.date != day:
        return Outlook(None, None, [])
    spenders = _top_features(alert.tenant.slug, day) if alert.tenant else _top_tenants(now)
    return Outlook(today, _limit_reached_at(alert.tenant_id, today, now), [s for s in spenders if s.spent_usd])


def _limit_reached_at(tenant: str | None, today: reports.Today, now: datetime) -> datetime | None:
    if today.limit_usd is None or today.spent_usd >= today.limit_usd:
        return None
    usd_per_s = _pace(tenant, now)
    left_s = float(today.limit_usd - today.spent_usd) / usd_per_s if usd_per_s else float("inf")
    return now + timedelta(seconds=left_s) if left_s < (today.resets_at - now).total_seconds() else None


def _pace(tenant: str | None, now: datetime) -> float:
    holds = Hold.objects.filter(tenant_id=tenant) if tenant else Hold.objects.all()
    latest = holds.order_by("-id").values_list("created_at", "cost_usd")[:PACE_HOLDS]
    recent = [(at, cost_usd) for at, cost_usd in latest if now - at < PACE_WINDOW]
    if not recent:
        return 0
    span_s = (now - min(at for at, _ in recent)).total_seconds()
    spent_usd = sum(cost_usd or 0 for _, cost_usd in recent)
    return float(spent_usd) / max(span_s, 1 if len(recent) == PACE_HOLDS else SHORTEST_SPAN_S)


def _top_features(tenant: str, day: date) -> list[Spender]:
    rows = reports.usage(first=day, last=day, group_by=("feature", "model"), tenant=tenant)
    return [
        Spender(" on ".join(filter(None, (row["feature"], row["model"]))), row["spent_usd"]) for row in list(rows)[:TOP]
    ]


def _top_tenants(now: datetime) -> list[Spender]:
    todays = reports.today_of(Tenant.objects.all(), now)
    spenders = (Spender(slug, today.spent_usd) for slug, today in todays.items())
    return sorted(spenders, key=lambda spender: -spender.spent_usd)[:TOP]
