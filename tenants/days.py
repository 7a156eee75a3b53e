"""Billing days: which date a moment belongs to, and when that day ends."""

import functools
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo


class Day(NamedTuple):
    date: date
    resets_at: datetime


class Daily(Protocol):
    """A tenant or the ceiling, as a model or as the ledger's copy of it."""

    timezone: str
    pinned_date: date | None
    pinned_until: datetime | None
    extra_usd: Decimal
    extra_date: date | None


@functools.lru_cache(maxsize=4096)
def _whole_day(day: date, zone: str) -> Day:
    # Where a zone skips midnight, this resolves to the moment of the jump.
    return Day(day, datetime.combine(day + timedelta(days=1), time(), ZoneInfo(zone)).astimezone(UTC))


def billing_day(payer: Daily, now: datetime) -> Day:
    if payer.pinned_date and payer.pinned_until and now < payer.pinned_until:
        return Day(payer.pinned_date, payer.pinned_until)
    return _whole_day(now.astimezone(ZoneInfo(payer.timezone)).date(), payer.timezone)


def pinned_day(unchanged: Day, new_zone: str) -> Day:
    """The open day after a change of zone: it ends no sooner, and not before its date is over in the new zone."""
    return Day(unchanged.date, max(unchanged.resets_at, _whole_day(unchanged.date, new_zone).resets_at))


def end_of(last: date, payer: Daily, today: Day) -> datetime:
    """When a period that includes today, and ends with the date `last`, is over."""
    return max(today.resets_at, _whole_day(last, payer.timezone).resets_at)


def extra_on(payer: Daily, day: date) -> Decimal:
    return payer.extra_usd if payer.extra_date == day else Decimal(0)


def with_extra(payer: Daily, daily_limit_usd: Decimal | None, day: date) -> Decimal | None:
    """None is no limit."""
    return None if daily_limit_usd is None else daily_limit_usd + extra_on(payer, day)
