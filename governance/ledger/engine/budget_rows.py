"""The in-memory copies of plans, budgets and counters. As in `rows`, field names are column names."""

import datetime as dt
from decimal import Decimal

from msgspec import Struct

from tenants.money import ZERO


class BudgetState(Struct, gc=False):
    id: int | None  # None for a new tenant's first, until that has been stored.
    per: str
    period: str
    limit_usd: Decimal
    plan_id: str | None = None
    feature: str = ""
    model: str = ""
    subject: str = ""
    mode: str = "enforce"
    alert_percents: list[int] | None = None
    alerts_from_usd: Decimal | None = None


class PlanState(Struct):
    slug: str
    allowed_models: list[str] | None
    budgets: list[BudgetState]


class Span(Struct, frozen=True, gc=False):
    """Which of a subject's holds a counter adds up."""

    period: str
    first: dt.date
    last: dt.date
    feature: str = ""
    model: str = ""


class CounterState(Struct, array_like=True, gc=False):
    """A call loads several, so they come as arrays, with no names to write and read."""

    period: str
    first: dt.date
    last: dt.date
    feature: str
    model: str
    spent_usd: Decimal = ZERO
    held_usd: Decimal = ZERO
    limit_usd: Decimal | None = None
    alerted: list[str] = []
    place: str | None = None  # Its `ctid`, or None if it has not been stored.
    tenant_id: str = ""
    subject: str = ""
    marks_as_loaded: tuple[Decimal | None, list[str]] | None = None  # Its limit and its alerts.

    @property
    def span(self) -> Span:
        return Span(self.period, self.first, self.last, self.feature, self.model)

    @property
    def is_day_total(self) -> bool:
        return self.period == "day" and not (self.subject or self.feature or self.model)


class Move(Struct, gc=False):
    """Money that a subject spent or held on one day, feature and model."""

    date: dt.date
    feature: str
    model: str
    spent_usd: Decimal
    held_usd: Decimal
    prepaid: bool = False


class SubjectState(Struct):
    """The installation, a tenant, or one of a tenant's users or keys."""

    tenant_id: str
    subject: str
    budgets: list[BudgetState]  # Its own, without its plan's.
    counters: list[CounterState]  # All that last until `since` or later.
    since: dt.date
    unused: bool = False  # It is known never to have reserved, so its counters start from nothing.
    moves: list[Move] = []  # In this batch, so not yet in the database.


class Past(Struct):
    """A subject's counters that covered a day before its `since`."""

    tenant_id: str
    subject: str
    counters: list[CounterState]


class Seed(Struct):
    """All that a subject had spent and held between two dates when the batch began."""

    tenant_id: str
    subject: str
    first: dt.date
    last: dt.date
    moves: list[Move]
