"""Reading spend, from the running totals."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.contrib.postgres.fields import ArrayField
from django.db import connection
from django.db.models import CharField, F, Func, IntegerField, QuerySet, Sum, TextField, Value
from django.db.models.functions import Cast

from governance.ledger.models import DayTotal, UsageTotal, UserTotal
from tenants import daily_limits, days
from tenants.models import GLOBAL, Payer
from tenants.money import ZERO

GROUPS = ("day", "month", "tenant", "plan", "user", "key", "feature", "model", "provider")
MEASURES = ("calls", "tokens", "input_tokens", "output_tokens", "spent_usd", "estimated_usd", "cached_tokens")
NONE: Any = object()  # Filters for charges that have no such thing. It is no text, since a user may have any name.
_COLUMNS = {"day": "date", "tenant": "payer", "key": "key_id"}
_SUMMED = [name for name in MEASURES if name != "tokens"]
_MONTH = Func(F("date"), Value("YYYY-MM"), function="to_char", output_field=CharField())

# Whole months, less the days of them that are outside the period, plus the days of the period outside them.
_RANKED = f"""
SELECT payer FROM (
    SELECT payer, spent_usd FROM ledger_monthtotal WHERE month = ANY (%(months)s::date[]) UNION ALL
    SELECT payer, -spent_usd FROM ledger_daytotal WHERE date = ANY (%(less)s::date[]) UNION ALL
    SELECT payer, spent_usd FROM ledger_daytotal WHERE date = ANY (%(plus)s::date[])
) parts WHERE payer <> '{GLOBAL}' GROUP BY payer ORDER BY sum(spent_usd) DESC, payer OFFSET %(skip)s LIMIT %(most)s
"""


class Today(NamedTuple):
    date: date
    spent_usd: Decimal
    held_usd: Decimal
    resets_at: datetime
    limit_usd: Decimal | None  # The daily limit in force, its own or its plan's, with today's extra.
    extra_usd: Decimal


def today_of(payers: Iterable[Payer], now: datetime) -> dict[str, Today]:
    """By slug, in two queries. `standing` has their other budgets."""
    planned = daily_limits.of_plans()
    open_days = {payer.slug: (payer, days.billing_day(payer, now)) for payer in payers}
    rows = DayTotal.objects.filter(payer__in=open_days, date__in={day.date for _, day in open_days.values()})
    totals = {(row[0], row[1]): row[2:] for row in rows.values_list("payer", "date", "spent_usd", "held_usd")}
    return {
        slug: Today(
            day.date,
            *totals.get((slug, day.date), (ZERO, ZERO)),
            day.resets_at,
            days.with_extra(payer, daily_limits.in_force(payer, planned), day.date),
            days.extra_on(payer, day.date),
        )
        for slug, (payer, day) in open_days.items()
    }


def usage(
    *,
    first: date | None,
    last: date | None,
    group_by: Sequence[str],
    among: Sequence[Any] | None = None,
    **only: str | int | None,
) -> Iterable[dict[str, Any]]:
    """Charges between two billing days, both included: newest first, then dearest. `only` filters by group.

    With `among`, only these values of the first group, and in their order.
    """
    rows = usage_rows(first=first, last=last, group_by=group_by, **only)
    if "month" in group_by:
        rows = rows.annotate(month=_MONTH)
    sums = {f"sum_{name}": Sum(name, default=0) for name in _SUMMED}
    columns = [_COLUMNS.get(group, group) for group in group_by]
    newest = [f"-{column}" for column in ("date", "month") if column in columns]
    order: list[Any] = [*newest, "-sum_spent_usd", *columns]
    if among is not None:
        stored = [_stored(group_by[0], value or NONE) for value in among]
        rows = rows.filter(**{f"{columns[0]}__in": stored})
        texts = Cast(Value(list(map(str, stored))), ArrayField(TextField())), Cast(columns[0], TextField())
        order.insert(0, Func(*texts, function="array_position", output_field=IntegerField()))
    grouped = (
        rows.values(*columns).annotate(**sums).order_by(*order).iterator() if columns else [rows.aggregate(**sums)]
    )
    for row in grouped:
        measures = {name: row[f"sum_{name}"] for name in _SUMMED}
        measures["tokens"] = measures["input_tokens"] + measures["output_tokens"]
        groups = {group: row[column] or None for group, column in zip(group_by, columns, strict=True)}
        yield groups | {name: measures[name] for name in MEASURES}


def usage_rows(
    *, first: date | None, last: date | None, group_by: Sequence[str] = (), **only: str | int | None
) -> QuerySet[Any]:
    """The rows to sum: the fewest that still tell apart what is grouped or filtered by."""
    only = {name: value for name, value in only.items() if value}
    told_apart = {*group_by, *only}
    rows: QuerySet[Any] = UserTotal.objects.all()
    if "user" not in told_apart:
        totals = UsageTotal.objects
        rows = totals.exclude(payer=GLOBAL) if told_apart & {"tenant", "key"} else totals.filter(payer=GLOBAL)
    rows = rows.filter(calls__gt=0, **{_COLUMNS.get(name, name): _stored(name, value) for name, value in only.items()})
    return rows.filter(date__range=(first or date.min, last or date.max))


def _stored(name: str, value: object) -> object:
    return value if value is not NONE else 0 if name == "key" else ""


def dearest_tenants(first: date, last: date, *, skip: int, most: int) -> list[str]:
    """By their spend between two billing days. It reads at most half of a month's day totals at each end."""
    known = DayTotal.objects.filter(date__gte=date.min).order_by("date").values_list("date", flat=True)
    earliest, latest = known.first() or last, known.last() or first
    parts: dict[str, list[date]] = {"months": [], "less": [], "plus": []}
    month = max(first, earliest).replace(day=1)
    while month <= min(last, latest):
        following = (month + timedelta(days=31)).replace(day=1)
        dates = [day for n in range((following - month).days) if earliest <= (day := month + timedelta(n)) <= latest]
        inside = [day for day in dates if first <= day <= last]
        if 2 * len(inside) > len(dates):
            parts["months"].append(month)
            parts["less"] += [day for day in dates if day not in inside]
        else:
            parts["plus"] += inside
        month = following
    with connection.cursor() as cursor:
        cursor.execute(_RANKED, {**parts, "skip": skip, "most": most})
        return [slug for (slug,) in cursor]
