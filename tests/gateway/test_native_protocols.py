"""Gemini, Bedrock and Azure through the gateway, with their official clients."""

from contextlib import closing
from decimal import Decimal as D

import boto3
import openai
import pytest

from governance.demo.provider import marker
from tests.gateway import native
from tests.gateway.conftest import ARN, PROVIDER_KEY, ok, said
from tests.support import clients
from tests.support.waiting import eventually

SLOW = {"output_tokens": 400, "chunks": 400, "chunk_delay_s": 0.02}


@pytest.fixture
def connect(new_agent, cleanup):
    def connected(face, **options):
        agent = new_agent(**options)
        api = face(agent)
        cleanup.callback(api.client.close)
        return agent, api

    return connected


@pytest.fixture(params=[native.Gemini, native.Bedrock])
def face(request):
    return request.param


def cost(input_tokens, output_tokens):
    return (D(2) * input_tokens + D(8) * output_tokens) / 10**6


def test_a_plain_and_a_streamed_call_are_charged_exactly(face, connect, seen):
    agent, api = connect(face)
    assert api.plain(text="Hi", thinking_tokens=7) == "".join(api.stream(text="Hi")) != ""
    for hold, call in zip(agent.holds, seen.calls, strict=True):
        assert (hold["cost_usd"], hold["estimated"]) == (cost(*api.tokens_of(call)), None)
        assert hold["cost_usd"] <= hold["amount_usd"]
        assert PROVIDER_KEY in str(call["headers"]) and agent.key not in str(call)


def test_a_call_with_no_cap_gets_the_features_and_one_too_large_is_lowered(face, connect, seen):
    agent, api = connect(face, limit="0.10", default_output_tokens=300)
    api.plain(cap=None)
    api.plain(cap=100_000)
    assert [api.cap_of(call) for call in seen.calls[-1:]] == [agent.holds[1]["held_output_tokens"]]
    assert api.cap_of(seen.calls[0]) == 300 < api.cap_of(seen.calls[-1]) < 12_500


def test_a_refusal_is_raised_with_its_reason(face, connect, seen):
    _, api = connect(face, max_steps=1)
    api.plain()
    for call, code in ((api.plain, "step_cap"), (lambda: list(api.stream()), "credential_revoked")):
        with pytest.raises(api.Error, match="Spendbrake: ") as refused:
            call()
        assert api.refusal(refused.value) == (402, code)
    assert len(seen.calls) == 1


def test_a_switch_cuts_a_stream_and_the_client_raises(face, connect, seen):
    agent, api = connect(face)
    stream = api.stream(**SLOW)
    next(stream)
    ok(agent.admin.put(f"/switches/tenant/{agent.tenant}", json={"engaged": True, "reason": "A loop"}))
    with pytest.raises(api.Error, match="switch"):
        list(stream)
    assert agent.ended["estimated"] and 0 < agent.ended["cost_usd"] < agent.ended["amount_usd"]
    eventually(lambda: seen.report()["closed_early"])


@pytest.mark.parametrize("trouble", ["drop_after", "error_after"])
def test_a_stream_that_breaks_is_raised_and_estimated(face, connect, trouble):
    agent, api = connect(face)
    with pytest.raises(api.Error):
        list(api.stream(**{trouble: 2}))
    assert agent.ended["estimated"] and 0 < agent.ended["cost_usd"] < agent.ended["amount_usd"]


@pytest.mark.parametrize("script", [{"status": 429}, {"error_after": 0}])
def test_an_error_before_any_output_is_the_providers_and_costs_nothing(face, connect, script):
    agent, api = connect(face)
    with pytest.raises(api.Error, match="simulated error"):
        list(api.stream(**script))
    assert agent.ended["cost_usd"] == 0


def test_a_long_prompt_is_counted_before_it_is_refused(face, connect, seen):
    agent, api = connect(face, limit="0.05")
    assert "".join(api.stream("word " * 8000))
    assert "count" in seen.paths[0] and seen.calls[0]["query"] == ""
    assert agent.ended["held_input_tokens"] == agent.ended["input_tokens"]


