"""What real clients send, and what they need in order to read a refusal."""

import gzip
import json
import zlib
from compression import zstd
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import openai
import pytest

from tests.gateway.conftest import APIS, body_for, ok, said
from tests.support.ledger import unique

COMPRESS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}
MESSAGE = "Paused while we look into last night's bill."


def switch(agent, **state):
    ok(agent.admin.put(f"/switches/tenant/{agent.tenant}", json={"reason": "a test", "message": MESSAGE, **state}))


def add_provider(agent, provider, kind):
    values = {"slug": unique("provider"), "protocol": "openai", "base_url": f"{provider}/v1"}
    return ok(agent.admin.post("/providers", json=values | ({"kind": kind} if kind else {})))["slug"]


def refusal(reply):
    assert (reply.status_code, reply.headers["x-should-retry"]) == (402, "false")
    return reply.json()["error"]


@pytest.mark.parametrize(
    ("api", "path"),
    [
        ("messages", "/anthropic/messages"),
        ("messages", "/anthropic/v1/v1/messages"),
        ("messages", "/anthropic//v1/messages"),
        ("chat", "/openai/chat/completions"),
        ("responses", "/openai/v1//responses"),
    ],
)
def test_a_base_url_works_with_or_without_its_version(agent, api, path):
    assert agent.post(path, body_for(api)).status_code == 200
    assert agent.ended["cost_usd"] > 0


def test_models_are_listed_without_the_version_too(agent):
    assert openai.OpenAI(base_url=f"{agent.server.url}/openai", api_key=agent.key, http_client=agent.http).models.list()


@pytest.mark.parametrize("path", ["/openai/openai/files", "/openai/upload/v1beta/files", "/openai/assistants"])
def test_a_client_never_gets_the_consoles_page(agent, path):
    reply = agent.post(path, {})
    assert (reply.status_code, "cannot meter" in reply.json()["error"]["message"]) == (404, True)


@pytest.mark.parametrize("encoding", COMPRESS)
def test_a_compressed_body_is_read_and_sent_on_plain(agent, seen, encoding):
    body = body_for("responses", "Hello. " * 1000)
    ok(agent.post("responses", COMPRESS[encoding](json.dumps(body).encode()), content_encoding=encoding))
    (call,) = seen.calls
    assert (call["body"], "content-encoding" in call["headers"]) == (body, False)
    assert agent.ended["held_input_tokens"] > 7000


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_a_compressed_body_counts_as_it_expands_and_only_for_a_known_caller(agent, encoding):
    large = COMPRESS[encoding](b" " * 33 * 2**20)
    assert agent.post("chat", large, content_encoding=encoding).status_code == 413
    stranger = {"Authorization": "Bearer sb_agent_" + "0" * 48}
    assert agent.post("chat", large, content_encoding=encoding, **stranger).status_code == 401
    for content, named in ((b"{}", encoding), (b"{}", "br"), (large[:20], encoding)):
        assert agent.post("chat", content, content_encoding=named).status_code == 400


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_a_compressed_body_may_come_in_a_few_frames_but_not_in_thousands(agent, encoding):
    body, compress = json.dumps(body_for("chat")).encode(), COMPRESS[encoding]
    ok(agent.post("chat", compress(body[:20]) + compress(body[20:]), content_encoding=encoding))
    assert agent.post("chat", compress(b"") * 100_000, content_encoding=encoding).status_code == 413


def test_the_headers_of_codex_cross_in_both_directions(agent, seen):
    sent = {"x-codex-window-id": "w", "x-openai-subagent": "review", "thread-id": "t", "version": "0.177.4"}
    theirs = {"x-codex-turn-state": "s", "x-reasoning-included": "true"}
    reply = agent.post("responses", body_for("responses", script={"headers": theirs}), **sent)
    assert seen.calls[0]["headers"].items() >= sent.items()
    assert dict(reply.headers).items() >= theirs.items()


@pytest.mark.parametrize(
    ("kind", "model", "given", "sent"),
    [
        ("google", "model-o", "max_completion_tokens", "max_completion_tokens"),
        ("cerebras", "model-o", "max_completion_tokens", "max_completion_tokens"),
        ("cerebras", "model-o", "max_tokens", "max_tokens"),
        ("cerebras", "model-o", None, "max_completion_tokens"),
        ("ollama", "model-o", "max_completion_tokens", "max_tokens"),
        (None, "model-o", "max_completion_tokens", "max_tokens"),
        (None, "gpt-6-luna", None, "max_completion_tokens"),
    ],
)
def test_a_chat_request_gets_one_cap_that_its_provider_obeys(agent, seen, provider, kind, model, given, sent):
    body = {"model": model, "messages": said("Hello"), **({given: 4096} if given else {})}
    ok(agent.post(f"/{add_provider(agent, provider, kind)}/v1/chat/completions", body))
    assert seen.calls[0]["body"] == {"model": model, "messages": said("Hello"), sent: 4096}


