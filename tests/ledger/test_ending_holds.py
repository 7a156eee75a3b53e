import pytest

from governance.ledger.models import Alert, Correction, UnpricedModel
from tests.support.ledger import model_call, supervise, usage


@pytest.fixture
def acme(admin):
    return admin.tenant(limit="10")


def charge(answer):
    return answer["state"], answer["cost_usd"], answer["estimated"]


def test_a_settle_is_charged_in_full_even_above_the_hold_and_the_limit(admin, acme):
    assert charge(acme.settle(acme.reserve(usd="1"), usd="12")) == ("settled", "12.00", False)
    assert admin.today() == ("12.00", "0.00")


def test_a_repeated_settle_changes_nothing_and_other_numbers_conflict(admin, acme):
    hold = acme.reserve(**model_call())
    assert acme.settle(hold, **usage()) == acme.settle(hold, **usage())
    assert acme.settle(hold, **usage(1000, 499)).outcome == acme.release(hold).outcome == "conflict"
    assert admin.today() == ("0.006", "0.00")


def test_a_release_charges_nothing_but_a_settle_after_it_is_not_lost(admin, acme):
    hold = acme.reserve(usd="1")
    assert charge(acme.release(hold)) == charge(acme.release(hold)) == ("released", "0.00", False)
    assert admin.today() == ("0.00", "0.00")
    assert charge(acme.settle(hold, usd="0.30")) == ("settled", "0.30", False)


def test_an_expired_hold_is_charged_as_an_estimate_until_a_settle_or_release_corrects_it(admin, acme, clock):
    settled, released = acme.reserve(usd="0.60"), acme.reserve(usd="0.05", ttl_s=200)
    assert settled["expires_at"] == "2026-06-01T12:02:30Z"
    clock.advance(149)
    supervise()
    assert admin.today() == ("0.00", "0.65")
    clock.advance(51)
    supervise()
    assert admin.today() == ("0.65", "0.00")
    assert admin.get("/usage")["results"][0]["estimated_usd"] == "0.65"
    assert charge(acme.settle(settled, usd="0.10")) == ("settled", "0.10", False)
    acme.release(released)
    assert admin.today() == ("0.10", "0.00")
    assert admin.get("/usage")["results"][0].items() >= {"calls": 1, "estimated_usd": "0.00"}.items()
    assert Correction.objects.count() == 2


def test_a_price_typed_a_million_times_too_high_can_be_corrected_with_a_reason(admin, acme):
    hold = acme.reserve(**model_call())
    admin.ok("POST", "/prices", {"model": "typo", "input_per_mtok": "2000000", "output_per_mtok": "8"})
    assert acme.settle(hold, **usage(), model="typo")["cost_usd"] == "2000.004"
    path = f"/reservations/{hold['id']}/correct"
    assert admin.post(path, {"usd": "0.006", "reason": " "}).outcome == "invalid"
    assert charge(admin.post(path, {"usd": "0.006", "reason": "Typo"})) == ("settled", "0.006", False)
    assert acme.settle(hold, **usage(), model="typo")["cost_usd"] == "0.006"
    entry = admin.get("/audit?action=charge.correct")["results"][0]
    assert (entry["reason"], entry["before"]["cost_usd"], entry["after"]["cost_usd"]) == ("Typo", "2000.004", "0.006")
    assert admin.today() == ("0.006", "0.00")


def test_a_charge_uses_and_records_the_price_in_force_at_its_grant(admin, acme, clock):
    hold = acme.reserve(**model_call())
    old = admin.get("/prices?model=model-o")["results"][0]
    clock.advance(1)
    admin.ok("PATCH", f"/prices/{old['id']}", {"output_per_mtok": "80"})
    assert acme.settle(hold, **usage())["cost_usd"] == "0.006"
    assert admin.get(f"/reservations/{hold['id']}")["price"] == old["id"]
    assert acme.reserve(**model_call())["amount_usd"] == "0.042"


