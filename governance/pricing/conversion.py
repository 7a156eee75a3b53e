"""genai-prices' data as price rows. Importing this is slow and takes much memory, so only `bundled` does, rarely."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from decimal import ROUND_UP, Decimal
from typing import Any

import msgspec
from genai_prices import types as genai
from genai_prices.data import providers

from governance.pricing.models import Price
from governance.pricing.names import ANY_RELEASE, without_release
from governance.pricing.rates import COLUMN_RATES, Band, Details, OffPeak
from tenants.money import SMALLEST_USD, ZERO, plain

BEGINNING = datetime(2000, 1, 1, tzinfo=UTC)
DAY_S = 86_400
TIER_KEYS = ("service_tier", "speed", "processing")
# These sell their own models under names that genai-prices' rule for them misses, such as text-embedding-3-small.
MAKERS = ("openai", "anthropic", "google", "mistral", "cohere")
BEDROCK_REGIONS = ("us.", "eu.", "apac.")
SAMPLE_RELEASES = ("-001", "-2024-07-18")
BEDROCK_ID = re.compile(r"[a-z]+\.[a-z][^.]*(\.\d.*)?\Z")  # A maker and a model, with no region.
BEDROCK_VERSION = re.compile(r"(-v\d+)?(:\d+)?\Z")
BEDROCK_FIRST_VERSION = re.compile(r"-v?1:0\Z")
DASHED_DATE = re.compile(r"-(20\d\d)-(\d\d)-(\d\d)\Z")

Timeline = list[tuple[datetime, Price | None]]  # None: no price from then on.


def url_patterns() -> list[list[str]]:
    return [[provider.id, provider.api_pattern] for provider in providers]


def timelines() -> dict[tuple[str, str], Timeline]:
    """Every model's past, present and announced prices, by provider and model."""
    found = {}
    for provider in providers:
        for model, names in zip(provider.models, _names(provider), strict=True):
            identity = {
                "source": Price.Source.BUNDLED.value,
                "provider": provider.id,
                "model": model.id.lower(),
                "names": names,
                "from_maker": _is_maker(provider, model),
                "context_window": model.context_window,
            }
            timeline: Timeline = []
            previous = None
            for start in _starts(model):
                if (values := _values(model, start)) != previous:
                    timeline.append((start, Price(**identity, **values, effective_from=start) if values else None))
                previous = values
            found[provider.id, model.id.lower()] = timeline
    return found


def _is_maker(provider: genai.Provider, model: genai.ModelInfo) -> bool:
    if provider.model_match is None:
        return False
    name = model.id.lower()
    maker = next((other for other in providers if other.model_match and other.model_match.is_match(name)), None)
    return maker is provider or (maker is None and provider.id in MAKERS)


def _names(provider: genai.Provider) -> list[list[str]]:
    """Each model's names. A loose rule gives the name that it spells out and its releases, not all that it matches."""
    owners = {model.id.lower(): model for model in provider.models}
    for model in provider.models:
        for name, exact in _literals(model.match):
            if name not in owners and (exact or (name[-1].isalnum() and provider.find_model(name) is model)):
                owners[name] = model
    for name, model in list(owners.items()):
        for spelling in _spellings(provider, model, name):
            if spelling not in owners and provider.find_model(spelling) is model:
                owners[spelling] = model
    for model in provider.models:
        for family in _families(provider, model):
            owners.setdefault(family + ANY_RELEASE, model)
    if provider.id == "aws":
        owners = _unversioned(provider) | owners
    names: dict[str, list[str]] = {model.id: [] for model in provider.models}
    for name, model in sorted(owners.items()):
        names[model.id].append(name)
    return list(names.values())


def _literals(clause: Any) -> Iterator[tuple[str, bool]]:
    if isinstance(clause, genai.ClauseOr):
        for inner in clause.or_:
            yield from _literals(inner)
    elif isinstance(clause, genai.ClauseAnd):
        yield from ((name, False) for inner in clause.and_ for name, _ in _literals(inner))
    elif isinstance(clause, genai.ClauseEquals):
        yield clause.equals.lower(), True
    elif isinstance(clause, genai.ClauseStartsWith | genai.ClauseContains | genai.ClauseEndsWith):
        (text,) = vars(clause).values()
        yield text.lower().lstrip("/"), False


def _families(provider: genai.Provider, model: genai.ModelInfo) -> Iterator[str]:
    """The names to which genai-prices lets a release be added. It is asked, so that no rule is read twice."""
    loose = {name.rstrip("-@:.") for name, exact in _literals(model.match) if not exact}
    stems = {stem for name in loose for stem in without_release(name.removesuffix("-0"))}
    if provider.id == "aws":
        plain = stems | set(without_release(model.id.lower().removeprefix("regional."))) if loose else ()
        stems |= {region + stem for stem in plain for region in ("", *BEDROCK_REGIONS) if BEDROCK_ID.match(stem)}
    for stem in sorted(stems):
        if any(provider.find_model(stem + release) is model for release in SAMPLE_RELEASES):
            yield stem


def _unversioned(provider: genai.Provider) -> dict[str, genai.ModelInfo]:
    """Bedrock's OpenAI-style endpoint leaves out the version of a model that is at its first."""
    names = {BEDROCK_FIRST_VERSION.sub("", model.id.lower()): model for model in provider.models}
    return {name: model for name, model in names.items() if BEDROCK_ID.match(name) and not provider.find_model(name)}


