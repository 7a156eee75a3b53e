"""The one selector for how budgets stand. It asks the ledger itself, so a page shows what the next call would meet."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import ClassVar, NamedTuple

from django.db.models import Sum

from governance.ledger.budgets import spenders, wording
from governance.ledger.budgets.spenders import Spender
from governance.ledger.budgets.standing import BudgetStanding
from governance.ledger.engine.batch import execute_all
from governance.ledger.engine.command import Command
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.models import ObservedTotal
from tenants import subjects
from tenants.errors import Problem
from tenants.models import GLOBAL
from tenants.money import ZERO


class Whose(NamedTuple):
    tenant: str  # GLOBAL for the installation.
    user: str | None = None
    key: int | None = None


class BudgetMeter(NamedTuple):
    """A budget in its open period."""

    id: int | None
    name: str  # Such as "monthly budget for support-agent".
    plan: str | None  # The plan that it comes from.
    per: str
    period: str
    mode: str
    feature: str | None
    model: str | None
    user: str | None  # Whose spend is shown, for a budget per user,
    key: int | None  # or per key.
    limit_usd: Decimal  # With today's extra.
    spent_usd: Decimal
    held_usd: Decimal
    remaining_usd: Decimal  # Never below zero.
    first: date | None  # The period's first billing day. Like `resets_at`, it is None for a prepaid budget.
    resets_at: datetime | None
    would_refuse: int  # The calls of this period that an observing budget would have refused.


class _Read(Command[list[BudgetStanding]], kw_only=True):
    writes: ClassVar[bool] = False

    whose: Whose

    def prefetch(self, working: WorkingSet) -> None:
        if self.whose.tenant != GLOBAL:
            working.want("tenants", self.whose.tenant)
            working.want("spenders", tuple(self.whose))

    def apply(self, working: WorkingSet) -> list[BudgetStanding]:
        slug, user, key = self.whose
        if slug == GLOBAL:
            return [spenders.of_installation(working, budget) for budget in working.installation.budgets]
        tenant = working.tenant(slug)
        if tenant is None:
            raise Problem("not_found", f"There is no tenant named {slug!r}.")
        spender = Spender(working, tenant, user, key)
        return [spender.standing(budget) for budget in spender.budgets if budget.per != "all"]


def meters(tenant: str, *, user: str | None = None, key: int | None = None) -> list[BudgetMeter]:
    """The budgets in force for a tenant, and for that user and that key of it. GLOBAL gives the installation's."""
    (found,) = execute_all([_Read(whose=Whose(tenant, user, key))])
    if isinstance(found, Problem):
        raise found
    return _shown(found)


def meters_of(many: Iterable[Whose]) -> dict[Whose, list[BudgetMeter]]:
    """In a few statements, however many they are. A tenant that does not exist is left out."""
    asked = list(dict.fromkeys(many))
    outcomes = zip(asked, execute_all([_Read(whose=whose) for whose in asked]), strict=True)
    return {whose: _shown(found) for whose, found in outcomes if not isinstance(found, Problem)}


def _shown(found: Sequence[BudgetStanding]) -> list[BudgetMeter]:
    return [_meter(standing) for standing in sorted(found, key=lambda standing: standing.budget.id or 0)]


def _meter(standing: BudgetStanding) -> BudgetMeter:
    budget, counter = standing.budget, standing.counter
    return BudgetMeter(
        id=budget.id,
        name=wording.name(budget),
        plan=budget.plan_id,
        per=budget.per,
        period=budget.period,
        mode=budget.mode,
        feature=budget.feature or None,
        model=budget.model or None,
        user=subjects.user_of(counter.subject),
        key=subjects.key_of(counter.subject),
        limit_usd=standing.limit_usd,
        spent_usd=counter.spent_usd,
        held_usd=counter.held_usd,
        remaining_usd=max(standing.left_usd, ZERO),
        first=None if counter.first == date.min else counter.first,
        resets_at=standing.resets_at,
        would_refuse=_would_refuse(standing) if budget.mode == "observe" else 0,
    )


def _would_refuse(standing: BudgetStanding) -> int:
    counter = standing.counter
    days = ObservedTotal.objects.filter(
        budget_id=standing.budget.id or 0,
        tenant_id=counter.tenant_id,
        subject=counter.subject,
        date__range=(counter.first, counter.last),
    )
    calls: int = days.aggregate(calls=Sum("calls", default=0))["calls"]
    return calls
