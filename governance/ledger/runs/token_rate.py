"""The rate rules: has a run's token rate stayed above a threshold for long enough?

Each rule keeps a leaky bucket for each run. A call pours its tokens in, spread over the time that it took, and
the bucket drains at the threshold. The run is hot for as long as the bucket is not empty.
"""

from typing import NamedTuple

from msgspec import Struct

MIN_CALLS = 3
Calls = list[tuple[float, float, int]]  # The start, end and tokens of each, in the order of the ends.


class Rule(NamedTuple):
    reason: str  # token_rate or slow_burn
    tokens_per_s: float
    sustain_s: float
    outlasting: bool = False  # The slow-burn rule's second form, for a run that outlasts every honest one.

    @property
    def key(self) -> str:
        return "outlasting" if self.outlasting else self.reason


class Streak(Struct, array_like=True):
    """An unbroken stretch of calls. Times are seconds since the epoch."""

    since: float
    until: float
    level: float = 0  # Tokens above the threshold; negative when the run is under it.
    tokens: float = 0
    calls: int = 0
    hot_s: float = 0
    trips_at: float | None = None
    dipped_at: float = 0  # When a hot streak last ran empty.

    @property
    def tokens_per_s(self) -> float:
        return self.tokens / max(self.until - self.since, 1e-3)


def advance(streak: Streak | None, rule: Rule, start: float, end: float, tokens: int) -> Streak:
    """Add one call. Calls come in the order of their ends."""
    if streak is None or (start >= streak.until and not _stays_hot(streak, rule, start, end, tokens)):
        streak = Streak(start, start)
    elif streak.level <= 0 and start >= streak.dipped_at:
        streak = _overlap(streak, start)
    # Of a call that began before the streak, only the part inside it counts.
    counted = tokens * max(end - streak.since, 0) / (end - start) if start < min(streak.since, end) else tokens
    elapsed = max(end - streak.until, 0)
    gain = counted - rule.tokens_per_s * elapsed
    if streak.calls >= MIN_CALLS and streak.level > 0 >= streak.level + gain:
        streak.dipped_at = end  # Calls that ran beside this one may yet make up for it.
    # The two caps let no single call trip the rule: it cannot fill the bucket for long, nor supply most of the time.
    streak.level = min(streak.level + gain, rule.tokens_per_s * rule.sustain_s / 3)
    streak.hot_s += min(elapsed, rule.sustain_s / 2)
    streak.tokens += counted
    streak.calls += 1
    streak.until += elapsed
    streak.trips_at = _trips_at(streak, rule, rising=gain > 0)
    return streak


def _stays_hot(streak: Streak, rule: Rule, start: float, end: float, tokens: int) -> bool:
    """Whether the bucket outlasts the pause before this call, or the call makes up for that pause."""
    outlasts = streak.calls >= MIN_CALLS and streak.level > rule.tokens_per_s * (start - streak.until)
    return outlasts or (streak.level > 0 and streak.level + tokens > rule.tokens_per_s * (end - streak.until))


def _overlap(streak: Streak, start: float) -> Streak:
    """The part of a cool streak that ran beside a call begun at `start`: parallel calls add up."""
    since = max(start, streak.since)
    share = (streak.until - since) / max(streak.until - streak.since, 1e-3)
    return Streak(since, streak.until, streak.level * share, streak.tokens * share, calls=1)


def _trips_at(streak: Streak, rule: Rule, *, rising: bool) -> float | None:
    if streak.level <= 0 or streak.calls < MIN_CALLS:
        return None
    if streak.trips_at is not None and streak.trips_at <= streak.until:
        return streak.trips_at
    if not rising:
        return None
    # A loop need not finish one more call to be caught: its time may run out before the next one is even due.
    left_s = max(rule.sustain_s - streak.hot_s, 0)
    if left_s <= min(streak.hot_s / streak.calls, streak.level / rule.tokens_per_s):
        return streak.until + left_s
    return None


def first_trip(calls: Calls, rule: Rule, ended: float, since: float = 0) -> Streak | None:
    """The streak at which a whole run would have been stopped, by a rule that applies to it from `since`."""
    streak = None
    for start, end, tokens in calls:
        if streak and streak.trips_at is not None and streak.trips_at <= end and streak.until >= since:
            return streak
        streak = advance(streak, rule, start, end, tokens)
    return streak if streak and streak.trips_at is not None and max(streak.trips_at, since) <= ended else None
