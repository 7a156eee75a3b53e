"""Lowering through the reservation API. `model-o` costs $2 in and $8 out for a million tokens."""

from decimal import Decimal
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.ledger.holds import offers
from governance.ledger.holds.fitting import Size, Sizes, fitted
from tests.support.ledger import model_call, usage

GREEDY = model_call(1000, 128_000) | {"min_output_tokens": 1024}


@pytest.mark.parametrize(
    ("limit", "cap"),
    [
        ("1.026", 128_000),  # It fits, so it is not touched.
        ("0.802", 50_000),  # Half of the 100,000 that fit.
        ("0.05", 4096),  # Half would be under the feature's default.
        ("0.018", 2000),  # All that fits.
        ("0.010192", 1024),
    ],
)
def test_the_cap_is_lowered_by_how_much_fits(admin, limit, cap):
    grant = admin.tenant(limit=limit).reserve(**GREEDY)
    assert grant["max_output_tokens"] == cap
    assert Decimal(grant["amount_usd"]) == Decimal(2000 + 8 * cap) / 10**6


def test_lowering_does_not_search_through_every_size(admin):
    acme = admin.tenant(limit="0.802")
    acme.reserve(**GREEDY, dry_run=True)
    with patch.object(offers, "weigh", wraps=offers.weigh) as weigh:
        assert acme.reserve(**GREEDY)["max_output_tokens"] == 50_000
    assert 3 <= weigh.call_count <= 8


def test_a_refusal_names_the_smallest_form_of_the_call(admin):
    refused = admin.tenant(limit="0.01").reserve(**GREEDY)
    assert (refused.outcome, refused["requested"]) == ("tenant_daily_limit", "0.010192")


def test_a_caller_that_names_no_minimum_is_not_lowered(admin):
    assert admin.tenant(limit="0.50").reserve(**model_call(1000, 128_000)).outcome == "tenant_daily_limit"


def test_a_small_cap_is_never_raised_to_the_minimum(admin):
    acme = admin.tenant(limit="0.0028")
    assert acme.reserve(**GREEDY | {"max_output_tokens": 101}).outcome == "tenant_daily_limit"
    assert acme.reserve(**GREEDY | {"max_output_tokens": 100})["max_output_tokens"] == 100


def test_parallel_calls_shrink_around_open_holds_and_then_wait(admin):
    acme = admin.tenant(limit="0.20")
    answers = [acme.reserve(**GREEDY) for _ in range(5)]
    assert [answer.get("max_output_tokens") for answer in answers] == [12_375, 6062, 4096, 1467, None]
    assert answers[-1].outcome == "budget_held"


def test_a_run_s_token_cap_lowers_too_and_the_trace_says_so(admin):
    agent = admin.agent(max_tokens=21_000)
    grant = agent.reserve(**GREEDY)
    assert (grant["max_output_tokens"], grant["last_step"]) == (10_000, False)
    (held,) = (entry for entry in admin.get(f"{agent.path}/events")["results"] if entry["kind"] == "hold")
    assert held["lowered"] == {"max_output_tokens": {"from": 128_000, "to": 10_000}}


@pytest.mark.parametrize(("max_usd", "model", "cap"), [("0.05", "model-o", 4096), ("0.03", "model-cheap", 18_625)])
def test_a_downgrade_comes_before_going_under_the_default_cap(admin, max_usd, model, cap):
    grant = admin.agent(max_usd=max_usd, on_limit="downgrade", fallback_model="model-cheap").reserve(**GREEDY)
    assert (grant["model"], grant["max_output_tokens"]) == (model, cap)


def test_a_retry_gets_the_cap_that_was_granted(admin):
    acme = admin.tenant(limit="0.802")
    first, again = (acme.post("/reservations", GREEDY | {"tenant": "acme"}, Idempotency_Key="k") for _ in range(2))
    assert (again["id"], again["max_output_tokens"]) == (first["id"], 50_000)


def test_a_greedy_client_spends_nearly_all_of_its_limit_and_no_more(admin):
    acme = admin.tenant(limit="2")
    while (grant := acme.reserve(**GREEDY)).status == 201:
        acme.ok("POST", f"/reservations/{grant['id']}/settle", usage(1000, min(grant["max_output_tokens"], 20_000)))
    assert Decimal("1.98") < Decimal(admin.today()[0]) <= 2


def test_what_has_no_bound_passes_only_with_the_feature_s_allowance(admin):
    agent, call = admin.agent(), model_call() | {"unbounded": "code_interpreter"}
    refused = agent.reserve(**call)
    assert refused.outcome == "invalid"
    assert "unbounded_call_usd" in refused["detail"]
    admin.ok("PATCH", "/features/agent", {"unbounded_call_usd": "0.25"})
    assert agent.reserve(**call)["amount_usd"] == "0.256"


@given(
    room=st.integers(0, 10**6),
    cap=st.integers(1024, 128_000),
    uses=st.integers(1, 20),
    likely_cap=st.integers(0, 130_000),
)
def test_tools_are_used_less_only_when_the_lowest_cap_is_not_enough(room, cap, uses, likely_cap):
    def fits(size):
        return size.uses * (15_000 + size.cap) <= room

    sizes = Sizes(Size(cap, uses), Size(min(cap, 4096), uses), Size(1024, 1))
    size = fitted(sizes, fits)
    assert fits(size) or size == sizes.smallest
    assert size.uses == uses or not fits(Size(1024, size.uses + 1))
    assert size.cap >= sizes.usual.cap or not fits(Size(size.cap + 1, size.uses))
    assert fitted(sizes, fits, likely_cap) == size
