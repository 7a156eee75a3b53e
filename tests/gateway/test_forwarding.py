"""What goes to the provider, and what comes back."""

import json
from decimal import Decimal

import anthropic
import openai
import pytest

from tests.gateway.conftest import APIS, PROVIDER_KEY, body_for, ok, said
from tests.support.ledger import unique
from tests.support.server import free_port

USAGE = {
    "chat": {"prompt_tokens": 10_000, "completion_tokens": 500, "total_tokens": 10_500}
    | {"prompt_tokens_details": {"cached_tokens": 8000}},
    "responses": {"input_tokens": 10_000, "output_tokens": 500, "total_tokens": 10_500}
    | {"input_tokens_details": {"cached_tokens": 8000, "cache_write_tokens": 0}}
    | {"output_tokens_details": {"reasoning_tokens": 100}},
    "messages": {"input_tokens": 100, "output_tokens": 200, "cache_read_input_tokens": 10_000}
    | {"cache_creation": {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000}},
}
COST = {"chat": "0.012", "responses": "0.012", "messages": "0.02205"}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_a_reply_with_thinking_and_tools_is_charged_its_usage(agent, api, stream):
    script = {"usage": USAGE[api], "thinking_tokens": 5, "text": "Hi", "tool_calls": [{"name": "look"}]}
    reply = agent.create(api, script=script, stream=stream)
    assert "look" in str(list(reply))
    (hold,) = agent.holds
    assert (hold["state"], hold["cost_usd"], hold["estimated"]) == ("settled", Decimal(COST[api]), None)


@pytest.mark.parametrize("given", ["x" * 400, ["x" * 200] * 2, list(range(100)), [list(range(50))] * 2])
def test_embeddings_are_held_and_charged(agent, given):
    assert agent.openai.embeddings.create(model="model-o", input=given, encoding_format="float").data
    assert agent.ended["cost_usd"] == Decimal("0.0002") <= agent.ended["amount_usd"] < Decimal("0.001")


def test_a_reply_too_large_to_keep_is_passed_on_and_charged(agent):
    reply = agent.post("/openai/v1/embeddings", {"model": "model-o", "input": ["word"] * 600, "dimensions": 3072})
    assert len(reply.content) > 7_000_000 and len(reply.json()["data"]) == 600
    assert (agent.ended["cost_usd"], agent.ended["estimated"]) == (Decimal("0.0012"), None)


def test_a_request_that_needs_no_change_keeps_its_length_and_its_headers(agent, seen):
    content = json.dumps(body_for("messages", "Ünïcödé: \\u003a"), indent=3).encode()
    headers = {"anthropic_beta": "a-2026,b-2027", "anthropic_version": "2023-06-01", "x_api_key": agent.key}
    private = {"cookie": "spendbrake_session=1", "x_forwarded_for": "10.0.0.1", "x_stainless_key": agent.key}
    assert agent.post("/anthropic/v1/messages?beta=true", content, **headers, **private).status_code == 200
    (call,) = seen.calls
    assert (call["query"], call["headers"]["content-length"]) == ("beta=true", str(len(content)))
    assert call["headers"].items() >= {"anthropic-beta": "a-2026,b-2027", "anthropic-version": "2023-06-01"}.items()
    assert (call["headers"]["authorization"], call["headers"]["x-api-key"]) == (f"Bearer {PROVIDER_KEY}", PROVIDER_KEY)
    assert not any(word in str(call) for word in ("sb_", "spendbrake_session", "10.0.0.1"))


def test_the_reply_says_what_remains_and_carries_no_cookie_in_either_direction(new_agent, seen):
    agent = new_agent(max_steps=2, max_usd="1", max_tokens=10_000)
    theirs = {"set-cookie": "a=b", "openai-organization": "org-1", "x-ratelimit-remaining-tokens": "7"}
    first, last = (agent.post("chat", body_for("chat", script={"headers": theirs})).headers for _ in range(2))
    hold = agent.holds[0]
    assert (first["spendbrake-reservation"], first["spendbrake-run"]) == (hold["id"], hold["run_id"])
    assert Decimal(first["spendbrake-remaining-usd"]) == 1 - hold["amount_usd"]
    assert Decimal(first["spendbrake-cost-usd"]) == hold["cost_usd"]
    assert [each["spendbrake-last-step"] for each in (first, last)] == ["false", "true"]
    assert (first["spendbrake-remaining-steps"], first["x-ratelimit-remaining-tokens"]) == ("1", "7")
    assert not {"set-cookie", "openai-organization"} & first.keys()
    assert "cookie" not in seen.calls[1]["headers"]


@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_a_providers_error_is_relayed_without_a_retry_and_releases_the_hold(agent, seen, status):
    reply = agent.post("chat", body_for("chat", script={"status": status, "headers": {"retry-after": "3"}}))
    assert (reply.status_code, reply.headers["retry-after"]) == (status, "3")
    assert reply.json()["error"]["message"] == "A simulated error."
    assert (agent.ended["state"], len(seen.calls)) == ("released", 1)


