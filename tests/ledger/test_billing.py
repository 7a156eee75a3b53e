"""Which cost, row and rates a settle is charged at."""

import pytest

from tests.support.ledger import model_call, supervise, usage

RATES = {"input_per_mtok": "2", "output_per_mtok": "8"}
READ_ONLY = usage(1000, 0)


@pytest.fixture
def acme(admin):
    return admin.tenant()


def add_provider(admin, slug, **values):
    admin.ok("POST", "/providers", {"slug": slug, "protocol": "openai", "base_url": "http://127.0.0.1:1/v1", **values})


def charged(client, body, **call):
    answer = client.settle(client.reserve(**model_call() | call), **body)
    return answer["cost_usd"], answer["estimated"]


@pytest.mark.parametrize(
    ("provider", "stated", "cost"),
    [
        ("openrouter", {"cost": 0.006}, "0.006"),
        ("router", {"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.006}}, "0.007"),
        ("xai", {"cost_in_usd_ticks": 60_000_000}, "0.006"),
        ("perplexity", {"cost": {"total_cost": 0.006}}, "0.006"),
        ("azure", {"cost": 0}, "0.002"),
        (None, {"cost": 0.006}, "0.002"),
    ],
)
def test_a_stated_cost_is_charged_only_at_a_provider_that_states_its_bill(admin, acme, provider, stated, cost):
    add_provider(admin, "router", kind="openrouter")
    assert charged(acme, {"usage": READ_ONLY["usage"] | stated}, provider=provider) == (cost, False)


@pytest.mark.parametrize("base_model", ["gpt-4o-mini-2024-07-18", "gpt-4"])
def test_the_price_of_a_deployment_is_not_displaced_by_that_of_its_base_model(admin, acme, base_model):
    add_provider(admin, "azure", models={"mapped": "gpt-4.1"})
    admin.ok("POST", "/prices", {"model": "my-deployment", "provider": "azure", **RATES})
    for model in ("my-deployment", "mapped"):
        assert charged(acme, READ_ONLY | {"model": base_model}, model=model, provider="azure") == ("0.002", False)


def test_an_override_of_a_listed_model_gives_way_to_the_model_that_answered(admin, acme):
    admin.ok("POST", "/prices", {"model": "gpt-4o", **RATES})
    assert charged(acme, READ_ONLY | {"model": "gpt-4"}, model="gpt-4o") == ("0.03", False)


@pytest.mark.parametrize("reply", [{"service_tier": "scale"}, {"model": "nonesuch"}])
def test_complete_usage_with_no_exact_price_takes_the_dearest_rates_and_not_the_hold(admin, acme, reply):
    admin.ok("POST", "/prices", {"model": "tiered", **RATES, "tier_multipliers": {"priority": "2"}})
    assert charged(acme, usage(20, 100) | reply, model="tiered", max_output_tokens=32_000) == ("0.00168", True)


def test_a_lone_total_is_exact_for_an_embedding(acme):
    lone = {"usage": {"total_tokens": 1000}}
    assert charged(acme, lone, max_output_tokens=0) == ("0.002", False)
    assert charged(acme, lone, model="text-embedding-3-small") == ("0.00002", False)


def test_a_model_is_one_row_of_the_report_however_its_holds_end(admin, acme, clock):
    settled, amount, unread, released, _expired = (
        acme.reserve(**model_call(model="gpt-4o-2024-08-06")) for _ in range(5)
    )
    acme.settle(settled, **usage())
    acme.settle(amount, usd="0.01")
    acme.settle(unread, usage=None)
    acme.release(released)
    admin.ok("POST", f"/reservations/{released['id']}/correct", {"usd": "0.01", "reason": "It was billed"})
    clock.advance(3600)
    supervise()
    assert [(row["model"], row["calls"]) for row in admin.get("/usage?group_by=model")["results"]] == [("gpt-4o", 5)]


def test_a_hold_allows_for_reasoning_that_the_cap_does_not_cover(acme):
    hold = acme.reserve(**model_call(20, 100, "grok-4.3"))
    reasoned = {"total_tokens": 5120, "completion_tokens_details": {"reasoning_tokens": 5000}}
    cost = acme.settle(hold, usage=usage(20, 100)["usage"] | reasoned)["cost_usd"]
    assert 0.0125 < float(cost) < float(hold["amount_usd"]) < 0.05
    assert float(acme.reserve(**model_call(20, 100, "grok-4-fast-non-reasoning"))["amount_usd"]) < 0.001


def test_a_name_that_is_served_as_a_dearer_model_is_held_as_that_model(acme, clock):
    clock.advance(200 * 86_400)
    hold = acme.reserve(**model_call(model="deepseek-chat"))
    assert acme.settle(hold, **usage(), model="deepseek-v4-flash")["cost_usd"] == hold["amount_usd"]


def test_a_callers_word_on_which_model_answered_raises_nobodys_hold(acme):
    first = acme.reserve(**model_call(model="model-cheap"))
    acme.settle(first, **usage(), model="model-o")
    assert acme.reserve(**model_call(model="model-cheap"))["amount_usd"] == first["amount_usd"]
