"""What a switch would stop, in numbers."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Count, Sum

from governance.ledger.holds.quotes import switch_names
from governance.ledger.models import Hold, Run
from governance.ledger.reads import reports
from tenants import clock
from tenants.models import GLOBAL
from tenants.money import ZERO
from tenants.services import get_payer


class Impact(NamedTuple):
    runs: int
    calls: int  # In flight.
    held_usd: Decimal
    spent_usd: Decimal  # Today.


def impact(scope: str, name: str) -> Impact:
    """`name` is as `switching.target_name` gives it."""
    if scope == "model":
        return _of_model(name)
    only = {} if scope == "global" else {f"{scope}_id": name}
    in_flight = Hold.objects.filter(due_at__isnull=False, **only)
    held = in_flight.aggregate(calls=Count("id"), usd=Sum("amount_usd", default=ZERO))
    today = _today(name if scope == "tenant" else GLOBAL)
    spent_usd = today.spent_usd
    if scope == "feature":
        [total] = reports.usage(first=today.date, last=today.date, group_by=[], feature=name)
        spent_usd = total["spent_usd"]
    return Impact(Run.objects.filter(state=Run.State.RUNNING, **only).count(), held["calls"], held["usd"], spent_usd)


def _of_model(name: str) -> Impact:
    """A run is tied to no model, so this counts the runs that are calling it now."""

    def covered(row: Mapping[str, Any]) -> bool:
        return name in switch_names(f"{row['provider'] or ''}/{row['model']}", None)

    in_flight = Hold.objects.filter(due_at__isnull=False, model__isnull=False).values("provider", "model")
    grouped = in_flight.annotate(runs=Count("run_id", distinct=True), calls=Count("id"), usd=Sum("amount_usd"))
    held = [row for row in grouped if covered(row)]
    day = _today(GLOBAL).date
    spent = [row for row in reports.usage(first=day, last=day, group_by=["provider", "model"]) if covered(row)]
    return Impact(
        runs=sum(row["runs"] for row in held),
        calls=sum(row["calls"] for row in held),
        held_usd=sum((row["usd"] for row in held), ZERO),
        spent_usd=sum((row["spent_usd"] for row in spent), ZERO),
    )


def _today(slug: str) -> reports.Today:
    return reports.today_of([get_payer(slug)], clock.now())[slug]
