"""Which calls a budget for one model, and a list of allowed models, mean."""

import pytest

from tests.support.ledger import model_call, supervise, usage


@pytest.mark.parametrize(
    ("name", "model", "provider", "same"),
    [
        ("claude-sonnet-4-5", "anthropic/claude-sonnet-4.5:nitro", "openrouter", True),
        ("anthropic/claude-sonnet-4.5", "anthropic/claude-sonnet-4.5", "openrouter", True),
        ("claude-sonnet-4-0", "anthropic/claude-sonnet-4", "openrouter", True),
        ("claude-sonnet-4-5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", True),
        ("mistral-large-latest", "mistralai/mistral-large", "openrouter", True),
        ("claude-sonnet-4-0", "claude-4-sonnet", "google", True),
        ("gemini-2.0-flash", "google/gemini-2.0-flash-001", "openrouter", True),
        ("grok-4", "x-ai/grok-4", "openrouter", True),
        ("grok-4", "grok-4-0709", "x-ai", True),
        ("gpt-4o", "openai/gpt-4o:batch", "openrouter", True),
        ("claude-sonnet-4-0", "global.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", False),
        ("gpt-4.1", "openai/gpt-4.1-mini", "openrouter", False),
    ],
)
def test_a_model_is_the_same_at_every_provider(admin, name, model, provider, same):
    call = model_call(model=model) | {"provider": provider}
    listed, limited = admin.tenant("listed", allowed_models=[name]), admin.tenant()
    assert listed.reserve(**call).outcome == (201 if same else "model_not_allowed")
    charged = limited.settle(limited.reserve(**call), **usage())["cost_usd"]
    admin.budget("month", charged, tenant="acme", model=name)
    assert limited.reserve(**call).outcome == ("budget_exceeded" if same else 201)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("openrouter/openai/gpt-4o", "gpt-4o"),
        ("grok-4-0709", "grok-4"),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-05-13"),
    ],
)
def test_a_budget_takes_the_makers_name_for_its_model(admin, typed, stored):
    assert admin.budget("month", "1", model=typed)["model"] == stored


def with_other(**other):
    """A call to the cheap model that may also be charged for model-o."""
    passes = {"other_models": [{"model": "model-o", "max_output_tokens": 500, **other}]}
    return model_call(model="model-cheap") | {"passes": passes}


def stands(admin):
    return [(each["spent_usd"], each["held_usd"]) for each in admin.standing()]


@pytest.mark.parametrize("other", [{"consulted": 1}, {}], ids=["advisor", "fallback"])
def test_an_advisor_or_a_fallback_must_be_allowed_and_fit_its_models_budget(admin, other):
    listed, limited = admin.tenant("listed", allowed_models=["model-cheap"]), admin.tenant()
    budget = admin.budget("month", "0.001", tenant="acme", model="model-o")
    assert listed.reserve(**with_other(**other)).outcome == "model_not_allowed"
    assert limited.reserve(**with_other(**other))["budget"]["id"] == budget["id"]


ADVICE = {"type": "advisor_message", "model": "model-o", "input_tokens": 1000, "output_tokens": 500}


@pytest.mark.parametrize("expired", [False, True])
@pytest.mark.parametrize(
    ("reply", "cost", "of_other"),
    [
        (usage() | {"model": "model-cheap"}, "0.0006", "0.00"),
        (usage() | {"model": "model-o-2026-05-01"}, "0.006", "0.006"),
        ({"usage": {"input_tokens": 1000, "output_tokens": 500, "iterations": [ADVICE]}}, "0.0066", "0.0066"),
        ({"usd": "0.001"}, "0.001", "0.001"),
    ],
)
def test_a_charge_counts_for_another_model_unless_that_went_unused(admin, clock, expired, reply, cost, of_other):
    acme = admin.tenant()
    for model in ("model-cheap", "model-o"):
        admin.budget("month", "1", tenant="acme", model=model)
    hold = acme.reserve(**with_other(), ttl_s=1)
    assert stands(admin) == [("0.00", hold["amount_usd"])] * 2
    if expired:
        clock.advance(2)
        supervise()
        assert stands(admin) == [(hold["amount_usd"], "0.00")] * 2
    acme.settle(hold, **reply)
    admin.budget("week", "1", tenant="acme", model="model-o")
    assert stands(admin) == [(cost, "0.00"), (of_other, "0.00"), (of_other, "0.00")]


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_a_feature_that_downgrades_does_so_when_its_models_budget_is_short(admin, mode):
    agent = admin.agent(on_limit="downgrade", fallback_model="model-cheap")
    admin.budget("month", "0.001", tenant="acme", model="model-o", mode=mode)
    assert agent.reserve(**model_call())["model"] == ("model-cheap" if mode == "enforce" else "model-o")
    assert admin.standing()[0]["would_refuse"] == 0


def test_an_observing_budget_does_not_count_a_call_that_it_would_only_have_shrunk(admin):
    acme = admin.tenant()
    admin.budget("month", "0.50", tenant="acme", mode="observe")
    for expected in (0, 1):  # The first holds over $1, since nothing shrank it.
        grant = acme.reserve(**model_call(10, 128_000), min_output_tokens=1024)
        assert (grant["max_output_tokens"], admin.standing()[0]["would_refuse"]) == (128_000, expected)
