"""Spend by subject and period. A counter knows no budget, so a budget may come and go while holds are open.

A counter is made when a budget first needs it, from what its subject has spent and holds. After that, every hold of
that subject moves it if it covers the hold. The plain day of each tenant and of the installation is always counted.
"""

from datetime import date

from msgspec import structs

from governance.ledger.budgets import matching
from governance.ledger.budgets.periods import CREDIT
from governance.ledger.engine.budget_rows import CounterState, Move, Span, SubjectState
from governance.ledger.engine.working_set import WorkingSet


def counter(working: WorkingSet, subject: SubjectState, span: Span) -> CounterState:
    """A new one is not stored until it is saved."""
    _load_from(working, subject, span.last)
    for each in subject.counters:
        if (
            each.period == span.period
            and each.last == span.last
            and (each.first, each.feature, each.model) == (span.first, span.feature, span.model)
        ):
            return each
    return _new(working, subject, span)


def share_marks(subject: SubjectState, month: CounterState) -> None:
    """A change of billing day gives the open month another end, and so another counter. That arms no alert again."""
    for each in subject.counters:
        if structs.replace(each.span, last=month.last) == month.span:
            month.alerted = sorted({*month.alerted, *each.alerted})


def load_day(working: WorkingSet, subject: SubjectState, day: date) -> None:
    """Make sure of every counter that a hold of that day must move."""
    _load_from(working, subject, day)
    if not subject.subject:
        counter(working, subject, Span("day", day, day))


def move(working: WorkingSet, subject: SubjectState, money: Move) -> list[CounterState]:
    """After `load_day`. Returns the counters that it changed."""
    subject.moves.append(money)
    moved = []
    for each in subject.counters:
        if matching.covers(each, money):
            _add(each, money)
            working.save_counter(each)
            moved.append(each)
    return moved


def _load_from(working: WorkingSet, subject: SubjectState, day: date) -> None:
    if day < subject.since:
        working.need("past_counters", (subject.tenant_id, subject.subject, day, day))


def _new(working: WorkingSet, subject: SubjectState, span: Span) -> CounterState:
    whose = subject.tenant_id, subject.subject
    new = CounterState(span.period, span.first, span.last, span.feature, span.model)
    new.tenant_id, new.subject = whose
    # A day total and the credit are made with their first hold, so there is nothing earlier to find.
    if not (new.is_day_total or span.period == CREDIT):
        seed = None if subject.unused else working.find(working.seeds, "seeds", (*whose, span.first, span.last))
        for money in (*(seed.moves if seed else ()), *subject.moves):
            if matching.covers(new, money):
                _add(new, money)
    subject.counters.append(new)
    return new


def _add(counted: CounterState, money: Move) -> None:
    if money.spent_usd:
        counted.spent_usd += money.spent_usd
    counted.held_usd += money.held_usd
