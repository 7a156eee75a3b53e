"""Budgets as the console lists them: each with its meter, where it counts one subject."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from django.db.models import Q, QuerySet

from governance.ledger.budgets import matching, periods, wording
from governance.ledger.budgets.services import shown, state_of
from governance.ledger.reads.standing import BudgetMeter, Whose, meters, meters_of
from tenants import audit, subjects
from tenants.models import GLOBAL, Budget, Tenant
from tenants.money import plain


class Row(NamedTuple):
    budget: Budget
    meter: BudgetMeter | None = None  # None for a budget that each tenant, user or key has to itself.

    @property
    def name(self) -> str:
        return wording.name(state_of(self.budget))

    @property
    def is_credit(self) -> bool:
        return periods.is_credit(state_of(self.budget))

    @property
    def is_daily_limit(self) -> bool:
        return periods.is_daily_limit(state_of(self.budget))

    @property
    def counts(self) -> str:
        """Whose spend, unless it is the whole of the tenant or the installation whose page this is."""
        one = self.meter or self.budget
        if one.user or one.key:
            return f"User {one.user}" if one.user else f"Key {one.key}"
        return "" if self.meter or self.budget.per == Budget.Per.ALL else f"Each {self.budget.per}"

    @property
    def override(self) -> str:
        """The query for the form of a more particular budget, which would replace this one."""
        one = self.meter or self.budget
        values = shown(self.budget) | {"user": one.user, "key": one.key, "limit_usd": plain(self.budget.limit_usd)}
        names = ("per", "period", "feature", "model", "user", "key", "limit_usd")
        return urlencode({name: values[name] for name in names if values[name]})


def of_installation() -> list[Row]:
    return _with_budgets(meters(GLOBAL))


def of_tenant(tenant: Tenant, user: str | None = None, key: int | None = None) -> list[Row]:
    """Those in force, but for budgets that name another user or key."""
    rows = _with_budgets(meters(tenant.slug, user=user, key=key))
    owned = Q(tenant=tenant) | Q(plan=tenant.plan_id) if tenant.plan_id else Q(tenant=tenant)
    unnamed = [per for per, named in (("user", user), ("key", key)) if not named]
    for_each = Budget.objects.filter(owned, subject=subjects.EVERYBODY, per__in=unnamed)
    found = for_each.order_by("tenant", "id").reverse().in_bulk()  # The plan's first.
    return rows + [Row(found[budget.id]) for budget in matching.in_force(map(state_of, found.values())) if budget.id]


def for_single_subjects(tenant: Tenant) -> QuerySet[Budget]:
    return tenant.budgets.exclude(subject=subjects.EVERYBODY)


def replacing(budget: Budget) -> QuerySet[Budget]:
    """The budgets of active tenants that take the place of their plan's `budget`."""
    if not budget.plan_id or budget.mode == Budget.Mode.OBSERVE:
        return Budget.objects.none()
    alike = audit.snapshot(budget, ("subject", "per", "period", "feature", "model", "mode"))
    return Budget.objects.filter(tenant__plan=budget.plan_id, tenant__archived=False, **alike)


def with_meters(budgets: Sequence[Budget]) -> list[Row]:
    whose = {budget: Whose(budget.tenant_id or GLOBAL, budget.user, budget.key) for budget in budgets}
    found = meters_of(whose[budget] for budget in budgets if not budget.plan_id)
    return [Row(b, next((meter for meter in found.get(whose[b], ()) if meter.id == b.pk), None)) for b in budgets]


def _with_budgets(found: Iterable[BudgetMeter]) -> list[Row]:
    by_id = {meter.id: meter for meter in found if meter.id}
    return [Row(budget, by_id[budget.pk]) for budget in Budget.objects.filter(pk__in=by_id).order_by("id")]
