"""What one tenant's credentials send cannot use up what all tenants share."""

import pytest

from governance.ledger.holds import allowances
from governance.ledger.models import Alert, Hold, RunEvent, UnpricedModel, UsageTotal
from tests.support.ledger import model_call, supervise, usage


@pytest.fixture
def other(admin):
    """A tenant that only the ceiling of $1,000 limits."""
    admin.ok("PATCH", "/global", {"daily_limit_usd": "1000"})
    return admin.tenant("other")


def alerts(kind):
    return Alert.objects.filter(kind=kind).order_by("id")


def test_a_huge_settle_is_its_own_tenants_until_an_admin_confirms_it(admin, other):
    agent = admin.agent(limit="1")
    hold = agent.reserve(usd="0")
    admin.switch("tenant/acme")
    assert agent.reserve(usd="0").outcome == "kill_switch"
    assert agent.settle(hold, usd="5000")["cost_usd"] == agent.run["spent_usd"] == admin.today()[0] == "5000.00"
    assert (admin.today(None)[0], other.reserve(usd="1").status) == ("1.00", 201)
    (alert,), (waiting,) = alerts("unconfirmed_charge"), admin.get("/reservations?unconfirmed=true")["results"]
    assert (alert.data["reservation"], alert.data["unconfirmed_usd"]) == (hold["id"], "4999.00")
    assert (waiting["id"], waiting["unconfirmed_usd"]) == (hold["id"], "4999.00")

    assert agent.post(f"/reservations/{hold['id']}/confirm").outcome == "forbidden"
    for _ in range(2):
        assert admin.ok("POST", f"/reservations/{hold['id']}/confirm")["cost_usd"] == "5000.00"
    assert (admin.today(None)[0], other.reserve(usd="1").outcome) == ("5000.00", "global_daily_limit")
    assert len(admin.get("/audit?action=charge.confirm")["results"]) == 1


@pytest.mark.parametrize(
    ("limit", "held", "cost", "shared"),
    [("10", "1", "7", "7.00"), ("10", "1", "12", "10.00"), (None, "0", "900", "900.00"), ("10", "10", "10", "10.00")],
)
def test_what_is_within_the_hold_or_the_tenants_limit_counts_at_once(admin, limit, held, cost, shared):
    admin.agent(limit=limit)
    service = admin.with_key(tenant="acme")
    service.settle(service.reserve(usd=held), usd=cost)
    assert (admin.today(None)[0], alerts("unconfirmed_charge").exists()) == (shared, cost == "12")


@pytest.mark.parametrize("days_later", [0, 1])
def test_many_released_holds_that_are_settled_late_share_one_limit(admin, clock, days_later):
    agent, holds = admin.agent(limit="1"), []
    for _ in range(5):
        holds.append(agent.reserve(usd="1"))
        agent.release(holds[-1])
    clock.advance(days_later * 86_400)
    for hold in holds:
        agent.settle(hold, usd="1")
    assert admin.get("/global/days")["results"][-1]["spent_usd"] == "1.00"
    assert (admin.days()["2026-06-01"], alerts("unconfirmed_charge").count()) == ("5.00", 1)


def test_any_budget_of_the_tenant_is_its_limit_and_a_correction_is_an_admins_word(admin, other):
    agent = admin.agent()
    admin.ok("POST", "/budgets", {"tenant": "acme", "period": "month", "limit_usd": "3"})
    agent.settle(hold := agent.reserve(usd="1"), usd="5000")
    assert admin.today(None)[0] == "3.00"
    admin.ok("POST", f"/reservations/{hold['id']}/correct", {"usd": "50", "reason": "A slip of the decimal point"})
    assert (admin.today(None)[0], admin.get("/reservations?unconfirmed=true")["results"]) == ("50.00", [])


def test_refusals_that_stop_nothing_are_counted_in_one_event_for_each_step(admin):
    agent = admin.agent(limit="1")
    for usd in ("0.90", "0.01"):
        agent.reserve(usd=usd)
        for number in range(3):
            assert agent.reserve(usd="0.50").outcome == "budget_held"
            assert agent.reserve(**model_call(model=f"invented-{number}")).outcome == "unknown_model"
    counted = sorted((event["reason"], event["count"]) for event in agent.events if event["kind"] == "refusal")
    assert (counted, RunEvent.objects.count()) == ([("budget_held", 3)] * 2 + [("unknown_model", 3)] * 2, 4)


