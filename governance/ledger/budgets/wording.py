"""What a budget is called, in refusals, alerts and pages."""

from governance.ledger.budgets import periods
from governance.ledger.engine.budget_rows import BudgetState
from tenants import subjects

_PERIODS = {"day": "daily", "week": "weekly", "month": "monthly", "prepaid": "prepaid"}


def name(budget: BudgetState) -> str:
    """Such as "daily limit", or "monthly budget for support-agent on gpt-4o". It does not say whose."""
    if periods.is_credit(budget):
        return "prepaid credit"
    if periods.is_daily_limit(budget):
        return "daily limit"
    narrowed = " on ".join(filter(None, (budget.feature, budget.model)))
    return f"{_PERIODS[budget.period]} budget{f' for {narrowed}' if narrowed else ''}"


def whose(tenant: str, subject: str) -> str:
    """To begin a sentence with."""
    if user := subjects.user_of(subject):
        return f"User {user!r} of tenant {tenant!r}"
    if key_id := subjects.key_of(subject):
        return f"Key {key_id}, for tenant {tenant!r},"
    return f"Tenant {tenant!r}"