def _spellings(provider: genai.Provider, model: genai.ModelInfo, name: str) -> Iterator[str]:
    yield DASHED_DATE.sub(r"-\1\2\3", name)
    if provider.id == "aws" and "." in name.partition("-")[0]:
        version = model.id.removeprefix(BEDROCK_VERSION.sub("", model.id))
        full = BEDROCK_VERSION.sub("", name) + version
        yield from (full, full.removesuffix(":0"))
        if name == model.id and not name.startswith(("global.", "regional.")):
            yield from (region + name for region in BEDROCK_REGIONS)


def _constraints(model: genai.ModelInfo) -> list[Any]:
    conditional = model.prices if isinstance(model.prices, list) else []
    return [price.constraint for price in conditional] + [variant.constraint for variant in model.price_variants or ()]


def _starts(model: genai.ModelInfo) -> list[datetime]:
    dates = {rule.start_date for rule in _constraints(model) if isinstance(rule, genai.StartDateConstraint)}
    return [BEGINNING, *(datetime.combine(day, time(), UTC) for day in sorted(dates))]


def _values(model: genai.ModelInfo, day: datetime) -> dict[str, Any] | None:
    """The row's rates from that day on: those of its dearest hours, with the others under `off_peak`."""
    daily = [rule for rule in _constraints(model) if isinstance(rule, genai.TimeOfDateConstraint)]
    moments = [datetime.combine(day, edge, edge.tzinfo or UTC) for r in daily for edge in (r.start_time, r.end_time)]
    edges = sorted({0, *((moment - day).seconds for moment in moments)})
    prices = [model.get_prices(day + timedelta(seconds=edge)) for edge in edges]
    if any(price.input_mtok is None for price in prices):
        return None
    parts = [
        OffPeak(start, end, _bands(model, price))
        for start, end, price in zip(edges, [*edges[1:], DAY_S], prices, strict=True)
    ]
    peak = max(parts, key=lambda part: part.bands[0].per_mtok["input"])
    bands, fees = peak.bands, prices[parts.index(peak)]
    tiers = _tiers(model, day + timedelta(seconds=peak.start_s))

    values: dict[str, Any] = {
        "long_context_threshold": bands[1].above if len(bands) > 1 else None,
        "tier_multipliers": {tier: plain(_highest_ratio(rates, bands)) for tier, rates in tiers.items()},
        "usd_per_search": _each(fees.web_searches_kcount),
        "usd_per_file_search": _each(fees.storage_searches_kcount),
    }
    rest = []
    for prefix, band in zip(("", "long_"), bands, strict=False):
        values |= {f"{prefix}{name}_per_mtok": band.per_mtok.get(name) for name in COLUMN_RATES}
        rest.append(Band(band.above, {name: rate for name, rate in band.per_mtok.items() if name not in COLUMN_RATES}))
    rest += bands[2:]
    details = Details(
        bands=rest if any(band.per_mtok for band in rest) else [],
        tiers=tiers,
        off_peak=[part for part in parts if part.bands != bands],
        usd_per_request=_each(fees.requests_kcount) or ZERO,
    )
    return values | {"details": msgspec.to_builtins(details)}


def _tiers(model: genai.ModelInfo, at: datetime) -> dict[str, list[Band]]:
    tiers = {}
    for variant in model.price_variants or ():
        (key, tier), *others = variant.when.items()
        active = variant.constraint is None or variant.constraint.active(at)
        if active and key in TIER_KEYS and tier != "default" and not others:
            tiers[tier] = _bands(model, model.get_prices(at, variant.when))
    return tiers


def _bands(model: genai.ModelInfo, price: genai.ModelPrice) -> list[Band]:
    rates = {key.removesuffix("_mtok"): rate for key, rate in vars(price).items() if key.endswith("_mtok")}
    steps = {
        name: [(0, rate.base), *((tier.start, tier.price) for tier in rate.tiers)]
        if isinstance(rate, genai.TieredPrices)
        else [(0, rate)]
        for name, rate in rates.items()
        if rate is not None
    }
    bands = []
    for above in sorted({start for ladder in steps.values() for start, _ in ladder}):
        per_mtok = {"output": ZERO}
        for name, ladder in steps.items():
            rate = [rate for start, rate in ladder if start <= above][-1]
            per_mtok[name] = rate if rate == (kept := rate.quantize(SMALLEST_USD)) else kept
        # Anthropic's one-hour and OpenAI's twelve-hour writes cost twice the input, which genai-prices often omits.
        if per_mtok.get("cache_write", ZERO) > per_mtok["input"] and re.search("claude|gpt", model.id):
            per_mtok.setdefault("cache_write_1h", 2 * per_mtok["input"])
        bands.append(Band(above, per_mtok))
    return bands


def _highest_ratio(tier: list[Band], standard: list[Band]) -> Decimal:
    ours, usual = tier[0].per_mtok, standard[0].per_mtok
    ratio = max((ours[name] / usual[name] for name in ("input", "output") if usual[name]), default=Decimal(1))
    return ratio.quantize(Decimal("0.0001"), ROUND_UP)


def _each(per_thousand: Any) -> Decimal | None:
    return None if per_thousand is None else Decimal(per_thousand) / 1000
