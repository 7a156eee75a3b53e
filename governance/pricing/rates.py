"""A price row as it is stored, and the same row laid out for quick arithmetic."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from tenants.money import ZERO

STANDARD = "standard"
MILLION = Decimal(1_000_000)
ONE = Decimal(1)
MAX_PER_MTOK = Decimal(10_000_000)
FREE_CONTEXT_WINDOW = 32_768  # With no price, it only stands in for input that cannot be seen, as tokens held.
MEDIA = ("audio", "image", "video")
CACHE_RATES = ("cache_read", "cache_write", "cache_write_1h")
COLUMN_RATES = ("input", "output", *CACHE_RATES)  # Each has a column, and a second one for long contexts.


class Band(msgspec.Struct):
    """Dollars per million tokens, by kind, for requests with more input tokens than `above`."""

    above: int
    per_mtok: dict[str, Decimal]


class OffPeak(msgspec.Struct):
    """Cheaper rates for a part of each day, in seconds from midnight UTC."""

    start_s: int
    end_s: int
    bands: list[Band]


class Details(msgspec.Struct, omit_defaults=True):
    """What a bundled price says beyond the columns."""

    bands: list[Band] = []  # The first two lack what the columns hold.
    tiers: dict[str, list[Band]] = {}  # Exact rates, where `tier_multipliers` has only the highest ratio.
    off_peak: list[OffPeak] = []
    usd_per_request: Decimal = ZERO


class MediaRates(msgspec.Struct, gc=False):
    input: Decimal
    cache_read: Decimal
    output: Decimal


class Card(msgspec.Struct):
    """Dollars per token, with no gaps, for one tier and one band."""

    above: int
    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    long_lived_write: Decimal
    reasoning: Decimal
    media: dict[str, MediaRates]
    dearest: dict[tuple[str, bool], tuple[Decimal, Decimal]]  # Input and output, by an Ask's cache_write and audio.


class Rates(msgspec.Struct):
    id: int | None  # None where a free provider has no row.
    provider: str  # Empty on an operator's row for any provider.
    model: str
    context_window: int | None
    effective_from: datetime
    tiers: dict[str, tuple[Card, ...]]  # Each from the shortest context up.
    usd_per_request: Decimal
    usd_per_search: Decimal | None
    usd_per_file_search: Decimal | None
    discount_percent: Decimal = ZERO  # The provider's, already taken off.
    own_name: bool = False  # The operator said what this name costs: with a row for it, or in a provider's `models`.


class Row(msgspec.Struct):
    """A `Price`, as the catalog loads it."""

    id: int
    source: str
    provider: str
    model: str
    names: list[str]
    from_maker: bool
    effective_from: datetime
    effective_until: datetime | None
    context_window: int | None
    input_per_mtok: Decimal
    output_per_mtok: Decimal
    cache_read_per_mtok: Decimal | None
    cache_write_per_mtok: Decimal | None
    cache_write_1h_per_mtok: Decimal | None
    long_context_threshold: int | None
    long_input_per_mtok: Decimal | None
    long_output_per_mtok: Decimal | None
    long_cache_read_per_mtok: Decimal | None
    long_cache_write_per_mtok: Decimal | None
    long_cache_write_1h_per_mtok: Decimal | None
    tier_multipliers: dict[str, Decimal]
    usd_per_search: Decimal | None
    usd_per_file_search: Decimal | None
    details: Details


def build_rates(row: Row, off_peak: OffPeak | None = None, discount_percent: Decimal = ZERO) -> Rates:
    bands = off_peak.bands if off_peak else _bands(row)
    paid = ONE - discount_percent / 100
    tiers = {STANDARD: _cards(bands, paid)}
    for tier, multiplier in row.tier_multipliers.items():
        exact = row.details.tiers.get(tier)
        tiers[tier] = _cards(exact, paid) if exact else _cards(bands, multiplier * paid)
    per_search, per_file_search = (fee and fee * paid for fee in (row.usd_per_search, row.usd_per_file_search))
    fees = (row.details.usd_per_request * paid, per_search, per_file_search)
    return Rates(
        row.id, row.provider, row.model, row.context_window, row.effective_from, tiers, *fees, discount_percent
    )


def free_rates(provider: str, model: str, since: datetime) -> Rates:
    tiers = {STANDARD: _cards([Band(0, {"input": ZERO, "output": ZERO})], ONE)}
    return Rates(None, provider, model, FREE_CONTEXT_WINDOW, since, tiers, ZERO, ZERO, ZERO)


def _bands(row: Row) -> list[Band]:
    stored = row.details.bands
    short = (stored[0].per_mtok if stored else {}) | _columns(row, "")
    if row.long_context_threshold is None:
        return [Band(0, short)]
    given = _columns(row, "long_")
    growth = given.get("input", short["input"]) / short["input"] if short["input"] else ONE
    scaled = {name: min(short[name] * growth, MAX_PER_MTOK) for name in CACHE_RATES if name in short}
    long = short | scaled | (stored[1].per_mtok if len(stored) > 1 else {}) | given
    further = [band for band in stored[2:] if band.above > row.long_context_threshold]
    return [Band(0, short), Band(row.long_context_threshold, long), *further]


def _columns(row: Row, prefix: str) -> dict[str, Any]:
    return {name: rate for name in COLUMN_RATES if (rate := getattr(row, f"{prefix}{name}_per_mtok")) is not None}


def _cards(bands: list[Band], multiplier: Decimal) -> tuple[Card, ...]:
    return tuple(
        _card(band.above, {name: (rate * multiplier / MILLION).normalize() for name, rate in band.per_mtok.items()})
        for band in bands
    )


def _card(above: int, given: Mapping[str, Decimal]) -> Card:
    fresh, output = given["input"], given["output"]
    read, write = given.get("cache_read", fresh), given.get("cache_write", fresh)
    long_lived = given.get("cache_write_1h", max(write, fresh))
    reasoning = given.get("output_reasoning", output)
    media = {
        kind: MediaRates(
            input=given.get(f"input_{kind}", fresh),
            cache_read=given.get(f"cache_{kind}_read", given.get(f"input_{kind}", read)),
            output=given.get(f"output_{kind}", output),
        )
        for kind in MEDIA
    }
    writes = {"none": ZERO, "5m": write, "1h": max(write, long_lived), "any": max(write, long_lived)}
    dearest: dict[tuple[str, bool], tuple[Decimal, Decimal]] = {}
    for audio in (False, True):
        possible = [rates for kind, rates in media.items() if audio or kind != "audio"]
        dearest_input = max(fresh, read, *(max(rates.input, rates.cache_read) for rates in possible))
        dearest_output = max(output, reasoning, *(rates.output for rates in possible))
        dearest |= {(lifetime, audio): (max(dearest_input, rate), dearest_output) for lifetime, rate in writes.items()}
    return Card(above, fresh, output, read, write, long_lived, reasoning, media, dearest)