def test_a_large_request_is_read_and_rewritten_like_a_small_one(face, connect, seen):
    agent, api = connect(face, default_output_tokens=300)
    api.plain("word " * 100_000, cap=None)
    assert api.cap_of(seen.calls[-1]) == 300 and agent.ended["cost_usd"] == cost(*api.tokens_of(seen.calls[-1]))


def test_boto3_needs_only_its_variables_and_does_not_retry_a_refusal(new_agent, monkeypatch):
    agent = new_agent(max_steps=1)
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", f"{agent.server.url}/bedrock")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", agent.key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "unused")
    call = {"modelId": "model-o", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    with closing(boto3.Session(region_name="us-east-1").client("bedrock-runtime")) as client:
        assert client.meta.endpoint_url.startswith(agent.server.url)
        client.converse(**call)
        with pytest.raises(client.exceptions.ServiceQuotaExceededException) as refused:
            client.converse(**call)
    assert refused.value.response["ResponseMetadata"]["RetryAttempts"] == 0


def test_bedrock_turns_away_an_access_key_that_is_not_ours(gateway, seen):
    client = clients.bedrock(f"{gateway.url}/bedrock", "AKIDEXAMPLE")
    with closing(client), pytest.raises(client.exceptions.AccessDeniedException, match="not a Spendbrake key"):
        client.converse(modelId="model-o", messages=[])
    assert seen.calls == []


def test_a_downgrade_changes_the_path(face, connect, seen):
    agent, api = connect(face, max_usd="0.002", on_limit="downgrade", fallback_model="model-cheap")
    api.plain()
    assert "/model-cheap" in seen.paths[-1] and agent.ended["model"] == "model-cheap"


@pytest.mark.parametrize("is_loop", [True, False])
def test_the_progress_rule_sees_tool_calls_and_results(face, connect, is_loop):
    agent, api = connect(face, stall_limit=3)
    steps = [({"at": 1}, "Nothing here") if is_loop else ({"at": n}, f"Found {'abcdefgh'[n]}") for n in range(8)]
    statuses = [agent.post(api.path(), api.tool_turns(steps[:done])).status_code for done in range(8)]
    assert (402 in statuses, agent.run["state"] != "running") == (is_loop, is_loop)
    assert statuses[:3] == [200] * 3


def test_geminis_searches_need_an_allowance_and_are_charged(connect, seen):
    search = {"model": "model-o", "contents": "Hi", "config": {"tools": [{"google_search": {}}]}}
    _, api = connect(native.Gemini)
    with pytest.raises(api.Error, match=r"400 INVALID_ARGUMENT.*unbounded_call_usd"):
        api.client.models.generate_content(**search)
    agent, api = connect(native.Gemini, unbounded_call_usd="0.50")
    api.client.models.generate_content(**search)
    assert (agent.ended["cost_usd"], agent.ended["estimated"]) == (
        cost(*api.tokens_of(seen.calls[0])) + D("0.02"),
        None,
    )


def test_gemini_embeds_counts_and_lists(connect, seen):
    agent, api = connect(native.Gemini)
    models = api.client.models
    assert len(models.embed_content(model="model-o", contents=["One", "Two"]).embeddings) == 2
    assert models.count_tokens(model="model-o", contents="Twelve bytes").total_tokens == 3
    assert next(iter(models.list())).name.startswith("models/gemini")
    assert [hold["cost_usd"] for hold in agent.holds] == [cost(2, 0)]


def test_a_key_in_geminis_query_is_refused(agent, seen):
    reply = agent.post(f"/gemini/v1beta/models/model-o:generateContent?key={agent.key}", {"contents": []})
    assert (reply.json()["error"]["status"], seen.calls) == ("INVALID_ARGUMENT", [])


def test_an_arn_reaches_bedrock_whole_and_is_priced_as_its_model(connect, seen):
    agent, api = connect(native.Bedrock)
    api.plain(model=ARN)
    assert seen.calls[0]["raw_path"] == f"/model/{ARN.replace(':', '%3A').replace('/', '%2F')}/converse"
    assert agent.ended["cost_usd"] == cost(*api.tokens_of(seen.calls[0]))


def test_bedrocks_thinking_budget_goes_under_the_cap_that_is_added(connect, seen):
    _, api = connect(native.Bedrock, default_output_tokens=4000)
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 10_000}}
    api.client.converse(**api.request("Hi", None, "model-o"), additionalModelRequestFields=thinking)
    assert seen.calls[0]["body"]["additionalModelRequestFields"]["thinking"]["budget_tokens"] == 2000


