"""Usage a page at a time, and the charges behind it. `scope` is a period and filters, as `reports.usage` takes them."""

from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.db.models import Case, Max, Min, Q, QuerySet, Sum, Value, When

from governance.console.paging import PAGE_SIZE
from governance.console.usage.forms import FILTERS
from governance.ledger import ids
from governance.ledger.ids import CLOCK_SKEW
from governance.ledger.models import Hold, UsageTotal
from governance.ledger.reads import reports
from tenants import clock
from tenants.models import Tenant

# A billing date begins somewhere 14 hours before it does in UTC, and is over everywhere 12 hours after.
EARLIEST_ZONE, LATEST_ZONE = "Etc/GMT-14", "Etc/GMT+12"
Row = dict[str, Any]


class Place(NamedTuple):
    """Where a page begins. Tenants come a pageful at a time, dearest first, and are then broken down."""

    tenants: int = 0
    rows: int = 0


def latest_day() -> date:
    """Today in UTC, or tomorrow once some tenant has spent on that date."""
    today = clock.now().date()
    latest: date = UsageTotal.objects.aggregate(latest=Max("date", default=today))["latest"]
    return max(today, latest)


def page_of(scope: Row, groups: list[str], at: Place) -> tuple[list[Row], Place | None]:
    """The rows, and where the next page begins."""
    among = _dearest_tenants(scope, at.tenants) if "tenant" in groups and not scope["tenant"] else None
    found = reports.usage(group_by=groups, among=among and among[:PAGE_SIZE], **scope)
    rows = list(islice(found, at.rows, at.rows + PAGE_SIZE + 1))
    if len(rows) > PAGE_SIZE:
        return rows[:PAGE_SIZE], Place(at.tenants, at.rows + PAGE_SIZE)
    return rows, Place(at.tenants + PAGE_SIZE) if among and len(among) > PAGE_SIZE else None


def charges(scope: Row, *, estimated: bool) -> QuerySet[Hold]:
    """The totals say on which days to look, and ids are ordered by time, so only those days are read."""
    totals = reports.usage_rows(**scope)
    first, last = totals.aggregate(first=Min("date"), last=Max("date")).values()
    if first is None:
        return Hold.objects.none()
    within = {"id__range": (ids.new_id(_start(first, EARLIEST_ZONE) - CLOCK_SKEW), ids.new_id(_end(last) + CLOCK_SKEW))}
    holds = Hold.objects.filter(date__range=(first, last), state__in=("settled", "expired"), **within)
    holds = holds.filter(*(_of_holds(name, scope[name]) for name in FILTERS if scope[name]))
    return holds.filter(estimated=True) if estimated else holds


def _of_holds(name: str, value: str) -> Q:
    """A filter on the totals, as one on the holds behind them."""
    if name != "model":
        return Q(**{name: None if value == reports.NONE else value})
    if value == reports.NONE:
        return Q(model=None, tool=None)
    return Q(tool=value.removeprefix("tool:")) if value.startswith("tool:") else Q(model=value)


def _start(day: date, zone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(zone)).astimezone(UTC)


def _end(day: date) -> datetime:
    """When the date was over for every tenant. One that has changed its zone since may have been anywhere."""
    moved = When(pinned_until__gt=_start(day, EARLIEST_ZONE), then=Value(LATEST_ZONE))
    zones = Tenant.objects.values_list(Case(moved, default="timezone"), flat=True).distinct()
    return max(_start(day + timedelta(days=1), zone) for zone in zones or [LATEST_ZONE])


def _dearest_tenants(scope: Row, skip: int) -> list[str]:
    if not (scope["feature"] or scope["model"] or scope["provider"]):  # The same sums, from far fewer rows.
        return reports.dearest_tenants(scope["first"], scope["last"], skip=skip, most=PAGE_SIZE + 1)
    rows = reports.usage_rows(group_by=["tenant"], **scope)
    ranked = rows.values_list("scope").annotate(usd=Sum("spent_usd")).order_by("-usd", "scope")
    return [slug for slug, _ in ranked[skip : skip + PAGE_SIZE + 1]]
