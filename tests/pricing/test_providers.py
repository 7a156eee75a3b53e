from datetime import timedelta
from decimal import Decimal as D

import pytest

from governance.pricing import providers
from governance.pricing.catalog import Catalog
from governance.pricing.cost import Ask, worst_case
from governance.pricing.selectors import find_rates, load
from tenants import clock
from tenants.errors import Problem
from tenants.models import AuditEntry
from tests.pricing.rows import add

pytestmark = pytest.mark.django_db

ASK = Ask(1000, 1000, searches=2, tier="priority")


def create(slug="mine", **values):
    values = {"protocol": "openai", "base_url": "http://127.0.0.1:1/v1", **values}
    return providers.create_provider(actor="tester", slug=slug, values=values)


def update(**values):
    return providers.update_provider(actor="tester", slug="mine", values=values)


def loaded(provider, model=None):
    catalog = Catalog()
    while keys := catalog.missing(model=model, provider=provider):
        load(catalog, keys)
    return catalog


@pytest.mark.parametrize(
    ("slug", "values", "kind"),
    [
        ("mistral", {"base_url": "https://openrouter.ai/api/v1"}, "openrouter"),
        ("mistral", {}, "mistral"),
        ("xai", {}, "x-ai"),
        ("mine", {}, "mine"),
        ("mine", {"base_url": "https://acme.openai.azure.com"}, "azure"),
        ("mine", {"base_url": "http://localhost:11434/v1"}, "ollama"),
        ("mine", {"base_url": "https://bedrock-mantle.us-east-1.api.aws/v1"}, "aws"),
        ("mine", {"protocol": "bedrock"}, "aws"),
        ("gemini", {}, "google"),
        ("mine", {"base_url": "https://api.openai.com/v1", "kind": "Mistral"}, "mistral"),
    ],
)
def test_the_kind_is_the_one_chosen_or_else_the_addresss_or_else_the_slugs(slug, values, kind):
    assert create(slug, **values).kind == loaded(slug).provider(slug).kind == kind


def test_a_kind_that_was_not_chosen_follows_the_address():
    create()
    moved = update(base_url="http://localhost:11434/v1")
    assert (moved.kind, moved.free) == ("ollama", True)


def test_a_discount_is_taken_off_bundled_rates_and_fees_but_not_an_operators():
    create(kind="openai", discount_percent="12.5")
    listed = worst_case(find_rates("gpt-5", "openai"), ASK)
    assert worst_case(find_rates("gpt-5", "mine"), ASK) == listed * D("0.875")
    add(model="own")
    assert find_rates("own", "mine") == find_rates("own")


def test_a_discount_never_rewrites_the_past():
    moments = [clock.now() - timedelta(seconds=1)]
    create(kind="openai", discount_percent=10)
    for percent in (20, None):
        moments.append(clock.now())
        update(discount_percent=percent)
    catalog = loaded("mine", "gpt-5")
    found = [catalog.rates("gpt-5", "mine", at).discount_percent for at in (*moments, clock.now())]
    assert found == [0, 10, 20, 0]


def test_a_name_is_priced_as_the_model_that_it_is_mapped_to():
    create(models={"My-Deployment": "GPT-4o", "gpt-4": "gpt-4o-mini"})
    assert [find_rates(name, "mine").model for name in ("my-DEPLOYMENT", "gpt-4")] == ["gpt-4o", "gpt-4o-mini"]
    assert find_rates("my-deployment") is None


def test_at_a_free_provider_only_a_model_with_a_price_of_its_own_costs_anything():
    create(kind="vllm")
    add(model="own")
    names = ("qwen3:8b", "meta-llama/Llama-3.3-70B-Instruct", "own", "gpt-4o")
    assert [worst_case(find_rates(name, "mine"), Ask(10, 10)) > 0 for name in names] == [False, False, True, True]
    update(free=False)
    assert find_rates("qwen3:8b", "mine") is None


def test_headers_are_sealed_unlogged_and_not_sent_to_another_host():
    assert "secret" not in create(headers={"X-Team": "secret"}, api_key="secret").sealed_headers
    assert update(discount_percent=1).has_headers
    with pytest.raises(Problem, match="headers again"):
        update(base_url="http://127.0.0.1:2", api_key="secret")
    moved = update(base_url="http://127.0.0.1:2", api_key=None, headers={})
    assert (moved.has_key, moved.has_headers) == (False, False)
    assert "secret" not in str(list(AuditEntry.objects.values()))
