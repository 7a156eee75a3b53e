"""Shrinking a call until it fits: first its output cap, then its uses of server-side tools. No I/O.

Real clients ask for a model's whole output on every call, which would be dollars held for a greeting.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec import Struct

from governance.ledger.engine.rows import Limits
from governance.ledger.holds.quotes import Order


class Size(NamedTuple):
    cap: int  # Output tokens.
    uses: int = 0  # The most that any one server-side tool may be used.


class Sizes(NamedTuple):
    asked: Size
    usual: Size  # At the feature's default cap, if that is lower.
    smallest: Size


class Slack(Struct):
    """How far a caller lets its call be shrunk."""

    order_at: Callable[[Size], Order]
    cap: int | None  # As asked. None takes the feature's default.
    uses: int = 0
    min_cap: int | None = None  # None takes the feature's `min_output_tokens`.
    provider_min_cap: int = 1  # The provider would reject this request with a lower one.

    def sizes(self, limits: Limits) -> Sizes:
        cap = limits.default_output_tokens if self.cap is None else self.cap
        lowest = min(cap, max(self.min_cap or limits.min_output_tokens, self.provider_min_cap))
        usual = min(cap, max(limits.default_output_tokens, lowest))
        return Sizes(Size(cap, self.uses), Size(usual, self.uses), Size(lowest, min(self.uses, 1)))


def fitted(sizes: Sizes, fits: Callable[[Size], bool], likely_cap: int = 0) -> Size:
    """The size to grant a call that does not fit as asked. It is the smallest if nothing fits.

    `likely_cap` is a guess at the largest cap that fits. It only shortens the search.
    """
    asked, usual, smallest = sizes
    uses = _largest(smallest.uses, asked.uses, lambda uses: fits(Size(smallest.cap, uses)))
    most = _largest(smallest.cap, asked.cap, lambda cap: fits(Size(cap, uses)), (likely_cap, likely_cap + 1))
    if most == asked.cap:  # Using the tools less was enough.
        return Size(most, uses)
    # Half leaves room for the calls that an agent makes beside this one.
    return Size(min(most, max(most // 2, usual.cap)), uses)


def lowered(asked: Size, granted: Size) -> dict[str, Any] | None:
    """What a hold records of the difference, for the run's trace."""
    changes = zip(("max_output_tokens", "tool_uses"), asked, granted, strict=True)
    return {name: {"from": before, "to": after} for name, before, after in changes if after != before} or None


def _largest(low: int, high: int, fits: Callable[[int], bool], try_first: Iterable[int] = ()) -> int:
    """`low` if nothing above it fits."""
    for value in try_first:
        if low < value <= high:
            low, high = (value, high) if fits(value) else (low, value - 1)
    return low + bisect_left(range(low + 1, high + 1), True, key=lambda value: not fits(value))
