"""What only the running server shows."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from openfeature import api as openfeature
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext
from prometheus_client.parser import text_string_to_metric_families

from tests.support.ledger import unique


@pytest.fixture
def tenant(server):
    return server.admin.post("/tenants", json={"slug": unique("live"), "daily_limit_usd": "5"}).json()["slug"]


def test_openfeatures_own_provider_reads_the_switches(server, tenant):
    headers = {"Authorization": f"Bearer {server.admin_key}"}
    provider = OFREPProvider(server.url, headers_factory=lambda: headers)
    openfeature.set_provider(provider)
    flags, context = openfeature.get_client(), EvaluationContext("user-1", {"tenant": tenant, "plan": "pro"})
    assert flags.get_boolean_value("paused", True, context) is False
    server.command("kill", "--tenant", tenant, "--reason", "A test", "--message", "Back soon.")
    paused = flags.get_boolean_details("paused", False, context)
    assert (paused.value, paused.flag_metadata) == (True, {"message": "Back soon."})
    assert [flags.get_boolean_value(key, None) for key in (f"tenant:{tenant}", "global", "model:openai/gpt-4o")] == [
        True,
        False,
        False,
    ]
    assert {flags.get_boolean_details(key, False).error_code.value for key in ("typo", "tenant:typo")} == {
        "FLAG_NOT_FOUND"
    }

    url, body = f"{server.url}/ofrep/v1/evaluate/flags", {"context": {"tenant": tenant}}
    bulk = server.admin.post(url, json=body)
    assert {flag["key"]: flag["value"] for flag in bulk.json()["flags"]} == {
        "paused": True,
        "global": False,
        f"tenant:{tenant}": True,
    }
    assert server.admin.post(url, json=body, headers={"If-None-Match": bulk.headers["etag"]}).status_code == 304
    assert "is lifted" in server.command("unkill", "--tenant", tenant).stdout
    assert flags.get_boolean_value("paused", True, context) is False
    provider.session.close()
    openfeature.shutdown()


@pytest.mark.parametrize("name", ["typo", ""])
def test_a_kill_of_an_unknown_target_is_an_error_and_kills_nothing(server, name):
    done = server.command("kill", "--tenant", name, "--reason", "A test", check=False)
    assert (done.returncode, f"no tenant named {name!r}" in done.stderr) == (1, True)
    assert server.admin.get("/flags").json()["paused"] is False


def test_long_polls_hold_no_connection_and_end_when_the_state_changes(server, tenant, eventually):
    path = f"/runs/{server.admin.post('/runs', json={'tenant': tenant}).json()['id']}"
    assert server.admin.get(f"{path}?wait=0.1").json()["state"] == "running"
    with ThreadPoolExecutor(60) as pool:
        polls = [pool.submit(server.admin.get, f"{path}?wait=50&state=running") for _ in range(60)]
        eventually(lambda: all(poll.running() for poll in polls))
        assert server.admin.get("/flags").status_code == 200
        assert server.sql("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")[0][0] < 30
        assert not any(poll.done() for poll in polls)
        server.admin.post(f"{path}/stop")
        assert {poll.result(30).json()["state"] for poll in polls} == {"stopped"}


def test_the_docs_page_needs_nothing_from_elsewhere(server):
    page = httpx2.get(f"{server.url}/api/v1/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) >= 3
    assert {httpx2.get(f"{server.url}{asset}").status_code for asset in assets} == {200}
    assert "/api/v1/reservations" in httpx2.get(f"{server.url}/api/v1/schema").json()["paths"]


def test_health_shows_the_supervisor_and_metrics_need_a_key_for_all_tenants(server, tenant, eventually):
    eventually(lambda: httpx2.get(f"{server.url}/healthz").json()["supervisor"]["ok"])
    bound = server.admin.post("/keys", json={"role": "service", "tenant": tenant}).json()["key"]
    assert [server.client(key).get(f"{server.url}/metrics").status_code for key in (None, bound)] == [401, 403]
    hold = server.admin.post("/reservations", json={"tenant": tenant, "usd": "1"}).json()
    server.admin.post(f"/reservations/{hold['id']}/settle", json={"usd": "4000"})
    families = text_string_to_metric_families(server.admin.get(f"{server.url}/metrics").text)
    samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert (samples["spendbrake_tenant_spent_usd", tenant], samples["spendbrake_tenant_limit_usd", tenant]) == (4000, 5)


def test_a_long_poll_does_not_hold_up_a_stop(start_server, eventually):
    own = start_server(roles=["web"])
    own.admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": None})
    path = f"/runs/{own.admin.post('/runs', json={'tenant': 'acme'}).json()['id']}"
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(own.admin.get, f"{path}?wait=55")
        watching = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'EXEC%glimpses%'"
        eventually(lambda: own.sql(watching))
        assert (own.stop(), poll.result().status_code) == (0, 200), own.log
