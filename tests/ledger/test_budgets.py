"""Plans, periods and subjects. The clock starts on Monday, 1 June 2026, at noon UTC."""

import pytest

from governance.ledger.access.credentials import read_token
from governance.ledger.commands.reserve import Reserve
from governance.ledger.engine.batch import execute_all
from governance.ledger.holds.quotes import Order
from governance.ledger.models import Run, Stop
from governance.pricing.cost import Ask
from tests.support.ledger import Api, at, model_call, usage

DAY_S = 86_400


def test_a_plan_limits_each_of_its_tenants_by_the_day_and_the_month(admin, clock):
    admin.ok("POST", "/plans", {"slug": "pro"})
    month = admin.budget("month", "30", plan="pro")
    admin.budget("day", "20", plan="pro")
    acme, beta = admin.tenant(plan="pro"), admin.tenant("beta", plan="pro")
    acme.spend("20")
    assert acme.reserve(usd="1").outcome == "tenant_daily_limit"
    assert admin.get("/tenants/acme")["today"]["limit_usd"] == "20.00"
    clock.advance(DAY_S)
    assert acme.reserve(usd="4")["remaining"]["usd"] == "6.00"
    assert acme.reserve(usd="7").outcome == "budget_held"
    refused = acme.reserve(usd="11")
    assert (refused.status, refused["code"], refused["used"]) == (402, "budget_exceeded", "20.00")
    assert refused["budget"] == {"id": month["id"], "per": "tenant", "period": "month"}
    assert beta.reserve(usd="20").outcome == 201
    clock.set(at(refused["resets_at"]))
    assert acme.reserve(usd="11").outcome == 201


def test_the_refusal_names_the_budget_that_frees_up_last(admin):
    acme = admin.tenant(limit="1")
    for period, resets_at in (("week", "2026-06-08T00:00:00Z"), ("month", "2026-07-01T00:00:00Z"), ("prepaid", None)):
        admin.budget(period, "1", tenant="acme")
        refused = acme.reserve(usd="2")
        assert (refused["budget"]["period"], refused.get("resets_at")) == (period, resets_at)


def test_the_most_particular_budget_wins_and_an_observing_one_replaces_nothing(admin):
    admin.ok("POST", "/plans", {"slug": "free"})
    admin.budget("day", "1", plan="free", per="user")
    acme = admin.tenant(plan="free")

    def most(user):
        return acme.reserve(usd="0", user=user)["remaining"]["usd"]

    admin.budget("day", "9", tenant="acme", per="user", mode="observe")
    assert (most("ada"), most(None)) == ("1.00", None)
    admin.budget("day", "2", tenant="acme", per="user")
    admin.budget("day", "3", tenant="acme", user="ada")
    assert (most("ada"), most("bob")) == ("3.00", "2.00")


def test_the_daily_limit_is_a_budget_and_without_it_the_plans_is_in_force(admin):
    admin.ok("POST", "/plans", {"slug": "pro"})
    admin.budget("day", "20", plan="pro")
    acme = admin.tenant(limit="5", plan="pro", extra_today_usd="1")
    (own,) = admin.get("/budgets?tenant=acme")["results"]
    admin.ok("PATCH", f"/budgets/{own['id']}", {"limit_usd": "7"})
    assert admin.get("/tenants/acme")["daily_limit_usd"] == "7.00"
    admin.ok("PATCH", "/tenants/acme", {"daily_limit_usd": None})
    assert admin.get("/budgets?tenant=acme")["results"] == []
    assert acme.reserve(usd="0")["remaining"]["usd"] == "21.00"
    assert admin.post("/tenants", {"slug": "planned", "plan": "pro"}).outcome == 201
    assert "daily_limit_usd" in admin.post("/tenants", {"slug": "unplanned"})["errors"]


