"""Calls that end badly leave no hold, task or connection behind."""

import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from unittest.mock import AsyncMock, Mock

import anthropic
import httpx2
import openai
import psutil
import psycopg
import pytest

from governance.gateway import app
from governance.gateway.protocols.openai import Chat
from governance.ledger.commands.settle import Release
from governance.offload import Offload
from tenants.lock import TAKE_LOCK
from tests.gateway.conftest import APIS, PATHS, Agent, assert_estimated_within_its_hold, body_for, ok

RAISED = (openai.APIError, anthropic.APIError)
SWITCH = {"engaged": True, "reason": "a test", "message": "Paused for repairs."}


def send_and_never_read(agent, api, body):
    content, client = json.dumps(body).encode(), socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", agent.server.port))
    head = f"POST {PATHS[api]} HTTP/1.1\r\nhost: 127.0.0.1\r\nx-api-key: {agent.key}\r\ncontent-length: {len(content)}"
    client.sendall(head.encode() + b"\r\n\r\n" + content)
    return client


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("how", ["stop", "tenant", "feature"])
def test_a_stop_or_a_switch_cuts_a_stream_with_an_error_that_the_client_raises(agent, seen, eventually, api, how):
    stream = agent.create(api, script={"hang_after": 2}, stream=True)
    next(stream)
    if how == "stop":
        ok(agent.admin.post(f"/runs/{agent.run['id']}/stop", json={"reason": "operator"}))
    else:
        ok(agent.admin.put(f"/switches/{how}/{getattr(agent, how)}", json=SWITCH))
    with pytest.raises(RAISED) as cut:
        list(stream)
    assert ("credential_revoked" if how == "stop" else "Paused for repairs.") in str(cut.value.body)
    assert (agent.run["state"], agent.run["held_usd"], agent.ended["estimated"]) == ("stopped", "0.00", True)
    eventually(lambda: seen.report()["closed_early"] == 1)


def test_archiving_cuts_a_stream_and_refuses_an_agent_key_until_the_tenant_is_back(new_agent):
    agent = new_agent(agent_key=True)
    stream = agent.create("chat", script={"hang_after": 1}, stream=True)
    ok(agent.admin.patch(f"/tenants/{agent.tenant}", json={"archived": True}))
    with pytest.raises(openai.APIError, match="is archived"):
        list(stream)
    refused = agent.post("chat", body_for("chat"))
    assert (refused.status_code, refused.json()["error"]["code"]) == (403, "tenant_archived")
    ok(agent.admin.patch(f"/tenants/{agent.tenant}", json={"archived": False}))
    assert agent.post("chat", body_for("chat")).status_code == 200


def test_a_models_switch_cuts_only_that_models_streams(new_agent, cleanup):
    switched, other = new_agent(), new_agent()
    stream = switched.create("chat", script={"hang_after": 1}, model="model-cheap", stream=True)
    going_on = other.create("chat", script={"chunk_delay_s": 0.08}, stream=True)
    cleanup.callback(other.admin.put, "/switches/model/model-cheap", json=SWITCH | {"engaged": False})
    ok(other.admin.put("/switches/model/model-cheap", json=SWITCH))
    with pytest.raises(openai.APIError, match="model-cheap"):
        list(stream)
    assert list(going_on)[-1].choices[0].finish_reason == "stop"


def test_a_stream_that_has_not_begun_is_cut_too_but_a_plain_call_is_awaited(agent, seen, eventually):
    with ThreadPoolExecutor() as pool:
        hung = pool.submit(agent.post, "chat", body_for("chat", script={"hang": True}, stream=True))
        plain = pool.submit(agent.post, "chat", body_for("chat", script={"delay_s": 1}))
        eventually(lambda: seen.report()["total"] == 2)
        ok(agent.admin.post(f"/runs/{agent.run['id']}/stop", json={"reason": "operator"}))
    assert (hung.result().status_code, plain.result().status_code) == (402, 200)
    assert sorted(bool(hold["estimated"]) for hold in agent.holds) == [False, True]


@pytest.mark.parametrize(("limit", "reason"), [("call_timeout_s", "call_timeout"), ("deadline_s", "deadline")])
def test_a_hung_provider_is_left_at_the_timeout_or_the_deadline(new_agent, seen, eventually, limit, reason):
    plain, streaming = new_agent(agent_key=True, **{limit: 1}), new_agent(agent_key=True, **{limit: 1})
    with ThreadPoolExecutor() as pool:
        stream = pool.submit(lambda: list(streaming.create("messages", script={"hang_after": 1}, stream=True)))
        reply = plain.post("chat", body_for("chat", script={"hang": True}))
    assert reply.headers["x-should-retry"] == "false" and reply.json()["error"]["code"] == reason
    assert isinstance(stream.exception(), RAISED)
    for agent in (plain, streaming):
        assert agent.run["stop_reason"] == reason
        assert_estimated_within_its_hold(agent.ended)
    eventually(lambda: seen.report()["open"] == 0)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_a_broken_connection_is_an_error_and_is_charged_an_estimate(agent, api, stream):
    with pytest.raises(RAISED, match="broke"):
        list(agent.create(api, script={"drop_after": 1}, stream=stream))
    assert_estimated_within_its_hold(agent.ended)


@pytest.mark.parametrize("api", APIS)
def test_a_reply_with_no_usage_is_charged_the_hold(agent, api):
    ok(agent.post(api, body_for(api, script={"no_usage": True})))
    assert (agent.ended["cost_usd"], agent.ended["estimated"]) == (agent.ended["amount_usd"], True)


