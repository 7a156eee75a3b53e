from datetime import timedelta

import pytest
from django.db import connection

from governance.pricing import providers, services
from governance.pricing.catalog import MAX_ENTRIES, STAMP_SQL, Catalog
from governance.pricing.names import candidates
from governance.pricing.selectors import find_rates, load
from tests.pricing.rows import add

pytestmark = pytest.mark.django_db


def found(model, provider=None):
    rates = find_rates(model, provider)
    return rates and f"{rates.provider}/{rates.model}"


def add_provider(slug, base_url):
    providers.create_provider(actor="tester", values={"slug": slug, "protocol": "openai", "base_url": base_url})


def stamp():
    with connection.cursor() as cursor:
        cursor.execute(STAMP_SQL)
        return cursor.fetchone()[0]


def test_only_a_prefix_and_a_whole_date_are_dropped():
    assert candidates("OpenAI/X-2024-08-06") == ("openai/x-2024-08-06", "openai/x", "x-2024-08-06", "x")
    assert candidates("x@20250929") == ("x@20250929", "x")
    for name in ("x-mini", "x-0613", "x-20241399", "x-2024-0806", "ft:x:acme"):
        assert candidates(name) == (name,)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("gpt-4o-2024-05-13", "openai/gpt-4o-2024-05-13"),
        ("gpt-4o-20240513", "openai/gpt-4o-2024-05-13"),
        ("GPT-4o-2024-08-06", "openai/gpt-4o"),
        ("openai/gpt-4o", "openai/gpt-4o"),
        ("openrouter/openai/gpt-4o", "openrouter/openai/gpt-4o"),
        ("models/gemini-2.5-pro", "google/gemini-2.5-pro"),
        ("text-embedding-3-small", "openai/text-embedding-3-small"),
        ("claude-3-5-haiku-latest", "anthropic/claude-3-5-haiku-latest"),
        ("claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-4-5"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws/regional.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        ("bedrock/us.amazon.nova-pro-v1:0", "aws/amazon.nova-pro-v1:0"),
        ("ft:gpt-4o-mini-2024-07-18:org::id", "openai/ft:gpt-4o-mini"),
        ("ft:gpt-4o-2024-08-06:org:suffix:id", "openai/ft:gpt-4o"),
        ("ft:gpt-3.5-turbo-0125:org::id", "openai/ft:gpt-3.5-turbo-"),
        ("ft:gpt-4-0613:org::id", "openai/gpt-4"),
        ("gpt-4o-mini-2024-07-18.ft-0a1b2c", "openai/gpt-4o-mini-2024-07-18.ft-"),
        ("magistral-small-latest", "mistral/magistral-small"),
        ("magistral-medium-2509", "mistral/magistral-medium"),
        ("computer-use-preview-2025-03-11", "openai/computer-use"),
        ("google/gemini-2.0-flash-001", "google/gemini-2.0-flash"),
        ("models/gemini-2.5-pro-preview-03-25", "google/gemini-2.5-pro"),
        ("gemini-2.5-flash-lite-preview-09-2025", "google/gemini-2.5-flash-lite"),
        ("vertex/claude-3-5-sonnet-v2@20241022", "google/claude-3-5-sonnet"),
        ("eu.anthropic.claude-3-haiku-20240307-v1:0:200k", "aws/regional.anthropic.claude-3-haiku-20240307-v1:0"),
        ("bedrock/openai.gpt-oss-120b", "aws/openai.gpt-oss-120b-1:0"),
        ("openrouter/openai/gpt-4o:nitro", "openrouter/openai/gpt-4o"),
        *((name, None) for name in ("gpt-4o-001", "ft:gpt-4o-madeup:org::id", "gemini-2.5-pro-madeup-latest")),
        *((name, None) for name in ("claude-haiku-4-5-madeup", "whisper-1", "", "/", "a\0", "\ud800", "x" * 9999)),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_name_finds_its_bundled_row_or_none(name, row):
    assert found(name) == row


def test_an_override_covers_a_models_aliases_but_not_a_snapshot_with_its_own_row():
    add("gpt-4o")
    assert {found(name) for name in ("gpt-4o", "gpt-4o-2024-08-06", "openai/gpt-4o")} == {"/gpt-4o"}
    assert found("gpt-4o", "azure") == "/gpt-4o"
    assert found("gpt-4o-2024-05-13") == found("gpt-4o-2024-05-13", "other") == "openai/gpt-4o-2024-05-13"


def test_a_dearer_snapshot_keeps_its_price_at_a_provider_that_lists_only_the_plain_name():
    add("gpt-4o", provider="proxy")
    assert found("gpt-4o-2024-05-13", "proxy") == found("proxy/gpt-4o-2024-05-13") == "openai/gpt-4o-2024-05-13"
    assert found("gpt-4o-2024-08-06", "proxy") == "proxy/gpt-4o"
    add("gpt-4o-2024-05-13", provider="proxy")
    assert found("gpt-4o-2024-05-13", "proxy") == "proxy/gpt-4o-2024-05-13"


def test_a_row_for_one_provider_beats_one_for_any_and_leaves_the_maker_alone():
    add("gpt-4o", provider="cheap", input_per_mtok="0.1")
    assert (found("gpt-4o"), found("gpt-4o", "cheap")) == ("openai/gpt-4o", "cheap/gpt-4o")
    add("gpt-4o")
    assert (found("gpt-4o"), found("gpt-4o", "cheap")) == ("/gpt-4o", "cheap/gpt-4o")


def test_with_no_maker_the_dearest_row_is_used():
    for provider, rate in (("low", 1), ("high", 9), ("middle", 5)):
        add(provider=provider, input_per_mtok=rate)
    assert (found("test-model"), found("low/test-model")) == ("high/test-model", "low/test-model")


def test_a_gateway_provider_is_priced_by_its_address_or_else_its_slug():
    add_provider("router", "https://openrouter.ai/api/v1")
    add_provider("openrouter", "http://127.0.0.1:1/v1")
    add_provider("local", "http://127.0.0.1:1/v1")
    assert found("openai/gpt-4o", "router") == found("openai/gpt-4o", "openrouter") == "openrouter/openai/gpt-4o"
    assert found("gpt-4o", "local") == "openai/gpt-4o"


def test_one_catalog_prices_each_moment_by_the_row_then_in_force(clock):
    start = clock.now()
    clock.set(start)
    first, second = add(), add(effective_from=start + timedelta(days=1))
    catalog = Catalog()
    load(catalog, catalog.missing(model="test-model"))
    moments = [start + timedelta(seconds=offset) for offset in (0, 86_400, -1, 86_399)]
    rows = [catalog.rates("test-model", None, at) for at in moments]
    assert [row and row.id for row in rows] == [first.id, second.id, None, first.id]


def test_the_catalog_remembers_absences_until_any_row_changes():
    catalog, wanted = Catalog(), {"model": "test-model", "tool": "search", "provider": "local"}
    for change in (
        add,
        lambda: services.set_tool_price(actor="tester", tool="search", usd_per_call=1),
        lambda: add_provider("local", "http://127.0.0.1:1"),
    ):
        catalog.refresh(stamp())
        load(catalog, catalog.missing(**wanted))
        catalog.refresh(stamp())
        assert catalog.missing(**wanted) == []
        change()
        catalog.refresh(stamp())
        assert {"m:test-model", "t:search", "p:local"} <= set(catalog.missing(**wanted))
    load(catalog, catalog.missing(**wanted))
    assert (catalog.tool_usd("search"), catalog.provider("local").protocol) == (1, "openai")


def test_the_catalog_is_bounded_only_between_transactions():
    catalog = Catalog()
    catalog.refresh("same")
    load(catalog, [f"t:{number}" for number in range(MAX_ENTRIES + 1)])
    assert catalog.missing(tool="0") == []
    catalog.refresh("same")
    assert catalog.missing(tool="0") == ["t:0"]
