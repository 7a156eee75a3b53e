"""The history of stops."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from django.db.models import Count, F, QuerySet

from governance.ledger.models import Stop

Counts = QuerySet[Stop, dict[str, Any]] | list[dict[str, Any]]
GROUPS = ("day", "reason", "tenant", "feature")


def matching(*, first: date | None, last: date | None, **only: str | None) -> QuerySet[Stop]:
    """Between two of the ceiling's billing days, both included. `only` filters by reason, tenant and feature."""
    filters = {name: value for name, value in only.items() if value}
    return Stop.objects.filter(date__range=(first or date.min, last or date.max), **filters)


def counts(stops: QuerySet[Stop], group_by: Sequence[str]) -> Counts:
    """Newest first, then the most."""
    if not group_by:
        return [{"count": stops.count()}]
    grouped = stops.annotate(day=F("date")).values(*group_by).annotate(count=Count("*"))
    ordered: Counts = grouped.order_by(*(["-day"] if "day" in group_by else []), "-count", *group_by)
    return ordered
