"""Archiving and deleting tenants, deleting features, and revoking keys."""

import pytest

from governance.alerts import sweeping
from governance.ledger.commands.reserve import Reserve
from governance.ledger.engine.batch import execute_all
from governance.ledger.holds.quotes import Order
from governance.ledger.integrity.pruning import prune
from tenants.models import Tenant
from tests.support.ledger import Api


def archive(admin, archived=True):
    assert admin.ok("PATCH", "/tenants/acme", {"archived": archived})["archived"] is archived


def listed(admin, query=""):
    return [tenant["slug"] for tenant in admin.get(f"/tenants{query}")["results"]]


def test_an_archived_tenant_spends_nothing_keeps_its_history_and_can_be_brought_back(admin):
    running, acme = admin.agent(), Api(admin.key, tenant="acme")
    resumable, in_flight = admin.start(), acme.reserve(usd="1")
    admin.ok("POST", f"{resumable.path}/stop", {})
    admin.decide(resumable)
    archive(admin)
    refused = [acme.reserve(usd="0"), acme.reserve(usd="1", dry_run=True), running.reserve(usd="0.1")]
    refused += [admin.post("/runs", {"tenant": "acme"}), admin.post(f"{resumable.path}/claim")]
    assert {(answer.status, answer.outcome) for answer in refused} == {(403, "tenant_archived")}
    assert running.run["stop_reason"] == "tenant_archived" and admin.decide(running).status == 409
    assert admin.get("/flags?tenant=acme")["paused"] and acme.settle(in_flight, usd="1").status == 200
    assert (listed(admin), listed(admin, "?archived=true"), admin.today()) == ([], ["acme"], ("1.00", "0.00"))
    assert "is archived" in admin.post("/tenants", {"slug": "acme", "daily_limit_usd": None})["detail"]
    archive(admin, False)
    assert acme.reserve(usd="1").status == admin.resume(running).reserve(usd="0.1").status == 201


def test_a_tenant_that_never_reserved_is_deleted_with_all_that_it_has(admin, clock):
    run = admin.agent(limit="1", max_usd=None)
    key = admin.with_key(tenant="acme")
    admin.ok("POST", "/channels", {"kind": "email", "target": "ops@example.com", "tenant": "acme"})
    admin.ok("POST", "/budgets", {"tenant": "acme", "per": "tenant", "period": "month", "limit_usd": "2"})
    run.ok("PUT", f"{run.path}/checkpoint", {"data": 1})
    assert run.reserve(usd="5").status == key.reserve(usd="5").status == 402
    admin.switch("tenant/acme")
    sweeping.route(now=clock.now())
    assert admin.request("DELETE", "/tenants/acme").status == 204
    assert (key.reserve(usd="0.1").status, admin.request("DELETE", "/tenants/acme").status) == (401, 404)
    assert all(admin.get(path)["results"] == [] for path in ("/runs", "/alerts", "/channels", "/switches", "/budgets"))
    assert admin.get("/audit?tenant=acme")["results"][0]["action"] == "tenant.delete"
    assert admin.tenant(limit="9").reserve(usd="5").status == 201


@pytest.mark.parametrize("ending", ["open", "released", "pruned"])
def test_what_has_reserved_is_not_deleted(admin, clock, ending):
    acme = admin.tenant()
    admin.feature()
    hold = acme.reserve(usd="1", feature="agent")
    if ending == "released":
        acme.release(hold)
    elif ending == "pruned":
        acme.settle(hold, usd="1")
        clock.advance(100 * 86_400)
        prune(actor="test", keep_days=35)
    refused = admin.request("DELETE", "/tenants/acme")
    assert refused.status == admin.request("DELETE", "/features/agent").status == 409
    assert "archived" in refused["detail"]


def test_a_feature_is_deleted_once_nothing_names_it(admin):
    admin.tenant()
    admin.feature()
    assert admin.post("/features", {"slug": "Agent"}).status == 409
    key = admin.ok("POST", "/keys", {"role": "agent", "tenant": "acme", "feature": "agent"})
    assert [admin.request("DELETE", f"/features/{slug}").status for slug in ("agent", "default")] == [409, 409]
    admin.ok("DELETE", f"/keys/{key['id']}")
    admin.ok("DELETE", "/features/agent")
    assert admin.reserve(tenant="acme", feature="agent", usd="1").outcome == "unknown_feature"


def test_letter_case_makes_no_second_tenant(admin):
    admin.tenant()
    admin.ok("PATCH", "/global", {"new_tenant_limit_usd": "5"})
    assert admin.post("/tenants", {"slug": "Acme", "daily_limit_usd": None}).status == 409
    for refused in (admin.reserve(tenant="Acme", usd="1"), admin.post("/runs", {"tenant": "ACME"})):
        assert refused.outcome == "unknown_tenant" and "Send 'acme'" in refused["detail"]
    execute_all([Reserve(tenant=slug, order=Order(usd=1)) for slug in ("Labs", "labs")])
    assert Tenant.objects.count() == 2


@pytest.mark.parametrize(("query", "outcome"), [("", 201), ("?stop_runs=true", "credential_revoked")])
def test_revoking_a_key_stops_its_own_runs_if_asked(admin, query, outcome):
    bystander, key = admin.agent(), admin.ok("POST", "/keys", {"role": "service"})
    own = type(admin)(key["key"]).start()
    assert admin.request("DELETE", f"/keys/{key['id']}?stop_runs=perhaps").status == 400
    assert admin.request("DELETE", f"/keys/{key['id']}{query}").status == 204
    assert (own.reserve(usd="0.1").outcome, bystander.reserve(usd="0.1").outcome) == (outcome, 201)


@pytest.mark.parametrize(("home", "away"), [("Asia/Tokyo", "america/los angeles"), ("utc", "Pacific/Kiritimati")])
def test_a_zone_that_is_changed_and_changed_back_leaves_the_day_as_it_was(admin, clock, home, away):
    acme = admin.tenant(limit="1", timezone=home)
    acme.spend("1")
    before = admin.get("/tenants/acme")
    admin.ok("PATCH", "/tenants/acme", {"timezone": away})
    clock.advance(60)
    assert acme.reserve(usd="1").status == 402
    assert admin.ok("PATCH", "/tenants/acme", {"timezone": home.lower()}) == before