def test_a_cut_stream_whose_output_was_all_seen_is_charged_that_with_a_margin(agent):
    script = {"output_tokens": 100, "drop_after": 7}
    reply = agent.post("messages", body_for("messages", script=script, stream=True, max_tokens=9000))
    assert "event: error" in reply.text
    assert (agent.ended["estimated"], agent.ended["output_tokens"]) == (True, 134 + 200)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_input_of_a_stream_that_the_client_left_is_counted_by_the_provider(agent, seen, api):
    with agent.create(api, "word " * 8000, script={"hang_after": 1}, stream=True) as stream:
        next(stream)
    hold = agent.ended
    assert hold["held_input_tokens"] > 40_000 and 10_000 <= hold["input_tokens"] < 10_500
    assert seen.paths[1:] == ["/v1/responses/input_tokens"]


def test_a_plain_call_whose_client_left_is_charged_its_real_cost(agent, seen, eventually):
    script = {"delay_s": 0.5, "usage": {"prompt_tokens": 1000, "completion_tokens": 500}}
    with send_and_never_read(agent, "chat", body_for("chat", script=script)):
        eventually(lambda: seen.report()["total"])
    assert (agent.ended["cost_usd"], agent.ended["estimated"]) == (Decimal("0.006"), None)


def test_a_client_that_stalls_is_dropped(new_agent, gateway, seen, eventually):
    agent, worker = new_agent(call_timeout_s=1), psutil.Process(*gateway.pids("web"))
    script = {"output_tokens": 100_000, "chunks": 100_000}
    body = body_for("chat", script=script, max_completion_tokens=100_000, stream=True)
    with send_and_never_read(agent, "chat", body) as client:
        eventually(lambda: agent.holds)
        assert agent.ended["cost_usd"] == agent.ended["amount_usd"]
        eventually(lambda: client.getsockname() not in [each.raddr for each in worker.net_connections()])
    eventually(lambda: seen.report()["open"] == 0)


def test_with_the_ledger_held_up_no_call_goes_out_and_a_settle_waits_for_it(agent, gateway, seen):
    stream = agent.create("chat", script={"chunk_delay_s": 0.1}, stream=True)
    with psycopg.connect(gateway.database_url) as blocker:
        blocker.execute(TAKE_LOCK)
        reply = agent.post("chat", body_for("chat"))
        assert list(stream)[-1].choices[0].finish_reason == "stop"
    assert (reply.status_code, len(seen.calls)) == (503, 1)
    assert (agent.ended["state"], agent.ended["estimated"]) == ("settled", None)


def test_another_node_cuts_its_streams_and_settles_the_rest_before_it_exits(gateway, start_server, seen, http):
    node = start_server(beside=gateway, roles=("web",), env={"SPENDBRAKE_GRACE_S": 2})
    cut, finishing, outlasting = (Agent(node, http) for _ in range(3))
    stream = cut.create("chat", script={"hang_after": 1}, stream=True)
    ok(gateway.admin.put(f"/switches/tenant/{cut.tenant}", json=SWITCH))
    with pytest.raises(openai.APIError, match="kill switch"):
        list(stream)

    endless = outlasting.create("chat", script={"hang_after": 1}, stream=True)
    short = finishing.create("messages", script={"chunk_delay_s": 0.06}, stream=True)
    assert node.stop() == 0
    assert list(short)[-1].type == "message_stop"
    with pytest.raises((httpx2.TransportError, openai.APIError)):
        list(endless)
    ends = [(agent.holds[0]["state"], agent.holds[0]["estimated"]) for agent in (finishing, outlasting)]
    assert ends == [("settled", None), ("settled", True)]


def test_a_client_that_leaves_at_the_finish_reason_is_charged_the_real_cost(agent):
    with agent.create("chat", script={"chunks": 1, "chunk_delay_s": 0.05}, stream=True) as stream:
        next(chunk for chunk in stream if chunk.choices[0].finish_reason)
    assert (agent.ended["state"], agent.ended["estimated"]) == ("settled", None)


def test_a_fault_between_the_grant_and_the_call_releases_the_hold(monkeypatch):
    grant, writer = Mock(), Mock(submit=AsyncMock())
    monkeypatch.setattr(app.holding, "hold", AsyncMock(return_value=(grant, Mock())))
    monkeypatch.setattr(Chat, "changes", Mock(side_effect=MemoryError))
    body = Mock(is_large=False, read=AsyncMock(), examine=AsyncMock())

    async def call():
        gateway = app.Gateway(writer, Mock(), Offload())
        with pytest.raises(MemoryError):
            await gateway._meter(Mock(body=body), Chat())
        await gateway.close()

    asyncio.run(call())
    ending, _ = writer.submit.call_args.args
    assert (type(ending), ending.hold_id) == (Release, grant.hold.id)


def test_a_stream_outlives_its_finished_run_but_not_a_switch(agent):
    stream = agent.create("chat", script={"chunks": 500, "output_tokens": 500, "chunk_delay_s": 0.05}, stream=True)
    ok(agent.admin.post(f"/runs/{agent.run['id']}/finish", json={}))
    for _ in range(8):  # Longer than a poll.
        next(stream)
    ok(agent.admin.put(f"/switches/tenant/{agent.tenant}", json=SWITCH))
    with pytest.raises(openai.APIError, match="kill switch"):
        list(stream)
