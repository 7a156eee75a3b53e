"""Usage a page at a time, and the charges behind it. A `selection` is the period and filters of `reports.usage`."""

from datetime import UTC, date, datetime, time, timedelta
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.db.models import Case, Max, Min, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact, IsNull

from governance.console.paging import PAGE_SIZE
from governance.console.usage.forms import FILTERS
from governance.ledger import ids
from governance.ledger.ids import CLOCK_SKEW
from governance.ledger.models import Hold, Run, UsageTotal
from governance.ledger.reads import reports
from tenants import clock
from tenants.models import Tenant

# A billing date begins somewhere 14 hours before it does in UTC, and is over everywhere 12 hours after.
EARLIEST_ZONE, LATEST_ZONE = "Etc/GMT-14", "Etc/GMT+12"
Row = dict[str, Any]


class Place(NamedTuple):
    """Where a page begins. The first group's values come a pageful at a time, and are then broken down."""

    heads: int = 0
    rows: int = 0


def latest_day() -> date:
    """Today in UTC, or tomorrow once some tenant has spent on that date."""
    today = clock.now().date()
    latest: date = UsageTotal.objects.filter(date__gte=today).aggregate(latest=Max("date", default=today))["latest"]
    return latest


def page_order(selection: Row, groups: list[str]) -> list[str]:
    """Tenants can be very many, and are quick to rank, so they come first."""
    return sorted(groups, key=lambda group: group != "tenant" or bool(selection["tenant"]))


def page_of(selection: Row, groups: list[str], at: Place) -> tuple[list[Row], Place | None]:
    """The rows, and where the next page begins. The last of several rows of the first group has its `subtotal`."""
    lead, heads = groups[0], _heads(selection, groups[0], at.heads)
    more_heads, subtotals = len(heads) > PAGE_SIZE, {head[lead]: head for head in heads[:PAGE_SIZE]}
    rows = heads[:PAGE_SIZE]
    if len(groups) > 1:
        # The first few may fill the page, and one of them may have very many rows.
        few_at_a_time = filter(None, (list(subtotals)[part] for part in (slice(1), slice(1, 8), slice(8, None))))
        found = chain.from_iterable(reports.usage(group_by=groups, among=few, **selection) for few in few_at_a_time)
        rows = list(islice(found, at.rows, at.rows + PAGE_SIZE + 1))
    for row, following in zip_longest(rows, rows[1:]):
        subtotal = subtotals[row[lead]]
        if (following is None or following[lead] != row[lead]) and subtotal["calls"] != row["calls"]:
            row["subtotal"] = subtotal
    if len(rows) > PAGE_SIZE:
        return rows[:PAGE_SIZE], Place(at.heads, at.rows + PAGE_SIZE)
    return rows, Place(at.heads + PAGE_SIZE) if more_heads else None


def charges(selection: Row, *, estimated: bool) -> QuerySet[Hold]:
    """The totals say on which days to look, and ids are ordered by time, so only those days are read."""
    totals = reports.usage_rows(**selection)
    first, last = totals.aggregate(first=Min("date"), last=Max("date")).values()
    if first is None:
        return Hold.objects.none()
    within = {"id__range": (ids.new_id(_start(first, EARLIEST_ZONE) - CLOCK_SKEW), ids.new_id(_end(last) + CLOCK_SKEW))}
    holds = Hold.objects.filter(date__range=(first, last), state__in=("settled", "expired"), **within)
    holds = holds.filter(*(_of_holds(name, selection[name]) for name in FILTERS if selection[name]))
    return holds.filter(estimated=True) if estimated else holds


def _of_holds(name: str, value: str) -> Q:
    """A filter on the totals, as one on the holds behind them."""
    if name in ("user", "key"):
        column = "key_id" if name == "key" else name
        # A hold that ended before there were budgets for users and keys names neither, but its run does.
        own = Coalesce(column, Subquery(Run.objects.filter(pk=OuterRef("run_id")).values(column)))
        return Q(IsNull(own, True) if value is reports.NONE else Exact(own, value))
    if name != "model":
        return Q(**{name: None if value is reports.NONE else value})
    if value is reports.NONE:
        return Q(model=None, tool=None)
    return Q(tool=value.removeprefix("tool:")) if value.startswith("tool:") else Q(model=value)


def _start(day: date, zone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(zone)).astimezone(UTC)


def _end(day: date) -> datetime:
    """When the date was over for every tenant. One that has changed its zone since may have been anywhere."""
    moved = When(pinned_until__gt=_start(day, EARLIEST_ZONE), then=Value(LATEST_ZONE))
    zones = Tenant.objects.values_list(Case(moved, default="timezone"), flat=True).distinct()
    return max(_start(day + timedelta(days=1), zone) for zone in zones or [LATEST_ZONE])


def _heads(selection: Row, group: str, skip: int) -> list[Row]:
    """A pageful of the group's totals, and one more."""
    if group != "tenant" or any(selection[name] for name in FILTERS):
        return list(islice(reports.usage(group_by=[group], **selection), skip, skip + PAGE_SIZE + 1))
    # The same order, from far fewer rows.
    dearest = reports.dearest_tenants(selection["first"], selection["last"], skip=skip, most=PAGE_SIZE + 1)
    return list(reports.usage(group_by=[group], among=dearest, **selection))
