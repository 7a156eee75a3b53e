"""Who a call spends for, and the budgets that are in force for them."""

from governance.ledger.access.credentials import Bearer
from governance.ledger.budgets import counters, matching, periods
from governance.ledger.budgets.standing import BudgetStanding
from governance.ledger.engine.budget_rows import BudgetState, SubjectState
from governance.ledger.engine.rows import HoldState, PayerState, RunState
from governance.ledger.engine.working_set import WorkingSet
from tenants import days, subjects
from tenants.days import Day


class Spender:
    """A tenant, with the user and the key of a call, and every budget that is in force for them."""

    __slots__ = ("budgets", "key_id", "plan", "subjects", "tenant", "today", "user", "working")

    def __init__(self, working: WorkingSet, tenant: PayerState, user: str | None, key_id: int | None) -> None:
        self.working, self.tenant, self.user, self.key_id = working, tenant, user, key_id
        self.today = days.billing_day(tenant, working.now)
        self.subjects = {"tenant": self._subject(subjects.EVERYBODY)}  # By a budget's `per`.
        if user:
            self.subjects["user"] = self._subject(subjects.of_user(user))
        if key_id:
            self.subjects["key"] = self._subject(subjects.of_key(key_id))
        self.subjects["all"] = working.installation
        self.plan = working.plans.get(tenant.plan_id or "")  # It is loaded with the subjects.
        offered = [*self.plan.budgets] if self.plan else []
        if tenant.slug not in working.tenants:
            offered.append(newcomers_budget(working))
        for subject in self.subjects.values():
            offered += subject.budgets
        self.budgets = [budget for budget in matching.in_force(offered) if budget.per in self.subjects]

    @property
    def allowed_models(self) -> list[str] | None:
        own = self.tenant.allowed_models
        return self.plan.allowed_models if own is None and self.plan else own

    def standings(self, feature: str, model: str = "") -> list[BudgetStanding]:
        """Of the budgets that apply to such a call, the installation's last."""
        return [self.standing(budget) for budget in self.budgets if matching.narrows_to(budget, feature, model)]

    def standing(self, budget: BudgetState) -> BudgetStanding:
        if budget.per == "all":
            return of_installation(self.working, budget)
        return _standing(self.working, budget, self.subjects[budget.per], self.tenant, self.today)

    def _subject(self, subject: str) -> SubjectState:
        working, slug = self.working, self.tenant.slug
        if (slug, subject) not in working.subjects:
            working.need("spenders", (slug, self.user, self.key_id))
        return working.subjects[slug, subject]


def prefetch(working: WorkingSet, bearer: Bearer | None, tenant: str | None, user: str | None) -> None:
    """For a request with this credential, which named this tenant and user."""
    if bearer and bearer.run_id:
        working.want("spenders_of_runs", bearer.run_id)
    elif bearer:
        working.want("spenders_of_keys", (bearer.key_digest, tenant, user))
    else:
        working.want("spenders", (tenant, user, None))


def of_run(working: WorkingSet, tenant: PayerState, run: RunState) -> Spender:
    return Spender(working, tenant, run.user, run.key_id)


def of_hold(working: WorkingSet, tenant: PayerState, hold: HoldState, run: RunState | None) -> Spender:
    # A hold that ended before there were budgets for users and keys names neither, but its run does.
    user, key_id = (hold.user or run.user, hold.key_id or run.key_id) if run else (hold.user, hold.key_id)
    return Spender(working, tenant, user, key_id)


def of_installation(working: WorkingSet, budget: BudgetState) -> BudgetStanding:
    return _standing(working, budget, working.installation, working.ceiling, working.shared_today)


def newcomers_budget(working: WorkingSet) -> BudgetState:
    """What a tenant that is first seen in a request starts with."""
    assert working.ceiling.new_tenant_limit_usd is not None
    return BudgetState(None, "tenant", "day", working.ceiling.new_tenant_limit_usd)


def _standing(
    working: WorkingSet, budget: BudgetState, subject: SubjectState, payer: PayerState, today: Day
) -> BudgetStanding:
    counter, limit_usd = (
        counters.counter(working, subject, periods.span_of(budget, payer, today.date)),
        budget.limit_usd,
    )
    if budget.period == "month" and payer.pinned_month_first == counter.first:
        counters.share_marks(subject, counter)
    if payer.extra_date == today.date and periods.is_daily_limit(budget):
        limit_usd += payer.extra_usd
    if budget.mode == "enforce":
        counter.limit_usd = limit_usd
    return BudgetStanding(budget, payer, today, counter, limit_usd)
