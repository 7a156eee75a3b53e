"""The one selector for how budgets stand. It asks the ledger itself, so a page shows what the next call would meet."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import ClassVar, NamedTuple

from django.db import connection

from governance.ledger.budgets import spenders, wording
from governance.ledger.budgets.spenders import Spender
from governance.ledger.budgets.standing import BudgetStanding
from governance.ledger.engine.batch import execute_all
from governance.ledger.engine.command import Command
from governance.ledger.engine.working_set import WorkingSet
from tenants import subjects
from tenants.errors import Problem
from tenants.models import GLOBAL
from tenants.money import ZERO

_Observer = tuple[int, str, str, date, date]  # A budget, a tenant, a subject, and the first and last day of a period.
_OBSERVED = """
SELECT asked.*, (
    SELECT coalesce(sum(calls), 0)::int8 FROM ledger_observedtotal
    WHERE budget_id = budget AND tenant_id = tenant AND subject = whose AND date BETWEEN first AND last
) FROM unnest(%s::int8[], %s::text[], %s::text[], %s::date[], %s::date[]) asked (budget, tenant, whose, first, last)
"""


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
    today: date  # The billing day of the tenant, or of the installation.

    @property
    def share(self) -> Decimal:
        """Of the limit, that is spent. A limit of nothing is used up."""
        return self.spent_usd / self.limit_usd if self.limit_usd else Decimal(1)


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
    return _shown(found, _would_refuse(found))


def meters_of(many: Iterable[Whose]) -> dict[Whose, list[BudgetMeter]]:
    """In a few statements, however many they are. A tenant that does not exist is left out."""
    asked = list(dict.fromkeys(many))
    outcomes = zip(asked, execute_all([_Read(whose=whose) for whose in asked]), strict=True)
    known = {whose: found for whose, found in outcomes if not isinstance(found, Problem)}
    observed = _would_refuse([standing for found in known.values() for standing in found])
    return {whose: _shown(found, observed) for whose, found in known.items()}


def fullest(among: Iterable[BudgetMeter]) -> BudgetMeter | None:
    """Of those that enforce."""
    return max((meter for meter in among if meter.mode == "enforce"), key=lambda meter: meter.share, default=None)


def _shown(found: Sequence[BudgetStanding], observed: Mapping[_Observer, int]) -> list[BudgetMeter]:
    ordered = sorted(found, key=lambda standing: standing.budget.id or 0)
    return [_meter(standing, observed.get(_observer(standing), 0)) for standing in ordered]


def _meter(standing: BudgetStanding, would_refuse: int) -> BudgetMeter:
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
        would_refuse=would_refuse,
        today=standing.today.date,
    )


def _observer(standing: BudgetStanding) -> _Observer:
    counter = standing.counter
    return standing.budget.id or 0, counter.tenant_id, counter.subject, counter.first, counter.last


def _would_refuse(found: Sequence[BudgetStanding]) -> dict[_Observer, int]:
    asked = {_observer(standing) for standing in found if not standing.enforces}
    if not asked:
        return {}
    with connection.cursor() as cursor:
        cursor.execute(_OBSERVED, [list(column) for column in zip(*asked, strict=True)])
        return {row[:-1]: row[-1] for row in cursor}