@pytest.mark.parametrize("quoted", [PROVIDER_KEY, "sk-provi********cdef"])
def test_an_error_that_quotes_the_providers_key_loses_it(agent, quoted):
    reply = agent.post("/openai/v1/responses/input_tokens", {"model": "model-o", "previous_response_id": quoted})
    assert (reply.status_code, "[redacted]" in reply.text, "cdef" in reply.text) == (400, True, False)
    reply = agent.post("responses", body_for("responses", previous_response_id=quoted))
    assert (reply.status_code, "[redacted]" in reply.text, "cdef" in reply.text) == (400, True, False)


def test_a_redirect_is_not_followed(agent, seen):
    reply = agent.post("chat", body_for("chat", script={"status": 307, "headers": {"location": "/v1/models"}}))
    assert (reply.status_code, agent.ended["state"], len(seen.calls)) == (502, "released", 1)


def test_a_provider_that_cannot_be_reached_charges_nothing(agent):
    slug, nobody = unique("gone"), f"http://127.0.0.1:{free_port()}/v1"
    ok(agent.admin.post("/providers", json={"slug": slug, "protocol": "openai", "base_url": nobody}))
    reply = agent.post(f"/{slug}/v1/chat/completions", body_for("chat"))
    assert (reply.status_code, reply.json()["error"]["code"], agent.ended["state"]) == (
        502,
        "provider_error",
        "released",
    )


def test_a_count_that_fails_or_that_the_provider_lacks_does_not_stop_the_run(new_agent, provider):
    agent, body = new_agent(max_tokens=25_000), body_for("chat", "word" * 10_000)
    for base_url, status, state in ((f"http://127.0.0.1:{free_port()}", 502, "running"), (provider, 400, "running")):
        slug = unique("other")
        ok(agent.admin.post("/providers", json={"slug": slug, "protocol": "openai", "base_url": base_url}))
        assert (agent.post(f"/{slug}/v1/chat/completions", body).status_code, agent.run["state"]) == (status, state)


def test_a_request_with_no_cap_gets_the_features_in_the_field_that_its_provider_reads(new_agent, provider, seen):
    agent, slug = new_agent(default_output_tokens=77), unique("local")
    ok(agent.admin.post("/providers", json={"slug": slug, "protocol": "openai", "base_url": f"{provider}/v1"}))
    chat = {"model": "model-o", "messages": said("Hello"), "max_tokens": None}
    ok(agent.post("chat", chat))
    ok(agent.post(f"/{slug}/v1/chat/completions", chat))
    ok(agent.post("responses", {"model": "model-o", "input": "Hello"}))
    to_openai, to_other, responses = seen.calls
    assert (to_openai["body"], to_other["body"]) == (chat | {"max_completion_tokens": 77}, chat | {"max_tokens": 77})
    assert responses["body"]["max_output_tokens"] == 77 and "authorization" not in to_other["headers"]
    assert [hold["held_output_tokens"] for hold in agent.holds] == [77] * 3
    assert agent.post("chat", chat).headers["spendbrake-added-cap"] == "77"

    capped = body_for("chat")
    assert "spendbrake-added-cap" not in agent.post("chat", capped).headers
    ok(agent.post(f"/{slug}/v1/chat/completions", capped))
    assert [call["body"] for call in seen.calls[-2:]] == [
        capped,
        {"model": "model-o", "messages": capped["messages"], "max_tokens": 500},
    ]


def test_free_paths_pass_until_the_run_is_stopped(agent, seen):
    assert "gpt-6-luna" in [model.id for model in agent.openai.models.list()]
    assert agent.openai.models.retrieve("gpt-6-luna").id == "gpt-6-luna"
    assert agent.anthropic.messages.count_tokens(model="model-a", messages=said("x" * 40)).input_tokens == 10
    assert agent.openai.responses.input_tokens.count(model="model-o", input="x" * 40).input_tokens == 10
    ok(agent.admin.post(f"/runs/{agent.run['id']}/stop", json={"reason": "operator"}))
    with pytest.raises(openai.APIStatusError, match="402"):
        agent.openai.models.list()
    with pytest.raises(anthropic.APIStatusError, match="402"):
        agent.anthropic.messages.count_tokens(model="model-a", messages=said("x"))
    assert (agent.holds, len(seen.calls)) == ([], 4)


def test_an_agent_cannot_end_the_gateways_hold(agent):
    with agent.create("chat", script={"hang_after": 1}, stream=True) as stream:
        path = f"/api/v1/reservations/{stream.response.headers['spendbrake-reservation']}"
        assert (
            agent.post(f"{path}/release", {}).status_code == agent.post(f"{path}/settle", {"usd": 0}).status_code == 403
        )


def test_a_list_of_models_takes_paging_but_no_credential_in_its_query(agent, seen):
    for query, status in ((f"key={agent.key}", 400), (f"key=%73{agent.key[1:]}", 400), ("limit=5", 200)):
        reply = agent.http.get(f"{agent.server.url}/openai/v1/models?{query}", headers={"x-api-key": agent.key})
        assert reply.status_code == status
    assert [call["query"] for call in seen.calls] == ["limit=5"]
