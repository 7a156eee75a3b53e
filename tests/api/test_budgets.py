"""What the API accepts and shows of plans, budgets, keys and usage."""

import pytest

from governance.api import fields
from tests.support.ledger import model_call


@pytest.fixture
def acme(admin):
    admin.ok("POST", "/plans", {"slug": "pro"})
    return admin.tenant(limit="10", plan="pro")


@pytest.mark.parametrize(
    ("budget", "status", "named"),
    [
        ({"tenant": "acme", "period": "day"}, 409, "duplicate"),
        ({"tenant": "acme", "plan": "pro"}, 400, "not to both"),
        ({"plan": "nonesuch"}, 400, "no plan named"),
        ({"tenant": "nonesuch"}, 400, "no tenant named"),
        ({"tenant": "acme", "feature": "nonesuch"}, 400, "no feature named"),
        ({"tenant": "acme", "model": "nonesuch"}, 400, "has no price"),
        ({"tenant": "acme", "key": 10**9}, 400, "no key"),
        ({"tenant": "acme", "per": "all"}, 400, "Only the installation"),
        ({"tenant": "acme", "per": "key", "user": "ada"}, 400, "counts per user"),
        ({"plan": "pro", "user": "ada"}, 400, "belongs to a tenant"),
        ({"per": "user"}, 400, "Name a plan or a tenant"),
        ({"period": "year"}, 400, "period"),
        ({"limit_usd": "-1"}, 400, "limit_usd"),
        ({"alert_percents": [0]}, 400, "alert_percents"),
    ],
)
def test_a_bad_budget_is_refused_with_its_cause(admin, acme, budget, status, named):
    refused = admin.post("/budgets", {"period": "month", "limit_usd": "1"} | budget)
    assert refused.status == status and named in refused["detail"], refused
    assert len(admin.get("/budgets")["results"]) == 1


def test_a_budget_can_be_sent_back_with_a_new_limit_but_not_moved(admin, acme):
    budget = admin.budget("month", "1", tenant="acme", user="<ada>", alert_percents=[90, 50, 90])
    path, edited = f"/budgets/{budget.pop('id')}", budget | {"limit_usd": "2"}
    assert admin.ok("PATCH", path, edited)["alert_percents"] == [50, 90]
    assert "period" in admin.request("PATCH", path, {"period": "week"})["errors"]
    assert admin.get("/audit?action=budget.update")["results"][0]["after"] == {"limit_usd": "2.00"}


def test_a_thirteenth_budget_on_one_call_is_refused_however_it_would_come_about(admin, acme):
    for per in ("tenant", "user", "key"):
        for period in ("day", "week", "month"):
            admin.budget(period, "1", plan="pro", per=per)
    admin.budget("week", "1")
    for model in ("model-o", "model-cheap"):  # No call is on both.
        admin.budget("day", "1", plan="pro", model=model)
    for user, period in (("ada", "day"), ("bob", "week")):  # Nor for both.
        admin.budget(period, "1", tenant="acme", user=user, feature="default")
    admin.budget("month", "1", tenant="acme", user="ada")  # It replaces the plan's.
    admin.tenant("beta")
    for period in ("day", "week"):
        admin.budget(period, "1", tenant="beta", mode="observe")

    for method, path, body in (
        ("POST", "/budgets", {"plan": "pro", "period": "prepaid", "limit_usd": 1}),
        ("POST", "/budgets", {"tenant": "acme", "user": "bob", "period": "prepaid", "limit_usd": 1}),
        ("POST", "/tenants/acme/credits", {"usd": 1}),
        ("PATCH", "/global", {"daily_limit_usd": 1}),
        ("PATCH", "/tenants/beta", {"plan": "pro"}),
    ):
        refused = admin.request(method, path, body)
        assert refused.status == 409 and "13 budgets would apply to one call of the tenant" in refused["detail"], path
    assert acme.reserve(**model_call(), user="ada").outcome == 201