def test_a_path_that_is_not_served_is_an_error_in_the_clients_own_shape(connect, agent, http, seen):
    gemini, bedrock = connect(native.Gemini)[1], connect(native.Bedrock)[1]
    with pytest.raises(gemini.Error, match=r"404 NOT_FOUND.*cannot meter"):
        gemini.client.caches.create(model="model-o", config={"contents": "Hi"})
    with pytest.raises(bedrock.client.exceptions.ResourceNotFoundException, match="/converse"):
        bedrock.client.invoke_model(modelId="model-o", body=b"{}")
    with pytest.raises(bedrock.client.exceptions.ResourceNotFoundException, match="cannot meter"):
        bedrock.client.list_async_invokes()
    with pytest.raises(openai.NotFoundError, match="cannot meter"):
        azure(agent).images.generate(model="my-deployment", prompt="A cat")
    upload = http.post(f"{agent.server.url}/gemini/upload/v1beta/files", headers={"x-goog-api-key": agent.key})
    assert (upload.json()["error"]["status"], seen.calls) == ("NOT_FOUND", [])


def azure(agent, **options):
    options |= {"api_key": agent.key, "http_client": agent.http, "max_retries": 0, "api_version": "2025-04-01-preview"}
    return openai.AzureOpenAI(azure_endpoint=f"{agent.server.url}/azure", **options)


def test_azures_client_is_served_and_charged_as_its_deployment(agent, seen):
    client, named = azure(agent), {"model": "my-deployment"}
    client.chat.completions.create(**named, messages=said("Hi", model="gpt-4o-mini-2024-07-18"))
    assert list(client.chat.completions.create(**named, messages=said("Hi"), stream=True))
    client.embeddings.create(**named, input="Hi")
    client.responses.create(**named, input="Hi")
    assert client.models.list().data
    ok(agent.post("/azure/openai/v1/chat/completions", named | {"messages": said("Hi")}))
    ok(agent.post("/azure/v1/chat/completions", named | {"messages": said("Hi")}))
    deployment, v1 = "/openai/deployments/my-deployment", "/openai/v1/chat/completions"
    assert seen.paths == [
        *[f"{deployment}/chat/completions"] * 2,
        *(f"{deployment}/embeddings", "/openai/responses", "/openai/models", v1, v1),
    ]
    assert {call["headers"]["api-key"] for call in seen.calls} == {PROVIDER_KEY}
    assert seen.calls[0]["query"] == "api-version=2025-04-01-preview"
    assert all(hold["cost_usd"] == cost(hold["input_tokens"], hold["output_tokens"]) for hold in agent.holds)


def test_azure_is_held_for_the_deployment_in_the_path_whatever_the_body_names(agent):
    azure(agent, azure_deployment="my-deployment").chat.completions.create(model="model-cheap", messages=said("Hi"))
    assert agent.ended["amount_usd"] == cost(agent.ended["held_input_tokens"], agent.ended["held_output_tokens"])


def test_azures_client_raises_a_cut_and_then_a_refusal(agent):
    call = {"model": "my-deployment", "messages": [{"role": "user", "content": marker(**SLOW)}], "stream": True}
    stream = azure(agent).chat.completions.create(**call)
    next(stream)
    ok(agent.admin.put(f"/switches/tenant/{agent.tenant}", json={"engaged": True, "reason": "A loop"}))
    with pytest.raises(openai.APIError, match="switch"):
        list(stream)
    with pytest.raises(openai.APIStatusError, match="402"):
        azure(agent).chat.completions.create(**call)
