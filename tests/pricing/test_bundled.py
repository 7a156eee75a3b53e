"""Our rows and arithmetic against genai-prices' own.

The deliberate differences, each of which has a test here or in test_cost.py and a line in docs/prices.md:

1. A model with no rate for input tokens is refused, where genai-prices charges nothing or by another unit.
2. A name matches exactly or as a release of the model, where genai-prices also takes any name that contains it.
3. A one-hour or twelve-hour cache write with no rate of its own costs twice the input on Claude and GPT models,
   and at least the input elsewhere. genai-prices charges it as a short-lived write.
4. An unknown tier, and a search with no fee, are estimated high, not charged as standard or as free.
5. Anthropic's `iterations` and `inference_geo`, and Responses' `tool_usage`, are billed.
6. Rates that no usage object of ours selects are left out: UNREAD_RATES and UNREAD_CONDITIONS.
"""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import genai_prices
import pytest
from genai_prices.data import providers

from governance.pricing import conversion
from governance.pricing.bundled import store_bundle, sync_bundled
from governance.pricing.catalog import Catalog
from governance.pricing.cost import Ask, charge, worst_case
from governance.pricing.models import Bundle, Price
from governance.pricing.names import ANY_RELEASE
from governance.pricing.selectors import find_rates, load
from governance.pricing.usage import Media, Usage
from tenants.money import rounded
from tests.pricing.rows import add

pytestmark = pytest.mark.django_db

NOW = datetime(2027, 1, 2, 12, tzinfo=UTC)
UNREAD_RATES = {"audio_hours", "input_audio_hours", "input_text_messages_kcount", "output_citation_mtok"}
UNREAD_CONDITIONS = {"route", "search_type"}
MEDIA = {"audio": Media(500, 100, 50), "image": Media(400, 70, 40), "video": Media(300, 0, 30)}
MODELS = [(provider, model) for provider in providers for model in provider.models]


@pytest.fixture
def catalog():
    catalog = Catalog()
    names = {name for names in Price.objects.values_list("names", flat=True) for name in names}
    load(catalog, [f"m:{name}" for name in names])
    return catalog


def theirs(usage):
    counts = {
        name: getattr(usage, name)
        for name in (
            "input_tokens",
            "output_tokens",
            "cache_read_tokens",
            "cache_write_tokens",
            "cache_write_1h_tokens",
        )
    }
    counts |= {"output_reasoning_tokens": usage.reasoning_tokens}
    counts |= {"web_searches": usage.searches, "storage_searches": usage.file_searches}
    for kind, media in (usage.media or {}).items():
        counts |= {f"input_{kind}_tokens": media.input_tokens, f"output_{kind}_tokens": media.output_tokens}
        counts |= {f"cache_{kind}_read_tokens": media.cache_read_tokens}
    return genai_prices.Usage(**counts)


def usages(price):
    yield Usage(1234, 567)
    yield Usage(9000, 700, 4000, 2000, 500 if price.cache_write_1h_mtok else 0, reasoning_tokens=300)
    if any(kind in name for name in vars(price) for kind in MEDIA):
        yield Usage(9000, 700, 4000, media=MEDIA)
    if price.web_searches_kcount:
        yield Usage(10, 10, searches=3, file_searches=2 if price.storage_searches_kcount else 0)
    for start in {tier.start for rate in vars(price).values() for tier in getattr(rate, "tiers", ())}:
        yield from (Usage(size, 700, 4000, 2000) for size in (start, start + 1))


def moments(model):
    """Now, both sides of each change of price, and around the clock where the hour matters."""
    rules = [price.constraint for price in model.prices] if isinstance(model.prices, list) else []
    yield NOW
    for rule in rules:
        if day := getattr(rule, "start_date", None):
            start = datetime(day.year, day.month, day.day, tzinfo=UTC)
            yield from (start - timedelta(seconds=1), start)
        elif rule:
            yield from (NOW + timedelta(minutes=30 * step) for step in range(48))


def tiers(model, at):
    yield None, None
    for variant in model.price_variants or ():
        if not variant.when.keys() & UNREAD_CONDITIONS and (not variant.constraint or variant.constraint.active(at)):
            (tier,) = variant.when.values()
            yield tier, variant.when


