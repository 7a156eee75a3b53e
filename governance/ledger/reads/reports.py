"""Reading spend, from the running totals."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum

from governance.ledger.models import DayTotal, UsageTotal
from tenants import days
from tenants.models import GLOBAL, Scope
from tenants.money import ZERO

GROUPS = ("day", "tenant", "feature", "model", "provider")
MEASURES = ("calls", "tokens", "input_tokens", "output_tokens", "spent_usd", "estimated_usd")
_COLUMNS = {"day": "date", "tenant": "scope"}
_SUMMED = ("calls", "input_tokens", "output_tokens", "spent_usd", "estimated_usd")


class Today(NamedTuple):
    date: date
    spent_usd: Decimal
    held_usd: Decimal
    resets_at: datetime
    limit_usd: Decimal | None  # With today's extra.
    extra_usd: Decimal


def today_of(scopes: Iterable[Scope], now: datetime) -> dict[str, Today]:
    """By slug, in one query."""
    open_days = {scope.slug: (scope, days.billing_day(scope, now)) for scope in scopes}
    rows = DayTotal.objects.filter(scope__in=open_days, date__in={day.date for _, day in open_days.values()})
    totals = {(row[0], row[1]): row[2:] for row in rows.values_list("scope", "date", "spent_usd", "held_usd")}
    return {
        slug: Today(
            day.date,
            *totals.get((slug, day.date), (ZERO, ZERO)),
            day.resets_at,
            days.limit_on(scope, day.date),
            days.extra_on(scope, day.date),
        )
        for slug, (scope, day) in open_days.items()
    }


def usage(
    *,
    first: date | None,
    last: date | None,
    group_by: Sequence[str],
    among: Sequence[str] | None = None,
    **only: str | None,
) -> Iterable[dict[str, Any]]:
    """Charges between two billing days, both included: newest first, then dearest. `only` filters by group."""
    rows = usage_rows(first=first, last=last, by_tenant="tenant" in group_by, **only)
    if among is not None:  # Only these tenants.
        rows = rows.filter(scope__in=among)
    sums = {f"sum_{name}": Sum(name, default=0) for name in _SUMMED}
    columns = [_COLUMNS.get(group, group) for group in group_by]
    order = [*(["-date"] if "day" in group_by else []), "-sum_spent_usd", *columns]
    grouped = (
        rows.values(*columns).annotate(**sums).order_by(*order).iterator() if columns else [rows.aggregate(**sums)]
    )
    for row in grouped:
        measures = {name: row[f"sum_{name}"] for name in _SUMMED}
        measures["tokens"] = measures["input_tokens"] + measures["output_tokens"]
        groups = {group: row[column] or None for group, column in zip(group_by, columns, strict=True)}
        yield groups | {name: measures[name] for name in MEASURES}


def usage_rows(
    *, first: date | None, last: date | None, by_tenant: bool, tenant: str | None = None, **only: str | None
) -> QuerySet[UsageTotal]:
    """The rows to sum: the few that cover all tenants, unless tenants must be told apart."""
    rows = UsageTotal.objects.filter(calls__gt=0, **{name: value for name, value in only.items() if value})
    rows = rows.exclude(scope=GLOBAL) if by_tenant and not tenant else rows.filter(scope=tenant or GLOBAL)
    return rows.filter(date__range=(first or date.min, last or date.max))
