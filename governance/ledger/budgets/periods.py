"""A budget's period, as a range of billing dates. So a change of zone moves no spend from one period to another."""

from datetime import date, datetime, timedelta

from governance.ledger.engine.budget_rows import BudgetState, Span
from governance.ledger.engine.rows import PayerState
from tenants import days, months
from tenants.days import Day

CREDIT = "credit"  # The period of a counter that adds up only the holds that were granted on prepaid credit.


def is_credit(budget: BudgetState) -> bool:
    """Whether this is the budget that a tenant's top-ups pay into."""
    return budget.period == "prepaid" and budget.per == "tenant" and budget.plan_id is None and _is_plain(budget)


def is_daily_limit(budget: BudgetState) -> bool:
    return budget.period == "day" and budget.per in ("tenant", "all") and _is_plain(budget)


def span_of(budget: BudgetState, payer: PayerState, today: date) -> Span:
    """What counts against the budget today."""
    period, first, last = budget.period, today, today
    if period == "week":
        first = today - timedelta(days=today.weekday())
        last = first + timedelta(days=6)
    elif period == "month":
        first, last = months.billing_month(payer, today)
    elif period == "prepaid":
        period, first, last = CREDIT if is_credit(budget) else period, date.min, date.max
    return Span(period, first, last, budget.feature, budget.model)


def resets_at(last: date, payer: PayerState, today: Day) -> datetime | None:
    """None for a period that never ends."""
    if last == today.date:
        return today.resets_at
    return None if last == date.max else days.end_of(last, payer, today)


def _is_plain(budget: BudgetState) -> bool:
    return budget.mode == "enforce" and not (budget.feature or budget.model)