def test_a_plan_in_use_cannot_be_deleted(admin, acme):
    admin.budget("month", "1", plan="pro")
    refused = admin.request("DELETE", "/plans/pro")
    assert refused.status == 409 and "'acme' is on the plan" in refused["detail"]
    admin.ok("PATCH", "/tenants/acme", {"plan": None})
    assert admin.request("DELETE", "/plans/pro").status == 204
    assert admin.get("/budgets?plan=pro")["results"] == []
    assert "plan" in admin.request("PATCH", "/tenants/acme", {"plan": "pro"})["errors"]


def test_a_reader_for_one_tenant_sees_nothing_of_the_others_or_of_the_installation(admin, acme):
    other, reader = admin.tenant("other", "1"), admin.with_key("reader", tenant="acme")
    admin.ok("PATCH", "/global", {"daily_limit_usd": "100"})
    admin.budget("month", "50", plan="pro")
    acme.spend("2")
    other.spend("1")
    assert reader.get("/usage")["results"][0]["spent_usd"] == "2.00"
    assert [each["limit_usd"] for each in reader.get("/budgets")["results"]] == ["50.00", "10.00"]
    assert [each["slug"] for each in reader.get("/tenants")["results"]] == ["acme"]
    assert [each["per"] for each in reader.get("/tenants/acme/budgets")["results"]] == ["tenant", "tenant"]
    others = admin.get("/budgets?tenant=other")["results"][0]["id"]
    tails = ("", "/days", "/budgets", "/credits")
    for path in (
        "/usage?tenant=other",
        "/global",
        "/global/days",
        f"/budgets/{others}",
        *(f"/tenants/other{t}" for t in tails),
    ):
        assert reader.get(path).status == 404, path
    assert admin.with_key("reader").get("/tenants/acme/budgets")["results"][-1]["spent_usd"] == "3.00"


def test_a_key_stops_working_when_it_expires(admin, acme, clock):
    assert "expires_at" in admin.post("/keys", {"role": "service", "expires_at": "2026-06-01T11:00:00Z"})["errors"]
    service = admin.with_key(tenant="acme", expires_at="2026-06-01T15:00:00+02:00")
    assert service.reserve(usd="1").outcome == 201
    clock.advance(3600)
    refused = service.reserve(usd="1")
    assert refused.outcome == "invalid_credential" and "expired at 2026-06-01 13:00 UTC" in refused["detail"]


def test_usage_is_grouped_by_user_key_plan_and_month(admin, acme, clock):
    cached = {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 800}}
    hold = acme.reserve(**model_call(), user="=ada, 'x'")
    acme.settle(hold, usage=cached)
    admin.ok("POST", f"/reservations/{hold['id']}/correct", {"usd": "3", "reason": "The invoice"})
    clock.advance(30 * 86_400)
    admin.ok("PATCH", "/tenants/acme", {"plan": None})
    admin.with_key(tenant="acme").spend("1")
    service_key, admin_key = (key["id"] for key in admin.get("/keys")["results"])

    def rows(group, query=""):
        found = admin.get(f"/usage?group_by={group}{query}")["results"]
        return [(row[group], row["spent_usd"], row["cached_tokens"]) for row in found]

    for group, first, second in (("user", "=ada, 'x'", None), ("plan", "pro", None), ("key", admin_key, service_key)):
        assert rows(group) == [(first, "3.00", 800), (second, "1.00", 0)]
        assert rows("tenant", f"&{group}={first}") == [("acme", "3.00", 800)]
    assert rows("month") == [("2026-07", "1.00", 0), ("2026-06", "3.00", 800)]


def test_a_serializer_with_a_hook_that_would_be_skipped_is_refused_when_it_is_defined():
    with pytest.raises(TypeError, match="validate_name"):
        type("Hooked", (fields.Strict,), {"validate_name": lambda self, value: value})