def test_a_provider_that_rejects_stream_options_is_not_sent_them(agent, seen, provider):
    body = {"model": "model-o", "messages": said("Hello"), "max_tokens": 500, "stream": True}
    assert agent.post(f"/{add_provider(agent, provider, 'mistral')}/v1/chat/completions", body).status_code == 200
    assert seen.calls[0]["body"] == body


def test_a_compaction_goes_on_unchanged_and_is_charged_its_usage(agent, seen):
    usage = {"input_tokens": 1000, "output_tokens": 500}
    body = {"model": "model-o", "input": said("Hello", usage=usage), "tools": [{"type": "web_search"}]}
    assert ok(agent.post("/openai/v1/responses/compact", body))["object"] == "response.compaction"
    assert seen.calls[0]["body"] == body
    hold = agent.ended
    assert (hold["cost_usd"], hold["estimated"], hold["held_output_tokens"]) == (Decimal("0.006"), None, 10_000)


@pytest.mark.parametrize(
    ("commands", "usd"), [({"search_query": [{"q": "penguins"}]}, "0.01"), ({"open": [{"ref_id": "turn0"}]}, "0")]
)
def test_a_search_by_codex_is_charged_the_search_fee(agent, seen, commands, usd):
    body = {"id": "session", "model": "model-o", "commands": commands, "max_output_tokens": 10_000}
    assert ok(agent.post("/openai/v1/alpha/search", body))["output"]
    assert (seen.calls[0]["body"], agent.ended["cost_usd"]) == (body, Decimal(usd))


def test_a_search_that_does_not_fit_is_refused_like_any_call(new_agent):
    reply = new_agent(limit="0.005").post("/openai/v1/alpha/search", {"model": "model-o"})
    assert refusal(reply)["code"] == "tenant_daily_limit"


def test_only_codex_is_told_to_use_up_its_retries_at_once(agent):
    switch(agent, engaged=True)
    assert "retry-after" not in agent.post("responses", body_for("responses")).headers
    assert agent.post("responses", body_for("responses"), originator="codex_exec").headers["retry-after"] == "0"


def test_moderation_passes_where_it_is_free(agent, seen, provider):
    assert ok(agent.post("/openai/v1/moderations", {"input": "Hello"}))["results"]
    slug = add_provider(agent, provider, "mistral")
    assert "charges for" in agent.post(f"/{slug}/v1/moderations", {"input": "Hello"}).text
    assert (seen.paths, agent.holds) == (["/v1/moderations"], [])


@pytest.mark.parametrize("agent_key", [False, True])
def test_a_refusal_gives_the_switchs_message_and_then_says_that_the_run_waits(new_agent, agent_key):
    agent = new_agent(agent_key=agent_key)
    ok(agent.post("chat", body_for("chat")))
    switch(agent, engaged=True)
    for api in APIS:
        assert MESSAGE in refusal(agent.post(api, body_for(api)))["message"]
    switch(agent, engaged=False, resume=False)
    error = refusal(agent.post("chat", body_for("chat")))
    assert error["code"] == "credential_revoked"
    assert "waits for a decision" in error["message"] and "is engaged" not in error["message"]


def test_a_refusal_says_when_the_limit_resets(new_agent):
    agent = new_agent(limit="0.000001", agent_key=True)
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    for _ in range(2):
        assert f"resets at {tomorrow:%Y-%m-%d} 00:00 UTC" in refusal(agent.post("chat", body_for("chat")))["message"]


def test_a_cut_responses_stream_ends_in_an_event_like_its_others(agent):
    body = body_for("responses", script={"hang_after": 3}, stream=True)
    url, headers = f"{agent.server.url}/openai/v1/responses", {"x-api-key": agent.key}
    with agent.http.stream("POST", url, json=body, headers=headers) as reply:
        switch(agent, engaged=True)
        events = [json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:")]
    assert [event["sequence_number"] for event in events] == [0, 1, 2, 3]
    assert (events[-1]["type"], MESSAGE in events[-1]["error"]["message"]) == ("error", True)
