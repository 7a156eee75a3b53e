import pytest

from governance.ledger.models import RefusalTotal
from tests.support.ledger import model_call


def test_a_limit_of_zero_refuses_whatever_costs_and_only_null_is_unlimited(admin):
    nothing, unlimited = admin.tenant("nothing", "0"), admin.tenant("unlimited", None)
    assert nothing.reserve(usd="0.000001").outcome == "tenant_daily_limit"
    assert nothing.reserve(usd="1e-30").outcome == "tenant_daily_limit"
    assert nothing.reserve(usd=0).outcome == 201
    assert unlimited.reserve(usd="1000000000").outcome == 201


@pytest.mark.parametrize("dime", ["0.10", 0.1])
def test_three_dimes_land_exactly_on_a_limit_of_thirty_cents(admin, dime):
    acme = admin.tenant(limit="0.30")
    assert [acme.reserve(usd=dime).outcome for _ in range(4)] == [201, 201, 201, "budget_held"]


def test_a_refusal_is_temporary_while_only_open_holds_are_in_the_way(admin):
    acme = admin.tenant(limit="1")
    first = acme.reserve(usd="0.70")
    held = acme.reserve(usd="0.50")
    assert (held.status, held["code"], held["held"], held.headers["Retry-After"]) == (429, "budget_held", "0.70", "1")
    acme.settle(first, usd="0.60")
    assert acme.reserve(usd="0.50").outcome == "tenant_daily_limit"
    assert acme.reserve(usd="0.40")["remaining"]["usd"] == "0.00"
    assert dict(RefusalTotal.objects.values_list("reason", "count")) == {"budget_held": 1, "tenant_daily_limit": 1}


def test_a_final_refusal_beats_a_temporary_one_and_the_ceiling_shows_no_totals(admin):
    acme, other = admin.tenant(limit="1"), admin.tenant("other")
    admin.ok("PATCH", "/global", {"daily_limit_usd": "7.77"})
    acme.reserve(usd="0.70")
    other.settle(other.reserve(usd="1"), usd="7.53")
    refused = acme.reserve(usd="0.50")
    assert (refused.status, refused["code"], refused["resets_at"]) == (
        402,
        "global_daily_limit",
        "2026-06-02T00:00:00Z",
    )
    assert not {"limit", "used", "held"} & refused.keys()
    assert "7." not in str(refused)


def test_todays_extra_counts_today_and_lapses_at_the_days_end(admin, clock):
    acme = admin.tenant(limit="1")
    assert admin.ok("PATCH", "/tenants/acme", {"extra_today_usd": "2"})["today"]["limit_usd"] == "3.00"
    acme.spend("3")
    clock.advance(86_400)
    assert admin.get("/tenants/acme")["extra_today_usd"] == "0.00"
    assert acme.reserve(usd="1.01").outcome == "tenant_daily_limit"


def test_a_hold_settles_after_its_tenant_is_killed_and_cut_and_both_edits_survive(admin):
    acme = admin.tenant(limit="10")
    hold = acme.reserve(usd="2")
    admin.switch("tenant/acme")
    admin.ok("PATCH", "/tenants/acme", {"daily_limit_usd": "1"})
    assert acme.settle(hold, usd="1.50")["cost_usd"] == "1.50"
    assert (admin.today(), admin.get("/tenants/acme")["daily_limit_usd"]) == (("1.50", "0.00"), "1.00")
    assert acme.reserve(usd="0.01").outcome == "kill_switch"


def test_a_rename_does_not_write_back_an_old_total(admin):
    acme = admin.tenant(limit="10")
    acme.spend("4")
    opened = admin.get("/tenants/acme")
    acme.spend("0.50")
    edited = {name: value for name, value in opened.items() if name != "today"} | {"name": "Acme Ltd"}
    assert admin.ok("PATCH", "/tenants/acme", edited)["today"]["spent_usd"] == "4.50"


def test_a_dry_run_answers_as_a_reserve_would_and_changes_nothing(admin):
    agent = admin.agent(limit="0.01", max_steps=5)
    granted = agent.reserve(**model_call(), dry_run=True)
    assert (granted.status, granted["id"], granted["amount_usd"]) == (201, None, "0.006")
    assert agent.reserve(usd="5", dry_run=True).outcome == "tenant_daily_limit"
    assert (agent.run["state"], agent.run["steps"], admin.days()) == ("running", 0, {})
    assert not RefusalTotal.objects.exists()


def test_an_unknown_tenant_is_created_only_when_the_ceiling_gives_it_a_limit(admin):
    assert admin.reserve(tenant="newcomer", usd="1").outcome == "unknown_tenant"
    admin.ok("PATCH", "/global", {"new_tenant_limit_usd": "2"})
    assert admin.reserve(tenant="newcomer", usd="1", dry_run=True).outcome == 201
    assert admin.reserve(tenant="newcomer", **model_call(model="nonesuch")).outcome == "unknown_model"
    assert admin.reserve(tenant="*", usd="1").outcome == "unknown_tenant"
    assert admin.get("/tenants")["results"] == []
    assert admin.reserve(tenant="newcomer", usd="1.50").outcome == 201
    assert admin.reserve(tenant="newcomer", usd="2.50").outcome == "tenant_daily_limit"
    assert admin.get("/audit?action=tenant.create")["results"][0]["after"]["daily_limit_usd"] == "2.00"