def test_the_model_that_the_reply_names_is_the_one_billed(admin, acme):
    assert acme.settle(acme.reserve(**model_call()), **usage(), model="model-cheap")["cost_usd"] == "0.0006"
    assert acme.settle(acme.reserve(**model_call()), **usage(), model="model-o-2026-05-01")["cost_usd"] == "0.006"
    assert [row["model"] for row in admin.get("/usage?group_by=model")["results"]] == ["model-o", "model-cheap"]


@pytest.mark.parametrize(
    ("body", "cost"),
    [
        ({"usage": None}, "0.006"),
        ({"usage": {"characters": 12}}, "0.006"),
        ({"usage": {"total_tokens": 12}}, "0.006"),
        (usage(10, 10) | {"model": "nonesuch"}, "0.0001"),
        (usage(2000, 1000) | {"model": "nonesuch"}, "0.012"),
        (usage(10, 10) | {"service_tier": "platinum"}, "0.0001"),
        (usage(10, 10) | {"model": "odd\0\ud800" * 500}, "0.0001"),
    ],
)
def test_a_settle_that_cannot_be_priced_exactly_charges_its_tokens_or_else_the_hold(acme, body, cost):
    assert charge(acme.settle(acme.reserve(**model_call()), **body)) == ("settled", cost, True)


def test_a_settle_is_not_lost_to_odd_text(acme):
    odd = {"note\0": "\ud800\0", "nested": [float("nan")], "prompt_tokens": 1000, "completion_tokens": 500}
    answer = acme.settle(acme.reserve(**model_call()), usage=odd, result_digest="\0\udfff")
    assert charge(answer) == ("settled", "0.006", False)


def test_a_model_with_no_price_is_refused_by_name_and_reported_once(acme):
    for _ in range(2):
        refused = acme.reserve(**model_call(model="claude-haiku-4-5-madeup"))
        assert (refused.outcome, "claude-haiku-4-5-madeup" in refused["detail"]) == ("unknown_model", True)
    assert acme.reserve(**model_call(model="")).outcome == "unknown_model"
    assert (UnpricedModel.objects.get().count, Alert.objects.get().kind) == (2, "unpriced_model")


def test_a_tool_costs_its_listed_price_or_more_and_is_free_with_none(admin, acme):
    admin.ok("POST", "/tool-prices", {"tool": "search", "usd_per_call": "0.01"})
    amounts = [acme.reserve(tool="search", **usd)["amount_usd"] for usd in ({}, {"usd": "0"}, {"usd": "0.05"})]
    assert amounts == ["0.01", "0.01", "0.05"]
    assert charge(acme.settle(acme.reserve(tool="search"))) == ("settled", "0.01", False)
    assert acme.reserve(tool="clock")["amount_usd"] == "0.00"


def test_no_late_settle_undoes_a_correction(admin, acme):
    hold = acme.reserve(usd="0.40")
    acme.release(hold)
    admin.ok("POST", f"/reservations/{hold['id']}/correct", {"usd": "0.40", "reason": "It was billed"})
    assert (acme.settle(hold, usd="0").outcome, admin.today()) == ("conflict", ("0.40", "0.00"))


@pytest.mark.parametrize(
    ("asked", "served", "cost"),
    [("priority", "default", "0.006"), ("priority", None, "0.012"), ("flex", None, "0.006"), ("batch", None, "0.012")],
)
def test_the_tier_that_was_served_is_billed_and_else_the_dearer_one_that_was_asked_for(
    admin, acme, asked, served, cost
):
    tiers = {"input_per_mtok": "2", "output_per_mtok": "8", "tier_multipliers": {"priority": "2", "flex": "0.5"}}
    admin.ok("POST", "/prices", {"model": "tiered", **tiers})
    hold = acme.reserve(**model_call(model="Tiered"), service_tier=asked)
    assert acme.settle(hold, **usage(), service_tier=served)["cost_usd"] == cost
    assert admin.get("/usage?group_by=model")["results"][0]["model"] == "tiered"
