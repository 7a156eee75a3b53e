"""How a budget stands. Decisions, alerts, pages and the API all read this."""

from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from governance.ledger.budgets import periods
from governance.ledger.engine.budget_rows import BudgetState, CounterState
from governance.ledger.engine.rows import PayerState
from tenants.days import Day

_DAILY_CODES = {"tenant": "tenant_daily_limit", "all": "global_daily_limit"}
CODES = (*_DAILY_CODES.values(), "budget_exceeded")


class BudgetStanding(Struct, gc=False):
    """A budget in its open period, for one subject."""

    budget: BudgetState
    payer: PayerState  # The tenant or the ceiling, whose calendar it follows.
    today: Day
    counter: CounterState
    limit_usd: Decimal  # With today's extra.

    @property
    def enforces(self) -> bool:
        return self.budget.mode == "enforce"

    @property
    def spent_usd(self) -> Decimal:
        return self.counter.spent_usd

    @property
    def held_usd(self) -> Decimal:
        return self.counter.held_usd

    @property
    def left_usd(self) -> Decimal:
        """Below zero after a settle above its hold, or once the limit has been lowered."""
        return self.limit_usd - self.counter.spent_usd - self.counter.held_usd

    @property
    def resets_at(self) -> datetime | None:
        return periods.resets_at(self.counter.last, self.payer, self.today)

    @property
    def code(self) -> str:
        """Of the refusal for crossing it."""
        return _DAILY_CODES[self.budget.per] if periods.is_daily_limit(self.budget) else "budget_exceeded"
