import re

import pytest
from django.db import InternalError, ProgrammingError, connection, transaction

from governance.api.urls import urlpatterns
from tenants.models import ApiKey, AuditEntry
from tests.support.ledger import Api

PUBLIC = {"api/v1/schema", "api/v1/docs", "healthz"}
FOR_A_RUN = {
    *(("POST", f"reservations{tail}") for tail in ("", "/*/settle", "/*/release")),
    *(("POST", f"runs/*/{verb}") for verb in ("finish", "stop")),
    *(("GET", path) for path in ("flags", "runs/*", "runs/*/events", "tenants/*/budgets")),
    *(("POST", f"ofrep/v1/evaluate/flags{tail}") for tail in ("", "/*")),
    ("PUT", "runs/*/checkpoint"),
}
FOR_A_SERVICE = FOR_A_RUN | {("POST", "runs"), ("GET", "runs"), ("POST", "runs/*/claim"), ("GET", "metrics")}
FOR_A_READER = {
    *(("GET", f"tenants{tail}") for tail in ("", "/*", "/*/days", "/*/budgets", "/*/credits")),
    *(("GET", path) for path in ("global", "global/days", "budgets", "budgets/*", "usage")),
}


def endpoints():
    for route in urlpatterns:
        if hasattr(route.callback, "cls") and str(route.pattern) not in PUBLIC:
            for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
                if hasattr(route.callback.cls, method.lower()):
                    yield method, str(route.pattern)


def test_each_kind_of_credential_reaches_only_its_own_endpoints(admin):
    run, nothing = admin.agent(), "00000000-0000-7000-8000-000000000000"
    callers = {
        "stranger": (Api("sb_admin_" + "0" * 48), set()),
        "agent": (admin.with_key("agent", tenant="acme"), set()),
        "service": (admin.with_key(), FOR_A_SERVICE),
        "reader": (admin.with_key("reader"), FOR_A_READER),
        "run": (run, FOR_A_RUN),
    }
    for name, (api, expected) in callers.items():
        reached = set()
        for method, route in endpoints():
            path = re.sub("<hex_id:id>", nothing, re.sub(r"<(int|name|text):\w+>", "1", route))
            answer = api.client.generic(method, f"/{path}", "{}", headers={"Authorization": f"Bearer {api.key}"})
            if answer.status_code != (401 if name == "stranger" else 403):
                reached.add((method, re.sub("<.*?>", "*", route).removeprefix("api/v1/")))
        assert reached == expected, name


def test_another_tenants_things_and_another_runs_are_not_found(admin):
    owner = admin.agent()
    admin.tenant("other")
    hold = owner.reserve(usd="1")
    for outsider in (admin.with_key(tenant="other"), admin.start("other"), admin.start()):
        answers = [outsider.settle(hold, usd="0"), outsider.release(hold), outsider.get(owner.path)]
        answers += [
            outsider.get(f"{owner.path}/events"),
            outsider.request("PUT", f"{owner.path}/checkpoint", {"data": 1}),
        ]
        answers += [outsider.post(f"{owner.path}/{verb}") for verb in ("stop", "finish")]
        assert {answer.outcome for answer in answers} == {"not_found"}
    bound = admin.with_key(tenant="other")
    assert bound.reserve(tenant="acme", usd="1").outcome == bound.get("/flags?tenant=acme").outcome == "not_found"
    assert bound.post("/runs", {"tenant": "acme"}).outcome == bound.post(f"{owner.path}/claim").outcome == "not_found"
    assert {run["tenant"] for run in bound.get("/runs")["results"]} == {"other"}
    assert bound.reserve(usd="1").outcome == admin.with_key(tenant="acme").settle(hold, usd="1").status + 1 == 201


def test_a_run_credential_cannot_be_altered_to_reach_a_later_generation_or_another_run(admin):
    first, second = admin.agent(), admin.start()
    for forged in (first.key.replace("_1_", "_2_"), first.key.replace(first.key[7:39], second.key[7:39]), "é"):
        assert Api(forged).reserve(usd="0").outcome == "invalid_credential"


def test_a_key_is_shown_once_stored_as_a_digest_and_dead_once_revoked(admin):
    admin.tenant()
    made = admin.ok("POST", "/keys", {"role": "service", "name": "backend"})
    assert Api(made["key"]).reserve(tenant="acme", usd="1").outcome == 201
    admin.ok("DELETE", f"/keys/{made['id']}")
    assert Api(made["key"]).reserve(tenant="acme", usd="1").outcome == "invalid_credential"
    assert made["key"][-40:] not in f"{admin.get('/keys')}{admin.get('/audit')}{list(ApiKey.objects.values())}"


def test_every_admin_change_is_audited_with_who_and_both_sides(admin):
    admin.tenant(limit="5")
    admin.ok("PATCH", "/tenants/acme", {"daily_limit_usd": "7.5", "name": ""})
    admin.ok("PATCH", "/global", {"daily_limit_usd": "100"})
    admin.feature()
    admin.ok("PATCH", "/features/agent", {"max_steps": 3})
    admin.ok("POST", "/tool-prices", {"tool": "search", "usd_per_call": "0.01"})
    admin.ok(
        "POST", "/providers", {"slug": "p", "protocol": "openai", "base_url": "https://a.example", "api_key": "sk-1"}
    )
    entries = admin.get("/audit?limit=7")["results"][::-1]
    assert [entry["action"] for entry in entries] == [
        *("tenant.create", "tenant.update", "global.update", "feature.create", "feature.update"),
        *("tool_price.set", "provider.create"),
    ]
    assert (entries[1]["before"], entries[1]["after"]) == ({"daily_limit_usd": "5.00"}, {"daily_limit_usd": "7.50"})
    assert all(entry["actor"].endswith("(root)") for entry in entries)
    assert "sk-1" not in f"{entries}{admin.get('/providers')}"


@pytest.mark.parametrize("statement", ["UPDATE {} SET actor = ''", "DELETE FROM {}", "TRUNCATE {}"])
def test_the_audit_log_cannot_be_changed(admin, statement):
    with pytest.raises((InternalError, ProgrammingError), match="append-only"), transaction.atomic():
        connection.cursor().execute(statement.format(AuditEntry._meta.db_table))
