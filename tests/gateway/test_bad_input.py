"""Requests that are refused before anything goes to the provider."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from governance.gateway import bodies
from governance.gateway.bodies import LIMIT, ROOM, SHARE, Body, Room
from tenants.errors import Problem
from tests.gateway.conftest import body_for

CHAT = b'"model":"model-o","messages":[{"role":"user","content":"a:b"}]'
CODE = {"type": "code_interpreter", "container": {"type": "auto"}}
RUN_CODE = {"type": "code_execution_20260521", "name": "code_execution"}
ADDED_LATER = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": RUN_CODE}}


@pytest.fixture
def refused(agent, seen):
    def check(path, body, status, named, **headers):
        reply = agent.post(path, body, **headers)
        assert reply.status_code == status, reply.text
        assert named in reply.json()["error"]["message"]
        assert (reply.json().get("type") == "error") == ("messages" in path or "anthropic" in path)

    yield check
    assert (seen.calls, agent.holds, agent.run["state"]) == ([], [], "running")


def test_broken_or_ambiguous_json_is_refused(refused):
    for body in (b"", b"{", b"[]", b"\xff\xfe", b'{"model":"\xff"}', b'{"n":NaN}', b"{}{}"):
        refused("chat", body, 400, "JSON")
    refused("chat", b'{"n":1e999,%b}' % CHAT, 400, "`n` must be a whole number")
    refused("chat", b'{"user":"cut \\ud83d"}', 400, "lone surrogate")
    refused("messages", b'{"a":' + b"[" * 100_000, 400, "nested")
    refused("chat", b'{"a":[' + b"[]," * 1_000_000 + b"0]}", 413, "commas")
    refused("chat", body_for("chat", messages=[{}] * 100_001), 400, "100,000 items")
    refused("chat", b'{"max_tokens":9999,%b,"max_tokens":1}' % CHAT, 400, "`max_tokens` appears twice")
    refused("chat", b'{"mod\\u0065l":"dear",%b}' % CHAT, 400, "`model` appears twice")
    refused("chat", b'{"n":9,"n":1,"user":"\\u003a",%b}' % CHAT, 400, "`n` appears twice")
    refused("chat", b'{"tools":[{"type":"mcp","type":"function"}],%b}' % CHAT, 400, "`type` appears twice")
    refused("chat", body_for("chat", MAX_TOKENS=9999), 400, "must be spelled")


def test_a_bound_that_a_server_could_read_otherwise_is_refused(refused):
    for cap in (0, -1, "9999", 1.5, True, 10**30):
        refused("chat", body_for("chat", max_tokens=cap), 400, "max_tokens")
    refused("chat", body_for("chat", n="4"), 400, "`n`")
    refused("chat", body_for("chat", stream="yes"), 400, "`stream`")
    refused("messages", body_for("messages", max_tokens=None), 400, "max_tokens")
    for model in (None, 7, "", "a\r\nb", "m" * 300):
        refused("responses", body_for("responses", model=model), 400, "`model`")
    refused("/openai/v1/embeddings", {"model": "model-o", "input": [{"image": "x"}]}, 400, "`input`")


def test_what_cannot_be_priced_or_bounded_is_refused_by_name(refused):
    for api, fields, named in [
        ("chat", {"model": "made-up"}, "made-up"),
        ("chat", {"models": "dearer"}, "models"),
        ("chat", {"tools": [{"type": "browser_search"}]}, "browser_search"),
        ("responses", {"background": True}, "background"),
        ("responses", {"prompt": {"id": "pmpt_1"}}, "stored prompt"),
        ("responses", {"multi_agent": {"enabled": True}}, "multi_agent"),
        ("responses", {"reasoning": {"mode": "pro"}}, "reasoning.mode"),
        ("responses", {"tools": [CODE]}, "code_interpreter"),
        ("responses", {"tools": [{"type": "image_generation"}]}, "image_generation"),
        ("responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, "shell"),
        ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}, "mcp"),
        ("responses", {"input": [{"type": "additional_tools", "tools": [CODE]}]}, "code_interpreter"),
        ("responses", {"input": [{"type": "configuration_update", "tools": {"add": [CODE]}}]}, "code_interpreter"),
        ("messages", {"tools": [RUN_CODE]}, "code_execution"),
        ("messages", {"tools": [{"type": "invented_20270101"}]}, "invented"),
        ("messages", {"tools": [{"type": "advisor_20260301", "model": "made-up"}]}, "made-up"),
        ("messages", {"messages": [{"role": "system", "content": [ADDED_LATER]}]}, "code_execution"),
        ("messages", {"mcp_servers": [{"name": "a"}]}, "MCP"),
        ("messages", {"fallbacks": "default"}, "fallbacks"),
        ("messages", {"fallbacks": [{"model": "made-up"}]}, "made-up"),
    ]:
        refused(api, body_for(api, **fields), 400, named)


def test_no_other_path_or_query_gets_through(refused):
    body = body_for("chat")
    for path in ("batches", "images/generations", "chat/completions/", "models/%2e%2e/batches"):
        refused(f"/openai/v1/{path}", body, 404, "cannot meter POST /v1/")
    refused("/anthropic/v1/messages/batches", body, 404, "/v1/messages/batches")
    refused("/openai/v1/messages", body_for("messages"), 404, "speaks the openai protocol")
    refused("/nobody/v1/chat/completions", body, 404, "no provider 'nobody'")
    refused("/openai/v1/chat/completions?model=dearer", body, 400, "query")


def test_reading_is_only_for_models(agent, seen):
    for path in ("responses/resp_1", "files", "models/%2e%2e/files", "models/a%3Fb", "chat/completions"):
        reply = agent.http.get(f"{agent.server.url}/openai/v1/{path}", headers={"x-api-key": agent.key})
        assert reply.status_code == 404
    assert seen.calls == []


def test_only_a_run_credential_or_an_agent_key_is_let_in(refused, gateway):
    for key, status in (("sk-real-key", 401), ("sb_agent_" + "0" * 48, 401), (gateway.admin_key, 403)):
        refused("chat", body_for("chat"), status, "run credential", Authorization=f"Bearer {key}")
        refused("messages", body_for("messages"), status, "run credential", Authorization="none", x_api_key=key)


def test_a_body_over_32_mib_is_refused_whether_or_not_it_says_its_length(refused, agent):
    refused("messages", b" " * (32 * 2**20 + 1), 413, "32 MiB")
    url, headers = f"{agent.server.url}/openai/v1/responses", {"x-api-key": agent.key}
    assert agent.http.post(url, content=(b" " * 2**20 for _ in range(33)), headers=headers).status_code == 413


def test_more_of_the_largest_bodies_than_there_is_room_for_all_get_through(agent):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 31 * 2**20}}
    body = json.dumps(body_for("messages", messages=[{"role": "user", "content": [image]}])).encode()
    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(lambda _: agent.post("messages", body).status_code, range(5))) == [200] * 5


def test_large_bodies_take_turns_in_the_order_of_their_arrival():
    async def queue():
        room = Room()
        room.ask(ROOM - SHARE, "another")
        turns = [room.ask(size, owner) for owner, size in enumerate((SHARE - 10, 20, 20, 5))]
        assert [turn.done() for turn in turns] == [True, False, False, False]
        turns[1].cancel()
        room.give_back(10, 0)
        assert [turn.done() for turn in turns[2:]] == [True, False]

    asyncio.run(queue())


def test_one_credentials_stalled_uploads_leave_room_for_others_and_are_dropped(monkeypatch):
    monkeypatch.setattr(bodies, "SILENT_FOR_S", 0.01)

    async def stall():
        room = Room()
        turns = [room.ask(LIMIT, owner) for owner in ("stalled",) * 4 + ("other",)]
        assert [turn.done() for turn in turns] == [True, True, False, False, True]
        with pytest.raises(Problem, match="No more of the request's body"):
            await Body(room, None).read(asyncio.Queue().get, "other")

    asyncio.run(stall())


def test_a_base_url_without_a_slug_is_answered_with_the_right_one(refused, gateway):
    for path in ("/v1/chat/completions", "/responses"):
        refused(path, body_for("chat"), 404, f"{gateway.url}/openai/v1,")
    for path in ("/v1/messages", "/messages"):
        refused(path, body_for("messages"), 404, f"{gateway.url}/anthropic,")


def test_a_body_of_many_values_is_read_elsewhere_and_still_extends_a_known_conversation(agent):
    said = [{"role": "user", "content": "a, " * 30_000}]
    for messages in (said, [*said, {"role": "user", "content": "More."}]):
        reply = agent.post("chat", {"model": "model-o", "messages": messages})
        assert reply.status_code == 200, reply.text
    first, second = agent.holds
    assert second["held_input_tokens"] < first["input_tokens"] + 1000 < first["held_input_tokens"]
    refused = agent.post("chat", {"model": "model-o", "messages": said, "max_tokens": -1})
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "max_tokens")