@pytest.mark.parametrize("per", ["tenant", "user", "key", "all"])
@pytest.mark.parametrize("only", [{}, {"feature": "default", "model": "MODEL-O"}])
def test_a_budget_added_in_mid_period_meets_what_was_spent_and_held(admin, clock, per, only):
    acme, call = admin.tenant(), model_call(model="model-o-2026-01-01") | {"user": "ada", "ttl_s": DAY_S}
    acme.settle(acme.reserve(**call), **usage())
    clock.advance(DAY_S)
    held = acme.reserve(**call)
    admin.budget("month", "0.015", per=per, tenant=None if per == "all" else "acme", **only)
    assert acme.reserve(**call).outcome == "budget_held"
    acme.settle(held, model="model-cheap", **usage())  # It counts for the model that it was granted.
    (standing,) = admin.standing(f"user=ada&key={admin.get('/keys')['results'][0]['id']}")
    assert (standing["spent_usd"], standing["held_usd"]) == ("0.0066", "0.00")
    assert acme.reserve(usd="1", user="ada").outcome == (201 if only else "budget_exceeded")


def test_a_budget_that_is_deleted_and_added_again_has_missed_nothing(admin):
    acme = admin.tenant()
    first = admin.budget("week", "10", tenant="acme", per="user")
    hold = acme.reserve(usd="3", user="ada")
    admin.ok("DELETE", f"/budgets/{first['id']}")
    acme.settle(hold, usd="2")
    acme.spend("4", user="ada")
    admin.budget("week", "10", tenant="acme", per="user")
    assert acme.reserve(usd="0", user="ada")["remaining"]["usd"] == "4.00"


@pytest.mark.parametrize(
    ("now", "billing_day", "resets_at"),
    [
        ("2027-02-10T00:00Z", 31, "2027-02-28T05:00:00Z"),
        ("2027-02-28T05:00Z", 31, "2027-03-31T04:00:00Z"),
        ("2028-02-28T12:00Z", 30, "2028-02-29T05:00:00Z"),
        ("2026-12-15T04:59Z", 15, "2026-12-15T05:00:00Z"),
    ],
)
def test_a_month_runs_from_the_billing_day_in_the_tenants_zone(admin, clock, now, billing_day, resets_at):
    clock.set(at(now))
    admin.tenant(timezone="America/New_York")
    admin.ok("PATCH", "/tenants/acme", {"billing_day": billing_day})
    admin.budget("month", "1", tenant="acme")
    assert admin.standing()[0]["resets_at"] == resets_at


def test_a_change_of_billing_day_refills_nothing_and_can_be_taken_back(admin, clock):
    acme = admin.tenant()
    admin.budget("month", "5", tenant="acme")
    acme.spend("5")
    clock.advance(19 * DAY_S)
    for billing_day, resets_at in ((20, "2026-07-20"), (1, "2026-07-01"), (15, "2026-07-15")):
        admin.ok("PATCH", "/tenants/acme", {"billing_day": billing_day})
        refused = acme.reserve(usd="1")
        assert (refused["used"], refused["resets_at"][:10]) == ("5.00", resets_at)
    assert [alert["data"]["refused"] for alert in admin.get("/alerts")["results"]] == [True, False, False]
    clock.set(at(refused["resets_at"]))
    assert acme.reserve(usd="5").outcome == 201


def test_an_observing_budget_counts_what_it_would_have_refused(admin, clock):
    acme = admin.tenant()
    admin.budget("day", "1", tenant="acme", mode="observe")
    for _ in range(3):
        acme.spend("0.60")
    assert acme.reserve(usd="5", dry_run=True)["remaining"]["usd"] is None
    assert [(each["spent_usd"], each["would_refuse"]) for each in admin.standing()] == [("1.80", 2)]
    clock.advance(DAY_S)
    assert admin.standing()[0]["would_refuse"] == 0


