"""Billing months. Each begins on the tenant's `billing_day`, or on the last day of a month that is too short for it."""

import calendar
import functools
from datetime import date, timedelta
from typing import NamedTuple, Protocol


class Month(NamedTuple):
    first: date
    last: date


class Monthly(Protocol):
    """A tenant or the ceiling, as a model or as the ledger's copy of it."""

    billing_day: int
    pinned_month_first: date | None
    pinned_month_through: date | None


def billing_month(payer: Monthly, today: date) -> Month:
    return _pinned_month(payer, today) or _whole_month(today, payer.billing_day)


def pin(payer: Monthly, today: date) -> Month:
    """The dates that the open month must go on covering when the billing day changes, so that nothing refills.

    It is the month as it was before any change, so that changing the day and changing it back leaves it as it was.
    """
    if _pinned_month(payer, today) and payer.pinned_month_first and payer.pinned_month_through:
        return Month(payer.pinned_month_first, max(payer.pinned_month_through, today))
    return _whole_month(today, payer.billing_day)


def _pinned_month(payer: Monthly, today: date) -> Month | None:
    if not (payer.pinned_month_first and payer.pinned_month_through):
        return None
    last = _whole_month(payer.pinned_month_through, payer.billing_day).last
    return Month(payer.pinned_month_first, last) if today <= last else None


@functools.lru_cache(maxsize=4096)
def _whole_month(day: date, billing_day: int) -> Month:
    number = day.year * 12 + day.month - 1
    if day < _first(number, billing_day):
        number -= 1
    return Month(_first(number, billing_day), _first(number + 1, billing_day) - timedelta(days=1))


def _first(month_number: int, billing_day: int) -> date:
    year, month = month_number // 12, month_number % 12 + 1
    return date(year, month, min(billing_day, calendar.monthrange(year, month)[1]))
