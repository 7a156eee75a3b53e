"""A budget's alerts. A counter's `alerted` has a mark for each one raised in its period.

A threshold is about settled spend alone. Its mark is the percentage and the limit, so a new limit arms it again, and so
does a correction that takes spend back under it. A final refusal has an alert of its own, once a period.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from governance.ledger.budgets import wording
from governance.ledger.budgets.standing import BudgetStanding
from governance.ledger.engine.budget_rows import CounterState
from governance.ledger.engine.rows import PayerState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.refusals import Refusal
from tenants import days, subjects
from tenants.models import GLOBAL
from tenants.money import ZERO, plain

REFUSED = "refused"


def after_charge(working: WorkingSet, standings: Iterable[BudgetStanding], raised: Sequence[CounterState]) -> None:
    """`raised` are the counters whose spend has just gone up."""
    for standing in standings:
        if not (percents := _percents(standing)):
            continue
        counter, limit_usd = judged(standing, raised)
        if counter is None or limit_usd is None:
            continue
        from_usd = standing.budget.alerts_from_usd if standing.enforces else None
        for percent in percents:
            if _reached(counter, percent, limit_usd, from_usd or ZERO):
                mark = f"{percent} of {plain(limit_usd)}{'' if standing.enforces else ' observed'}"
                mark += f" from {plain(from_usd)}" if from_usd else ""
                _raise(working, standing, counter, mark, percent=percent, limit_usd=plain(limit_usd), refused=False)


def after_refund(lowered: Iterable[CounterState]) -> None:
    for counter in lowered:
        counter.alerted = [mark for mark in counter.alerted if mark == REFUSED or _still_reached(mark, counter)]


def after_refusal(working: WorkingSet, tenant: PayerState, refusal: Refusal) -> None:
    """Count it. If a budget refused for good, say so, since its last cents may never be spent."""
    count_refusal(working, tenant, refusal.code)
    if not (standing := refusal.budget):
        return
    if standing.counter.place is None and not standing.counter.is_day_total:  # Or each refusal would add it up anew.
        working.save_counter(standing.counter)
    if refusal.final and _percents(standing):
        numbers = {"limit_usd": plain(standing.limit_usd), "requested_usd": refusal.extra["requested"]}
        _raise(working, standing, standing.counter, REFUSED, percent=100, refused=True, **numbers)


def count_refusal(working: WorkingSet, tenant: PayerState, code: str) -> None:
    working.counts["add_refusals"][tenant.slug, days.billing_day(tenant, working.now).date, code] += 1


def _percents(standing: BudgetStanding) -> Sequence[int]:
    own = standing.budget.alert_percents
    return own if own is not None else () if standing.budget.per == "user" else standing.payer.alert_percents


def judged(standing: BudgetStanding, raised: Sequence[CounterState]) -> tuple[CounterState | None, Decimal | None]:
    """The budget's counter among them, with its limit. A period that is over is judged by the limit that it had."""
    if any(counter is standing.counter for counter in raised):
        return standing.counter, standing.limit_usd
    if standing.enforces:
        for counter in raised:
            if counter.last < standing.today.date and _series(counter) == _series(standing.counter):
                return counter, counter.limit_usd
    return None, None


def _series(counter: CounterState) -> tuple[str, ...]:
    return counter.tenant_id, counter.subject, counter.period, counter.feature, counter.model


def _still_reached(mark: str, counter: CounterState) -> bool:
    percent, _, limit_usd, *_ = mark.split()
    return _reached(counter, int(percent), Decimal(limit_usd), Decimal(mark.partition(" from ")[2] or 0))


def _reached(counter: CounterState, percent: int, limit_usd: Decimal, from_usd: Decimal) -> bool:
    """`from_usd` is what had been spent when prepaid credit was last topped up."""
    return (counter.spent_usd - from_usd) * 100 >= (limit_usd - from_usd) * percent


def _raise(working: WorkingSet, standing: BudgetStanding, counter: CounterState, mark: str, **numbers: Any) -> None:
    if mark in counter.alerted:
        return
    counter.alerted = [*counter.alerted, mark]
    working.save_counter(counter)
    budget, payer, is_open = standing.budget, standing.payer, counter is standing.counter
    about = {"id": budget.id, "name": wording.name(budget), "per": budget.per, "period": budget.period}
    about |= {
        "mode": budget.mode,
        "plan": budget.plan_id,
        "feature": budget.feature or None,
        "model": budget.model or None,
    }
    data = {
        **numbers,
        "spent_usd": plain(counter.spent_usd),
        "date": standing.today.date if is_open else counter.last,
        "resets_at": standing.resets_at if is_open else working.now,
        "timezone": payer.timezone,
        "budget": about,
        "user": subjects.user_of(counter.subject),
        "key": subjects.key_of(counter.subject),
    }
    working.alert("threshold", data, tenant_id=None if payer.slug == GLOBAL else payer.slug)