def test_a_runs_spend_counts_for_its_user_and_the_key_that_started_it(admin):
    admin.tenant()
    admin.feature()
    admin.budget("day", "2", tenant="acme", per="key")
    admin.budget("day", "1", tenant="acme", per="user")
    service = admin.with_key(tenant="acme")
    run = Api(service.ok("POST", "/runs", {"feature": "agent", "user": "ada"})["credential"])
    assert run.reserve(usd="0.10", user="bob").outcome == "forbidden"
    run.spend("1")
    assert {each["per"]: each["spent_usd"] for each in run.get("/tenants/acme/budgets")["results"]} == {
        "key": "1.00",
        "user": "1.00",
    }
    assert service.post("/runs", {"feature": "agent", "user": "ada"})["budget"]["per"] == "user"
    assert service.reserve(usd="1.50")["budget"]["per"] == "key"
    assert admin.reserve(tenant="acme", usd="1.50").outcome == 201


def test_credit_starts_with_the_first_top_up_and_is_never_taken_below_zero(admin, clock):
    acme = admin.tenant()
    earlier = acme.reserve(usd="50")
    for _ in range(2):
        top_up = admin.post("/tenants/acme/credits", {"usd": "10", "reason": "Invoice 1"}, Idempotency_Key="1")
    assert admin.post("/tenants/acme/credits", {"usd": "11"}, Idempotency_Key="1").outcome == "idempotency_mismatch"
    acme.settle(earlier, usd="50")
    acme.spend("6")
    clock.advance(400 * DAY_S)
    acme.reserve(usd="1")
    assert "below zero" in admin.post("/tenants/acme/credits", {"usd": "-3.01"})["detail"]
    admin.ok("POST", "/tenants/acme/credits", {"usd": -3})
    assert [each["usd"] for each in admin.get("/tenants/acme/credits")["results"]] == ["-3.00", top_up["usd"]]
    (standing,) = admin.standing()
    assert [standing[name] for name in ("limit_usd", "spent_usd", "held_usd")] == ["7.00", "6.00", "1.00"]
    assert acme.reserve(usd="2").outcome == "budget_exceeded"

    admin.ok("DELETE", f"/budgets/{standing['id']}")
    acme.spend("100")
    admin.ok("POST", "/tenants/acme/credits", {"usd": "5"})
    assert admin.standing()[0]["remaining_usd"] == "5.00"


def test_a_model_that_is_not_allowed_is_refused_and_stops_no_run(admin):
    admin.ok("POST", "/plans", {"slug": "free", "allowed_models": ["Model-Cheap"]})
    admin.tenant(plan="free")
    admin.feature()
    agent = admin.start()
    refused = agent.reserve(**model_call())
    assert (refused.status, refused["code"], agent.run["state"]) == (403, "model_not_allowed", "running")
    assert agent.reserve(**model_call(model="vendor/model-cheap-20260101")).outcome == 201
    assert agent.reserve(tool="search").outcome == 201
    admin.ok("PATCH", "/tenants/acme", {"allowed_models": ["model-o"]})
    assert agent.reserve(**model_call()).outcome == 201


@pytest.mark.parametrize("overnight", [False, True])
def test_an_agent_key_goes_on_once_the_budget_that_stopped_it_has_room(admin, clock, overnight):
    admin.tenant(limit="0.01")
    admin.ok("POST", "/providers", {"slug": "lab", "protocol": "openai", "base_url": "http://127.0.0.1:9/v1"})
    bearer = read_token(admin.with_key("agent", tenant="acme", user="ada").key)

    def call(output_tokens=2000):
        order = Order("model-o", "lab", Ask(1000, output_tokens))
        return getattr(execute_all([Reserve(bearer=bearer, order=order, protocol="openai")])[0], "code", "granted")

    assert [call(), call(), call()] == ["tenant_daily_limit", "credential_revoked", "credential_revoked"]
    if overnight:
        clock.advance(DAY_S)
    else:
        admin.ok("PATCH", "/tenants/acme", {"daily_limit_usd": "1"})
    assert call(500 if overnight else 2000) == "granted"
    runs = list(Run.objects.order_by("started_at").values_list("state", "user", "steps"))
    assert runs == [("finished", "ada", 0)] * overnight + [("running", "ada", 1)]
    assert Stop.objects.count() == 1
    admin.ok("POST", f"/runs/{Run.objects.get(state='running').id}/stop")
    assert call(1) == "credential_revoked"
