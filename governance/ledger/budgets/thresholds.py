"""Threshold alerts: once for each scope, day, percentage and limit."""

from decimal import Decimal

from governance.ledger.engine.rows import DayState, ScopeState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.refusals import Refusal
from tenants import days
from tenants.models import GLOBAL
from tenants.money import plain


def after_charge(working: WorkingSet, scope: ScopeState, day: DayState) -> None:
    limit_usd = days.limit_on(scope, day.date)
    if limit_usd is None:
        return
    spent = day.spent_usd * 100
    for percent in scope.alert_percents:
        if spent >= limit_usd * percent:
            _raise(working, scope, day, percent, limit_usd, refused=False)


def after_refusal(working: WorkingSet, tenant: ScopeState, refusal: Refusal) -> None:
    """Count it. The day's first final one fires 100%, although the last cents may never be spent."""
    working.counts["add_refusals"][tenant.slug, days.billing_day(tenant, working.now).date, refusal.code] += 1
    budget = refusal.budget
    if budget and budget.scope and budget.day and budget.limit_usd is not None:
        _raise(working, budget.scope, budget.day, 100, budget.limit_usd, refused=True)


def _raise(
    working: WorkingSet, scope: ScopeState, day: DayState, percent: int, limit_usd: Decimal, *, refused: bool
) -> None:
    mark = f"{percent} of {plain(limit_usd)}"
    today = days.billing_day(scope, working.now)
    if mark in day.alerted:
        return
    # A late settle may reach a day that is over, whose extra may have been replaced by today's.
    if day.date != today.date and scope.extra_date == today.date:
        return
    day.alerted = [*day.alerted, mark]
    working.save_day(day)
    data = {
        "percent": percent,
        "limit_usd": plain(limit_usd),
        "spent_usd": plain(day.spent_usd),
        "date": day.date,
        "resets_at": today.resets_at if day.date == today.date else working.now,
        "timezone": scope.timezone,
        "refused": refused,
    }
    working.alert("threshold", data, tenant_id=None if scope.slug == GLOBAL else scope.slug)
