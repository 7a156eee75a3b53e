"""One service key for a whole backend, with the tenant, feature, user and session in headers."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.gateway.conftest import APIS, body_for, ok
from tests.support.ledger import unique

CHAT = body_for("chat")


@pytest.fixture(scope="module")
def key(gateway):
    return ok(gateway.admin.post("/keys", json={"role": "service"}))["key"]


@pytest.fixture
def new_backend(new_agent, key):
    def new_backend(**options):
        backend = new_agent(agent_key=True, **options)
        backend.key = key
        return backend

    return new_backend


def call(backend, api="chat", body=None, **named):
    named = {"tenant": backend.tenant, "feature": backend.feature} | named
    headers = {f"Spendbrake-{name}": value for name, value in named.items() if value is not None}
    return backend.post(api, body or body_for(api), **headers)


def outcome(reply):
    return reply.status_code if reply.status_code == 200 else (reply.status_code, reply.json()["error"]["code"])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_call_without_a_session_is_charged_to_whom_it_names_and_has_no_run(new_backend, seen, api, stream):
    backend = new_backend()
    reply = call(backend, api, body_for(api, stream=stream), user="Zoë <b>".encode())
    assert (reply.status_code, "spendbrake-run" in reply.headers) == (200, False)
    hold = backend.ended
    assert (hold["feature_id"], hold["user"], hold["run_id"], backend.runs) == (backend.feature, "Zoë <b>", None, [])
    assert hold["cost_usd"] > 0 and "spendbrake" not in str(seen.calls[0]["headers"])


def test_a_users_budget_stops_only_that_user(new_backend):
    backend = new_backend()
    budget = {"tenant": backend.tenant, "per": "user", "user": "ada", "period": "day", "limit_usd": "0"}
    ok(backend.admin.post("/budgets", json=budget))
    assert [outcome(call(backend, user=user)) for user in ("ada", "bob")] == [(402, "budget_exceeded"), 200]


def test_a_session_is_one_run_until_it_is_idle(new_backend, gateway, cleanup):
    backend = new_backend()
    others = [{"session": "b"}, {"user": "bob"}, {"feature": None}]
    named = [{"session": "a", "user": "ada"} | other for other in ({}, {}, *others)]
    runs = [call(backend, **each).headers["spendbrake-run"] for each in named]
    assert runs[0] == runs[1] and len(set(runs)) == 4
    first = ok(backend.admin.get(f"/runs/{runs[0]}"))
    assert (first["steps"], first["user"], first["metadata"]["session"]) == (2, "ada", "a")
    cleanup.callback(gateway.clock.reset)
    gateway.clock.advance(601)
    assert call(backend, **named[0]).headers["spendbrake-run"] != runs[0]
    assert ok(backend.admin.get(f"/runs/{runs[0]}"))["state"] == "finished"


def test_first_calls_that_arrive_together_open_one_run(new_backend):
    backend = new_backend()
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda _: call(backend, user="ada", session="a"), range(12)))
    assert [reply.headers["spendbrake-run"] for reply in replies] == [backend.run["id"]] * 12


def test_two_tenants_may_use_the_same_session_name(new_backend):
    replies = [call(new_backend(feature="default"), session="1") for _ in range(2)]
    assert len({reply.headers["spendbrake-run"] for reply in replies}) == 2


def test_a_stopped_session_waits_for_a_decision_and_blocks_no_other(new_backend):
    backend = new_backend(max_steps=1)
    outcomes = [outcome(call(backend, session=session)) for session in "aaab"]
    assert outcomes == [200, (402, "step_cap"), (402, "credential_revoked"), 200]
    assert call(backend, "/openai/v1/responses/input_tokens", CHAT, session="a").status_code == 402
    (run,) = (run["id"] for run in backend.runs if run["state"] == "stopped")
    ok(backend.admin.post(f"/runs/{run}/decision", json={"action": "resume", "limits": {"max_steps": 5}}))
    assert call(backend, session="a").headers["spendbrake-run"] == run


@pytest.mark.parametrize("session", [None, "a"], ids=["agent key", "session"])
def test_a_run_that_a_budget_stopped_goes_on_when_it_has_room(new_agent, key, session):
    agent = new_agent(agent_key=True, limit="0.000001")
    agent.key = key if session else agent.key
    assert outcome(call(agent, session=session)) == (402, "tenant_daily_limit")
    assert "goes on by itself" in call(agent, session=session).json()["error"]["message"]
    ok(agent.admin.patch(f"/tenants/{agent.tenant}", json={"daily_limit_usd": "1"}))
    assert outcome(call(agent, session=session)) == 200
    assert [run["state"] for run in agent.runs] == ["running"]


def test_sessions_count_as_a_users_runs(new_backend):
    backend = new_backend()
    ok(backend.admin.patch(f"/tenants/{backend.tenant}", json={"runs_per_user_per_minute": 1}))
    outcomes = [outcome(call(backend, user="ada", session=session)) for session in "aab"]
    assert outcomes == [200, 200, (429, "run_rate_limit")]


def test_a_key_of_one_tenant_need_not_name_it_and_cannot_name_another(new_backend):
    backend, other = new_backend(), new_backend()
    backend.key = ok(backend.admin.post("/keys", json={"role": "service", "tenant": backend.tenant}))["key"]
    runs = {call(backend, tenant=tenant, session="a").headers["spendbrake-run"] for tenant in (None, backend.tenant)}
    assert len(runs) == 1
    assert outcome(call(backend, tenant=other.tenant)) == (403, "forbidden")


@pytest.mark.parametrize("agent_key", [False, True])
def test_other_credentials_cannot_choose_a_tenant_a_user_or_a_run(new_agent, seen, agent_key):
    agent, other = new_agent(agent_key=agent_key), new_agent()
    for named in ({"tenant": other.tenant}, {"user": "ada"}):
        for path in ("chat", "/openai/v1/responses/input_tokens"):
            assert outcome(call(agent, path, CHAT, **named)) == (403, "forbidden")
    assert seen.calls == []
    assert len({call(agent, session=session).headers["spendbrake-run"] for session in "ab"}) == 1


@pytest.mark.parametrize("user", ["山田\u3000太郎", "علی\u200cرضا"])
def test_a_users_name_may_be_in_any_script(new_backend, user):
    backend = new_backend()
    assert outcome(call(backend, user=user.encode(), session="a")) == 200
    assert backend.run["user"] == user


def test_bad_headers_are_named(new_backend, seen):
    backend = new_backend()
    assert "`Spendbrake-Tenant`" in call(backend, tenant=None).text
    assert outcome(call(backend, tenant="no such", session="a")) == (400, "unknown_tenant")
    assert outcome(call(backend, feature="nothing", session="a")) == (400, "unknown_feature")
    for user in ("x" * 201, b"\xff"):
        assert "`Spendbrake-User` must be" in call(backend, user=user).text
    assert "sent twice" in call(backend, user="ada", USER="bob").text
    assert (seen.calls, backend.runs) == ([], [])
    assert backend.openai.with_options(api_key=backend.key).models.list()


def test_a_tenant_that_is_first_seen_in_a_header_is_made_if_new_ones_are_allowed(new_backend, cleanup):
    backend = new_backend()
    cleanup.callback(backend.admin.patch, "/global", json={"new_tenant_limit_usd": None})
    ok(backend.admin.patch("/global", json={"new_tenant_limit_usd": "5"}))
    for session in (None, "a"):
        backend.tenant = unique("tenant")
        assert outcome(call(backend, session=session, user="ada")) == 200
        assert Decimal(ok(backend.admin.get(f"/tenants/{backend.tenant}"))["daily_limit_usd"]) == 5


def test_a_stream_without_a_run_is_cut_by_a_switch(new_backend):
    backend = new_backend()
    body = body_for("chat", script={"hang_after": 2}, stream=True)
    headers = {"x-api-key": backend.key, "Spendbrake-Tenant": backend.tenant}
    with backend.http.stream("POST", f"{backend.openai.base_url}chat/completions", json=body, headers=headers) as reply:
        ok(backend.admin.put(f"/switches/tenant/{backend.tenant}", json={"engaged": True, "reason": "a test"}))
        *_, last = (line for line in reply.iter_lines() if line)
    assert (json.loads(last[5:])["error"]["code"], backend.ended["estimated"]) == ("kill_switch", True)


def test_a_call_without_a_run_still_times_out(new_backend):
    backend = new_backend(call_timeout_s=1)
    assert outcome(call(backend, body=body_for("chat", script={"hang": True}))) == (504, "call_timeout")
    assert backend.ended["estimated"]
