"""Tenants for a list, each with its fullest budget."""

from collections.abc import Sequence
from typing import NamedTuple

from governance.ledger.reads.standing import BudgetMeter, Whose, fullest, meters_of
from tenants.models import Tenant


class Listed(NamedTuple):
    tenant: Tenant
    fullest: BudgetMeter | None


def with_fullest(slugs: Sequence[str]) -> list[Listed]:
    tenants, meters = Tenant.objects.in_bulk(slugs), meters_of(map(Whose, slugs))
    return [Listed(tenants[slug], fullest(meters.get(Whose(slug), ()))) for slug in slugs if slug in tenants]