def test_every_bundled_model_costs_what_genai_prices_says_and_no_more_than_its_hold(catalog):
    compared, differences = 0, []
    for provider, model in MODELS:
        for at in moments(model):
            rates = catalog.rates(model.id, provider.id, at)
            if model.get_prices(at).input_mtok is None:
                assert rates is None or (rates.provider, rates.model) != (provider.id, model.id.lower())
                continue
            for tier, context in tiers(model, at):
                for usage in usages(model.get_prices(at, context)):
                    expected = model.calc_price(
                        theirs(usage), provider, genai_request_timestamp=at, price_context=context
                    )
                    ours = charge(rates, usage, tier=tier, rates_of=find_rates)
                    fees = {"searches": usage.searches, "file_searches": usage.file_searches}
                    hold = worst_case(
                        rates, Ask(usage.input_tokens, usage.output_tokens, tier=tier, audio=True, **fees)
                    )
                    compared += 1
                    if ours != (rounded(expected.total_price), True) or hold < ours.usd:
                        differences.append((provider.id, model.id, at, tier, usage, ours, expected.total_price))
    assert not differences, differences[:5]
    assert compared > 5000


def test_no_kind_of_rate_is_left_out_unknowingly():
    prices = [model.get_prices(NOW) for _, model in MODELS]
    kinds = {name for price in prices if price.input_mtok for name, rate in vars(price).items() if rate is not None}
    read = {f"{side}{kind}_mtok" for side in ("input", "output") for kind in ("", "_audio", "_image", "_video")}
    read |= {f"cache_{kind}_mtok" for kind in ("read", "write", "write_1h", "audio_read", "image_read")}
    read |= {"output_reasoning_mtok", "web_searches_kcount", "storage_searches_kcount", "requests_kcount"}
    assert kinds - read <= UNREAD_RATES


def test_every_alias_means_the_model_that_it_means_to_genai_prices(catalog):
    by_id = {provider.id: provider for provider in providers}
    for provider, model, names in Price.objects.values_list("provider", "model", "names").distinct():
        for name in {name for name in names if name != model and not name.endswith(ANY_RELEASE)}:
            if theirs := by_id[provider].find_model(name):
                assert theirs.id.lower() == model
            else:
                assert provider == "aws" and model in (f"{name}-v1:0", f"{name}-1:0")
            rates = catalog.rates(name, provider, NOW)
            assert rates is None or rates.provider != provider or rates.model == model


def test_a_release_of_a_model_is_priced_as_the_model_that_genai_prices_takes_it_for(catalog):
    by_id, compared = {provider.id: provider for provider in providers}, 0
    for provider, names in Price.objects.values_list("provider", "names").distinct():
        for family in (name.removesuffix(ANY_RELEASE) for name in names if name.endswith(ANY_RELEASE)):
            for name in (family + release for release in ("-latest", "-002", "-preview-03-25", "-20260101-v1:0")):
                theirs, ours = by_id[provider].find_model(name), catalog.rates(name, provider, NOW)
                if theirs and ours:
                    assert (ours.provider, ours.model) == (provider, theirs.id.lower()), name
                    compared += 1
    assert compared > 500


def test_a_long_lived_write_never_costs_less_than_genai_prices_says(catalog):
    usage = Usage(1000, 0, 0, 1000, 1000)
    for provider, model in MODELS:
        if (price := model.get_prices(NOW)).input_mtok and price.cache_write_mtok:
            ours = charge(catalog.rates(model.id, provider.id, NOW), usage, tier=None, rates_of=find_rates)
            assert ours.usd >= rounded(price.calc_price(theirs(usage))["total_price"])


def test_a_new_release_with_the_same_prices_adds_no_row():
    rows = Price.objects.count()
    assert not sync_bundled()
    Bundle.objects.update(version="older")
    assert sync_bundled()
    assert Price.objects.count() == rows


def test_an_upgrade_changes_prices_from_now_and_leaves_the_past_and_overrides_alone(clock):
    clock.set(NOW)
    override, old = add("gpt-4o-mini"), find_rates("gpt-4o")
    timelines = conversion.timelines()
    timelines["openai", "gpt-4o"][-1][1].input_per_mtok = Decimal(99)
    timelines["openai", "gpt-4o-mini"][-1][1].input_per_mtok = Decimal(99)
    timelines["openai", "o1-pro"] = []
    clock.advance(60)
    assert store_bundle(version="newer", timelines=timelines, url_patterns=conversion.url_patterns())
    assert Price.objects.filter(effective_from=clock.now()).count() == 2
    assert worst_case(find_rates("gpt-4o"), Ask(1_000_000, 0)) == 99
    assert find_rates("gpt-4o-mini").id == override.id
    assert find_rates("o1-pro") is None
    clock.set(NOW)
    assert find_rates("gpt-4o").id == old.id
    assert find_rates("o1-pro")


def test_a_start_with_nothing_new_does_not_import_genai_prices():
    check = (
        "import sys, django; django.setup(); import governance.pricing.services;"
        "from governance.pricing.bundled import sync_bundled; sys.exit(sync_bundled() or 'genai_prices' in sys.modules)"
    )
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "governance.settings"}
    assert subprocess.run([sys.executable, "-c", check], env=environment, check=False).returncode == 0
