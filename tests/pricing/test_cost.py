from decimal import Decimal as D

import pytest

from governance.pricing.cost import Ask, worst_case
from governance.pricing.selectors import find_rates
from tests.pricing.rows import LONG, A, O, cost, rates

pytestmark = pytest.mark.django_db

CHAT = {"prompt_tokens": 1000, "completion_tokens": 500}
MESSAGE = {"input_tokens": 1000, "output_tokens": 200}
TIERS = {"tier_multipliers": {"priority": "2", "flex": "0.5"}}
WRITES = {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000}
LARGE = {"input_tokens": 10_000, "output_tokens": 1000, "cache_creation_input_tokens": 10_000}


@pytest.mark.parametrize(
    ("row", "usage", "usd"),
    [
        (O, CHAT | {"prompt_tokens": 10_000, "prompt_tokens_details": {"cached_tokens": 8000}}, "0.012"),
        (O, CHAT | {"completion_tokens": 900, "completion_tokens_details": {"reasoning_tokens": 800}}, "0.0092"),
        (A, MESSAGE | {"input_tokens": 100, "cache_read_input_tokens": 10_000, "cache_creation": WRITES}, "0.02205"),
        (A | LONG, LARGE | {"cache_read_input_tokens": 190_000}, "0.2715"),
        (A | LONG, LARGE | {"cache_read_input_tokens": 180_000}, "0.1365"),
        (A | {"usd_per_search": "0.01"}, MESSAGE | {"server_tool_use": {"web_search_requests": 3}}, "0.036"),
        (O | {"usd_per_search": "0.01"}, MESSAGE | {"tool_usage": {"web_search": {"num_requests": 2}}}, "0.0236"),
        (O, MESSAGE | {"cache_creation": WRITES}, "0.0096"),
        (A, MESSAGE | {"inference_geo": "us"}, "0.0066"),
        (A, MESSAGE | {"inference_geo": "not_available", "service_tier": "standard", "speed": "standard"}, "0.006"),
        (A | {"tier_multipliers": {"fast": 6}}, MESSAGE | {"speed": "fast"}, "0.036"),
        ({"input_per_mtok": 0, "output_per_mtok": 0}, CHAT, "0"),
        ({"input_per_mtok": 2_000_000, "output_per_mtok": 0}, CHAT, "2000"),
        ({"input_per_mtok": "0.000000000001", "output_per_mtok": 0}, CHAT, "0.000000000001"),
    ],
)
def test_a_usage_object_costs_exactly(row, usage, usd):
    assert cost(rates(row), usage) == (D(usd), True)


def test_the_tier_served_is_billed_not_the_one_requested():
    row = rates(O | TIERS)
    assert worst_case(row, Ask(1000, 500, tier="priority")) == D("0.012")
    assert cost(row, CHAT, "default") == (D("0.006"), True)
    assert cost(row, CHAT, "flex") == (D("0.003"), True)
    assert cost(row, CHAT | {"service_tier": "priority"}, "flex") == (D("0.012"), True)


def test_a_cheaper_tier_is_held_at_standard_and_an_unknown_one_at_the_dearest():
    row = rates(O | TIERS)
    held = [worst_case(row, Ask(1000, 500, tier=tier)) for tier in ("flex", "batch", "auto", "warp")]
    assert held == [D("0.006"), D("0.012"), D("0.006"), D("0.012")]
    assert cost(row, CHAT, "warp") == cost(row, CHAT, "batch") == (D("0.012"), False)


@pytest.mark.parametrize(("turns", "usd"), [(8, "0.175"), (50, "5.03125")])
def test_a_growing_context_costs_quadratically(turns, usd):
    row = rates({"input_per_mtok": "1.25", "output_per_mtok": "10"})
    calls = [CHAT | {"prompt_tokens": 3000 * turn} for turn in range(1, turns + 1)]
    assert sum(cost(row, usage).usd for usage in calls) == D(usd)


def test_input_is_held_at_the_dearest_rate_that_the_call_allows():
    row = rates(A | LONG)
    held = [worst_case(row, Ask(10_000, 1000, cache_write)) for cache_write in ("none", "5m", "1h", "any")]
    assert held == [D("0.045"), D("0.0525"), D("0.075"), D("0.075")]
    assert worst_case(row, Ask(200_000, 0, "none")) == D("0.6")
    assert worst_case(row, Ask(200_001, 0, "none")) == D("1.200006")
    assert worst_case(row, Ask(10_000, 1000, "none", geo="us")) == D("0.0495")


def test_searches_with_no_fee_are_held_and_charged_at_an_estimate():
    row = rates(A, usd_per_file_search="0.0025")
    assert worst_case(row, Ask(0, 0, file_searches=4)) == D("0.01")
    assert worst_case(row, Ask(0, 0, searches=2)) == D("0.07")
    assert cost(row, MESSAGE | {"server_tool_use": {"web_search_requests": 1}}) == (D("0.041"), False)


def test_compaction_and_advisors_are_billed_on_top_at_their_own_models_rates():
    row = rates(A)
    turns = [MESSAGE | {"type": kind} for kind in ("message", "compaction")]
    usage = MESSAGE | {"iterations": [*turns, MESSAGE | {"type": "advisor_message", "model": "advisor"}]}
    assert cost(row, usage) == (D("0.018"), False)
    rates(O, "advisor")
    assert cost(row, usage) == (D("0.0156"), True)


def test_after_a_fallback_each_attempt_is_billed_once_on_the_model_that_made_it():
    asked, answering = rates(A), rates(O, "second")
    declined = {"type": "message", "model": "test-model", "input_tokens": 1000, "output_tokens": 0}
    usage = MESSAGE | {"iterations": [declined, MESSAGE | {"type": "fallback_message", "model": "second"}]}
    assert cost(asked, usage) == cost(answering, usage) == (D("0.0066"), True)


def test_generated_images_are_estimated_high():
    usd, exact = cost(rates(O), MESSAGE | {"tool_usage": {"image_gen": {"input_tokens": 0, "output_tokens": 1000}}})
    assert (usd, exact) == (D("0.0436"), False)


def test_twelve_hour_writes_cost_twice_the_input():
    row = find_rates("gpt-6.3-astra")
    details = {"cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_12h_tokens": 1000}}
    written = cost(row, {"input_tokens": 1000, "output_tokens": 0, "input_tokens_details": details})
    assert written.usd == 2 * cost(row, {"input_tokens": 1000, "output_tokens": 0}).usd


def test_the_largest_counts_and_rates_still_give_an_amount():
    most = dict.fromkeys(A, 10**7) | {"tier_multipliers": {"priority": 100}, "usd_per_search": 1000}
    usage = dict.fromkeys(("input_tokens", "output_tokens", "cache_read_input_tokens"), 10**10)
    assert cost(rates(most), usage, "priority").usd == 3 * 10**13