def test_each_tenant_has_its_own_allowance_of_models_with_no_price(admin, other, clock):
    agent = admin.agent()
    for number in range(25):
        agent.reserve(**model_call(model=f"invented-{number}"))
    assert (alerts("unpriced_model").count(), UnpricedModel.objects.count()) == (20, 20)
    for model in ("invented-0", "invented-24"):
        other.reserve(**model_call(model=model))
    assert [alert.data for alert in alerts("unpriced_model")[20:]] == [
        {"model": "invented-24", "feature": "default", "asked_by": "other"}
    ]
    clock.advance(86_400)
    agent.reserve(**model_call(model="invented-0"))
    assert (alerts("unpriced_model").count(), UnpricedModel.objects.get(model="invented-0").count) == (22, 3)


@pytest.mark.parametrize(
    ("kind", "ending"), [("tool", "released"), ("provider", "settled"), ("model", "settled"), ("model", "expired")]
)
def test_invented_names_past_the_allowance_are_granted_and_share_one_row(
    admin, other, clock, monkeypatch, kind, ending
):
    monkeypatch.setattr(allowances, "NAMES_A_DAY", 2)
    agent = admin.agent()
    admin.ok("POST", "/providers", {"slug": "ollama", "protocol": "openai", "base_url": "http://127.0.0.1:9/v1"})
    admin.budget("day", "5", tenant="acme", model="model-o")

    def spend(caller, name):
        call = {"tool": {}, "provider": model_call(), "model": model_call() | {"provider": "ollama"}}[kind]
        hold = caller.reserve(**call | {kind: name}, ttl_s=1)
        if ending == "expired":
            clock.advance(2)
            supervise()
        elif ending == "released":
            caller.release(hold)
        assert caller.settle(hold, usage=usage(), model=f"named-by-{name}").status == 200
        return Hold.objects.get(id=hold["id"])

    holds = [spend(agent, name) for name in "abcdea"]
    spend(other, "e")
    listed = UsageTotal.objects.values_list("provider" if kind == "provider" else "model", "calls")
    names = {name.removeprefix("tool:"): calls for name, calls in listed.filter(payer="acme")}
    assert (names, listed.filter(payer="*").count()) == ({"a": 2, "b": 1, "(other)": 3}, 4)
    assert (holds[4].tool or holds[4].asked_model) == (None if kind == "provider" else "e")
    assert holds[4].cost_usd == holds[0].cost_usd


def test_a_charge_of_a_cent_keeps_its_name_past_the_allowance(admin, monkeypatch):
    monkeypatch.setattr(allowances, "NAMES_A_DAY", 0)
    agent = admin.agent()
    for usd in ("0.009", "0.01"):
        agent.settle(agent.reserve(tool=f"for-{usd}", usd=usd), usd=usd)
    assert set(UsageTotal.objects.values_list("model", flat=True)) == {"(other)", "tool:for-0.01"}


@pytest.mark.parametrize(
    ("usd", "end"),
    [
        ("0", lambda agent, hold: None),
        ("0", lambda agent, hold: agent.settle(hold, usd="0")),
        ("0.01", lambda agent, hold: agent.release(hold)),
        ("0.01", lambda agent, hold: agent.settle(hold, usd="0.000000001")),
    ],
)
def test_a_run_has_an_allowance_of_calls_that_cost_nothing(admin, other, clock, monkeypatch, usd, end):
    monkeypatch.setattr(allowances, "FREE_CALLS", 2)
    agent = admin.agent()
    for _ in range(3):
        assert agent.settle(agent.reserve(usd="0.01"), usd="0.01").status == 200
    for _ in range(2):
        end(agent, agent.reserve(usd=usd))
    assert [agent.reserve(usd=usd).outcome, other.reserve(usd=usd).outcome] == ["run_rate_limit", 201]
    clock.advance(1)
    assert agent.reserve(usd=usd).outcome == 201
