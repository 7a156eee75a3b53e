"""What a call can cost at most, and what it did cost."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import NamedTuple

import msgspec

from governance.pricing.rates import STANDARD, Card, Rates
from governance.pricing.usage import Usage
from tenants.money import ZERO, rounded

__all__ = ["Ask", "Charge", "Rates", "charge", "worst_case"]

STANDARD_NAMES = frozenset(
    {None, "", STANDARD, "default", "auto", "standard_only", "on_demand", "unspecified", "traffic_type_unspecified"}
)
UNKNOWN_TIER = "?"
ANYWHERE = frozenset({None, "", "global", "not_available"})
# Anthropic's premium on every token for `inference_geo: "us"`. It is the estimate for other regions too.
REGIONAL_MULTIPLIER = Decimal("1.1")
ESTIMATED_SEARCH_USD = Decimal("0.035")  # The highest list price, for a row that has no fee.


class Ask(msgspec.Struct, gc=False):
    """The bounds of a call that has not been made yet."""

    input_tokens: int
    output_tokens: int  # Of all `n` choices.
    cache_write: str = "any"  # "none", "5m", "1h" or "any". OpenAI's 30 minutes are "5m" and its 12 hours "1h".
    tier: str | None = None
    speed: str | None = None
    geo: str | None = None
    searches: int = 0
    file_searches: int = 0
    audio: bool = False


class Charge(NamedTuple):
    usd: Decimal
    exact: bool  # False: something had no price, and `usd` is a high estimate.


def worst_case(rates: Rates, ask: Ask) -> Decimal:
    cards: Iterable[Card] = rates.tiers[STANDARD]
    if ask.tier not in STANDARD_NAMES or ask.speed not in STANDARD_NAMES:
        # Whatever was asked for, the provider may serve the call at its standard tier.
        cards = [*cards, *(card for tier in _tiers(rates, ask.tier, ask.speed)[0] for card in tier)]
    usd = ZERO
    for card in cards:
        if ask.input_tokens > card.above or not card.above:
            input_rate, output_rate = card.dearest[ask.cache_write, ask.audio]
            usd = max(usd, input_rate * ask.input_tokens + output_rate * ask.output_tokens)
    if ask.geo not in ANYWHERE:
        usd *= REGIONAL_MULTIPLIER
    if ask.searches or ask.file_searches:
        usd += _fees(rates, ask.searches, ask.file_searches).usd
    return rounded(usd + rates.usd_per_request)


def charge(
    rates: Rates, usage: Usage, *, tier: str | None, rates_of: Callable[[str], Rates | None], dearest: bool = False
) -> Charge:
    """`tier` is the one that the reply names. `rates_of` prices the usage's `other_models`.

    `dearest` is for a row that stands in for one that is missing.
    """
    tier = UNKNOWN_TIER if dearest else usage.tier or tier
    usd, exact = ZERO, True
    for part in (usage, *usage.parts):
        own = rates_of(part.model) if part.model else rates
        if own is None or part.guessed:
            own, exact = own or rates, False
        # An advisor or a fallback that has no fast mode ran at its usual speed.
        speed = usage.speed if own is rates or usage.speed in own.tiers else None
        if tier in STANDARD_NAMES and speed in STANDARD_NAMES:
            usd += _token_cost(own.tiers[STANDARD], part)
        else:
            possible, known = _tiers(own, tier, speed)
            usd += max(_token_cost(cards, part) for cards in possible)
            exact &= known
    if usage.geo not in ANYWHERE:
        usd *= REGIONAL_MULTIPLIER
        exact &= usage.geo == "us"
    if usage.searches or usage.file_searches:
        fees = _fees(rates, usage.searches, usage.file_searches)
        usd, exact = usd + fees.usd, exact and fees.exact
    return Charge(rounded(usd + rates.usd_per_request), exact)


def _tiers(rates: Rates, tier: str | None, speed: str | None) -> tuple[list[tuple[Card, ...]], bool]:
    """The tiers that a call so described may be billed at, and whether the row settles which."""
    names = {name.lower() for name in (tier, speed) if name} - STANDARD_NAMES or {STANDARD}
    if names - rates.tiers.keys():
        return list(rates.tiers.values()), False
    return [rates.tiers[name] for name in names], len(names) == 1


def _token_cost(cards: tuple[Card, ...], usage: Usage) -> Decimal:
    for card in reversed(cards):
        if usage.input_tokens > card.above:
            break
    read, written, output = usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens
    fresh = usage.input_tokens - read - written
    usd = ZERO
    if written:
        long_lived = usage.cache_write_1h_tokens + usage.cache_write_12h_tokens
        usd = card.cache_write * (written - long_lived) + card.long_lived_write * long_lived
    if usage.media:
        for kind, media in usage.media.items():
            # Media counts as cached only where the usage says so, or where the uncached tokens have no room for it.
            uncached = min(media.input_tokens - min(media.cache_read_tokens, media.input_tokens, read), fresh)
            cached = min(max(media.input_tokens - uncached, media.cache_read_tokens), read)
            rates = card.media[kind]
            usd += rates.input * uncached + rates.cache_read * cached + rates.output * media.output_tokens
            fresh, read, output = fresh - uncached, read - cached, output - media.output_tokens
    if usage.reasoning_tokens and card.reasoning is not card.output:
        usd += (card.reasoning - card.output) * min(usage.reasoning_tokens, output)
    if read:
        usd += card.cache_read * read
    return usd + card.input * fresh + card.output * output


def _fees(rates: Rates, searches: int, file_searches: int) -> Charge:
    used = ((searches, rates.usd_per_search), (file_searches, rates.usd_per_file_search))
    usd = sum((count * (ESTIMATED_SEARCH_USD if fee is None else fee) for count, fee in used), ZERO)
    return Charge(usd, all(fee is not None or not count for count, fee in used))
