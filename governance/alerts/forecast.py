"""Where a budget's spend is heading, and who is spending it, as of the moment a threshold alert is sent."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

import msgspec
from django.db import connection

from governance.alerts.wording import budget_of
from governance.ledger.budgets.matching import covers_model
from governance.ledger.models import Alert
from governance.ledger.reads import reports
from governance.ledger.reads.standing import BudgetMeter, Whose, meters_of
from tenants.models import GLOBAL, Tenant

TOP = 3
PREPAID_DAYS = 30  # A prepaid budget has no period, so its top spenders are those of these days.
# The latest charges set the pace, so that a runaway is not averaged away by the quiet morning before it.
PACE_HOLDS = 200
SEARCHED_HOLDS = 5000  # For those of one user, key, feature or model.
PACE_WINDOW = timedelta(hours=1)
SHORTEST_SPAN_S = 60  # For a few calls, which say little about a pace.
# The last hour says little about next week. Further ahead than a day, the average of these days is the pace.
AVERAGE_DAYS = 7
DAY_S = 86_400
FURTHEST_S = 300 * DAY_S  # A message names no year.

_ASKED = """json_to_recordset(%(asked)s::json)
    asked (n int, tenant text, "user" text, key int8, feature text, models text[], first date, today date)"""
_COUNTED = "coalesce(nullif(granted_model, ''), spent.model)"
_COVERED = f"""(asked.key IS NULL OR key_id = asked.key) AND (asked.feature IS NULL OR {{feature}} = asked.feature)
    AND (asked.models IS NULL OR {_COUNTED} = ANY (asked.models))"""
_LATEST = f"""(SELECT created_at, cost_usd, "user", key_id, feature_id, model, granted_model FROM ledger_hold
    WHERE {{}} ORDER BY id DESC LIMIT {SEARCHED_HOLDS})"""
_PACES = f"""
SELECT n, sum(cost_usd), min(created_at), count(*) FROM {_ASKED}, LATERAL (
    SELECT created_at, cost_usd
    FROM ({_LATEST.format("tenant_id = asked.tenant")} UNION ALL {_LATEST.format(f"asked.tenant = '{GLOBAL}'")}) spent
    WHERE (asked."user" IS NULL OR spent."user" = asked."user") AND {_COVERED.format(feature="feature_id")}
    LIMIT {PACE_HOLDS}
) latest WHERE created_at > %(since)s GROUP BY n
"""
_DAYS = f"""SELECT date, spent.feature, spent.model, {_COUNTED}, spent_usd
    FROM {{}} spent WHERE {{}} AND payer = asked.tenant
    AND date >= least(first, today - {AVERAGE_DAYS - 1}) AND {_COVERED.format(feature="spent.feature")}"""
_SPENT = f"""
SELECT n, days.* FROM {_ASKED}, LATERAL (
    {_DAYS.format("ledger_usertotal", 'spent."user" = asked."user"')} UNION ALL
    {_DAYS.format("ledger_usagetotal", 'asked."user" IS NULL')}
) days WHERE spent_usd > 0
"""


class Spender(NamedTuple):
    name: str
    spent_usd: Decimal


class Forecast(NamedTuple):
    meter: BudgetMeter | None  # None if the budget is gone.
    is_over: bool = False  # The alert's period has ended.
    limit_reached_at: datetime | None = None  # At this pace. None if it has been, or will not be in this period.
    top_spenders: tuple[Spender, ...] = ()


class _Day(NamedTuple):
    date: date
    feature: str
    model: str
    counted_model: str
    spent_usd: Decimal


def forecasts(alerts: Iterable[Alert], now: datetime) -> dict[int, Forecast]:
    """By id, for the thresholds among them, in a few statements however many they are."""
    whose = {
        alert: Whose(alert.tenant_id or GLOBAL, alert.data.get("user"), alert.data.get("key"))
        for alert in alerts
        if alert.kind == Alert.Kind.THRESHOLD
    }
    if not whose:
        return {}
    meters, found, still_open = meters_of(whose.values()), {}, {}
    for alert, payer in whose.items():
        meter = _meter_of(alert, meters.get(payer, []))
        if meter is None or date.fromisoformat(alert.data["date"]) < (meter.first or date.min):
            found[alert.pk] = Forecast(meter, is_over=True)
        else:
            still_open[alert.pk] = payer.tenant, meter
    ahead = _ahead(list(set(still_open.values())), now)
    return found | {alert_id: ahead[budget] for alert_id, budget in still_open.items()}


def _meter_of(alert: Alert, meters: list[BudgetMeter]) -> BudgetMeter | None:
    """Its budget, or the one that has taken its place."""
    budget = budget_of(alert)
    alike = [
        m for m in meters if all(getattr(m, n) == budget[n] for n in ("per", "period", "feature", "model", "mode"))
    ]
    return min(alike, key=lambda meter: meter.id != budget.get("id"), default=None)


def _ahead(budgets: list[tuple[str, BudgetMeter]], now: datetime) -> Mapping[tuple[str, BudgetMeter], Forecast]:
    asked = [
        {**meter._asdict(), "n": n, "tenant": slug, "first": _first(meter)} for n, (slug, meter) in enumerate(budgets)
    ]
    spent: defaultdict[int, list[_Day]] = defaultdict(list)
    with connection.cursor() as cursor:
        cursor.execute(_SPENT, {"asked": msgspec.json.encode(asked).decode()})
        for n, *columns in cursor:
            day, model = _Day(*columns), budgets[n][1].model
            if model is None or covers_model(model, day.counted_model):
                spent[n].append(day)
        for n, (_, meter) in enumerate(budgets):  # A budget's model has many names, and these are the ones in use.
            asked[n]["models"] = meter.model and [meter.model, *{day.counted_model for day in spent[n]}]
        cursor.execute(_PACES, {"asked": msgspec.json.encode(asked).decode(), "since": now - PACE_WINDOW})
        paces = {
            n: float(usd or 0) / max((now - first_at).total_seconds(), 1 if holds == PACE_HOLDS else SHORTEST_SPAN_S)
            for n, usd, first_at, holds in cursor
        }
    return {
        (slug, meter): Forecast(
            meter,
            limit_reached_at=_limit_reached_at(meter, paces.get(n, 0), spent[n], now),
            top_spenders=_top(_by_tenant(meter, now) if slug == GLOBAL else _by_feature(meter, spent[n])),
        )
        for n, (slug, meter) in enumerate(budgets)
    }


def _first(meter: BudgetMeter) -> date:
    return meter.first or meter.today - timedelta(days=PREPAID_DAYS - 1)


def _limit_reached_at(meter: BudgetMeter, usd_per_s: float, days: list[_Day], now: datetime) -> datetime | None:
    left_usd = float(meter.limit_usd - meter.spent_usd)
    lately = [day for day in days if (meter.today - day.date).days < AVERAGE_DAYS]
    if meter.period != "day" and usd_per_s * DAY_S < left_usd and lately:
        span_s = DAY_S * max((meter.today - min(day.date for day in lately)).days + 1, 1)
        usd_per_s = float(sum(day.spent_usd for day in lately)) / span_s
    horizon_s = (meter.resets_at - now).total_seconds() if meter.resets_at else FURTHEST_S
    return now + timedelta(seconds=left_usd / usd_per_s) if 0 < left_usd < usd_per_s * horizon_s else None


def _top(spent: Mapping[str, Decimal]) -> tuple[Spender, ...]:
    ranked = sorted(spent.items(), key=lambda each: (-each[1], each[0]))
    return tuple(Spender(name, usd) for name, usd in ranked[:TOP] if usd)


def _by_feature(meter: BudgetMeter, days: list[_Day]) -> Mapping[str, Decimal]:
    spent: defaultdict[str, Decimal] = defaultdict(Decimal)
    for day in days:
        if day.date >= _first(meter):
            spent[" on ".join(filter(None, (day.feature, day.model)))] += day.spent_usd
    return spent


def _by_tenant(meter: BudgetMeter, now: datetime) -> Mapping[str, Decimal]:
    """Each by its own billing days."""
    if meter.period == "day" and not (meter.feature or meter.model):
        return {slug: today.spent_usd for slug, today in reports.today_of(Tenant.objects.all(), now).items()}
    rows = reports.usage(first=_first(meter), last=None, group_by=["tenant"], feature=meter.feature, model=meter.model)
    return {row["tenant"]: row["spent_usd"] for row in islice(rows, TOP)}
