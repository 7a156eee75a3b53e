"""One request and one reply, through a guard and through the gateway: the same is held, sent and charged."""

import json
from contextlib import suppress
from decimal import Decimal

import httpx2
import pytest
from spendbrake import _scope
from spendbrake._results import result_body
from spendbrake.guards._turns import after_person, turn_of
from spendbrake.guards.langchain import Guard

from governance.gateway import conversation
from governance.gateway.protocols.anthropic.conversation import in_messages
from governance.gateway.protocols.openai.conversation import in_chat, in_responses
from governance.ledger.runs.tool_calls import read_result
from tests.sdk.guards import searched
from tests.sdk.world import MODEL

HI = [{"role": "user", "content": "Hi"}]
PICTURE = "data:image/png;base64," + "A" * 4000
FUNCTION = {"name": "look_up", "parameters": {"type": "object"}}
WEB, FILES = {"type": "web_search"}, {"type": "file_search", "vector_store_ids": ["1"], "max_num_results": 18}
CODE, DRAW = {"type": "code_interpreter", "container": {"type": "auto"}}, {"type": "image_generation"}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
FETCH = {"type": "web_fetch_20250910", "name": "web_fetch", "max_uses": 1}
PDF, LINK = "data:application/pdf;base64," + "A" * 8000, "https://example.com/a.pdf"
ADVISOR = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"}
AN_HOUR = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
COUNTS = {"input_tokens": 1000, "output_tokens": 100}


def saying(block):
    return [{"role": "user", "content": [block]}]


def chat(script=None, **body):
    return "/v1/chat/completions", {"model": MODEL, "messages": HI, **body}, script or {}


def responses(script=None, **body):
    return "/v1/responses", {"model": MODEL, "input": HI, **body}, script or {}


def messages(script=None, **body):
    return "/v1/messages", {"model": "claude-sonnet-4-6", "max_tokens": 1500, "messages": HI, **body}, script or {}


VECTORS = {
    "no cap": chat(),
    "tools and choices": chat(tools=[{"type": "function", "function": FUNCTION}], n=3, max_tokens=500),
    "a cap that is lowered": chat(max_tokens=128_000, stream=True),
    "an image": chat(messages=saying({"type": "image_url", "image_url": {"url": PICTURE}})),
    "a small image": chat(messages=saying({"type": "image_url", "image_url": {"url": PICTURE, "detail": "low"}})),
    "a chat that searches": chat(web_search_options={}),
    "a prediction": chat(prediction={"type": "content", "content": "bla " * 500}),
    "an error for a first chunk": chat({"error_after": 0}, stream=True),
    "a request that is turned away": chat({"status": 429}),
    "a detailed image": responses(input=saying({"type": "input_image", "image_url": PICTURE, "detail": "high"})),
    "a search and a page": responses({"extra": searched("search", "open_page")}, tools=[WEB]),
    "searches that are counted": responses({"extra": {"tool_usage": {"web_search": {"num_requests": 2}}}}, tools=[WEB]),
    "fewer file searches": responses({"extra": searched("file")}, tools=[FILES], max_tool_calls=20, stream=True),
    "hosted code": responses(tools=[CODE]),
    "hosted code that ran": responses({"extra": {"output": [{"type": "code_interpreter_call"}]}}, tools=[CODE]),
    "an image that was drawn": responses({"extra": {"output": [{"type": "image_generation_call"}]}}, tools=[DRAW]),
    "models to fall back on": chat(models=[MODEL, "gpt-6-luna"]),
    "a tier": responses(model="gpt-6-luna", service_tier="priority"),
    "an embedding": ("/v1/embeddings", {"model": MODEL, "input": [[1, 2, 3], [4]]}, {}),
    "Claude's image": messages(messages=saying({"type": "image", "source": {"type": "url", "url": PICTURE}})),
    "a cache write": messages({"usage": COUNTS | {"cache_creation_input_tokens": 500}}, system=[AN_HOUR], stream=True),
    "speed and region": messages(model="claude-opus-5", speed="fast", inference_geo="us"),
    "thinking that is lowered": messages(max_tokens=64_000, thinking={"type": "enabled", "budget_tokens": 50_000}),
    "fewer searches": messages(
        {"usage": COUNTS | {"server_tool_use": {"web_search_requests": 1}}}, tools=[SEARCH | {"max_uses": 8}]
    ),
    "a page that is cut": messages(tools=[FETCH]),
    "a file that is counted": responses(input=saying({"type": "input_file", "file_data": PDF})),
    "a file that nobody counts": chat(messages=saying({"type": "document_url", "document_url": PDF})),
    "a link that nobody counts": chat(messages=saying({"type": "document_url", "document_url": LINK})),
    "an advisor": messages(tools=[ADVISOR]),
    "tool search": messages(tools=[{"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}]),
    "an error before any output": messages({"error_after": 0}, stream=True),
}
CUT, LONG = {"drop_after": 40}, [{"role": "user", "content": "bla " * 2000}]
CUTS = {
    "chat": chat(CUT, reasoning_effort="none", n=2),
    "chat with an error": chat({"error_after": 40}, reasoning_effort="none"),
    "a chat that searches": chat(CUT, web_search_options={}),
    "input that is counted afterwards": responses(CUT, input=LONG),
    "a search that had not started": responses(CUT, tools=[WEB]),
    "input that was reported": messages(CUT | {"usage": COUNTS | {"cache_read_input_tokens": 500}}),
}


def roughly(sent):
    if isinstance(sent, dict):
        return {name: roughly(value) for name, value in sent.items()}
    return pytest.approx(sent, rel=0.005) if type(sent) is int else sent


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(verify=False, trust_env=False, headers={"anthropic-version": "2023-06-01"}) as client:
        yield client


def send_both_ways(world, http, path, body, script):
    def post(url, key):
        with suppress(httpx2.RemoteProtocolError):  # The provider may break off.
            http.post(url + path, json=body, headers={"authorization": f"Bearer {key}"})

    world.limit_feature(unbounded_call_usd="0.1")
    world.script(**script)
    provider = "anthropic" if path == "/v1/messages" else "openai"
    with world.run() as run, Guard(run), _scope.entered(_scope.changed(sender=_scope.Sender(provider=provider))):
        post(world.installation.provider_url, "real")
    with world.run() as run:
        post(f"{world.installation.server.url}/{provider}", run.credential)


@pytest.mark.parametrize(("path", "body", "script"), CUTS.values(), ids=CUTS)
def test_a_stream_that_is_cut_is_estimated_alike(world, http, eventually, path, body, script):
    send_both_ways(world, http, path, body | {"stream": True}, script | {"text": "bla " * 300, "chunks": 100})
    eventually(lambda: all(state == "settled" and estimated for state, _, estimated in world.endings), 5)
    (_, guards, _), (_, gateways, _) = world.endings
    assert float(guards) == pytest.approx(float(gateways), rel=0.02)


@pytest.mark.parametrize(("path", "body", "script"), VECTORS.values(), ids=VECTORS)
def test_the_same_is_held_sent_and_charged(world, http, path, body, script):
    send_both_ways(world, http, path, body, script)
    guards, gateways = world.holds
    # They differ by a few bytes of punctuation, and by the hash that stands in for an image.
    assert float(guards["amount_usd"]) == pytest.approx(float(gateways["amount_usd"]), rel=0.005, abs=0.0003)
    assert Decimal(guards["cost_usd"] or 0) == Decimal(gateways["cost_usd"] or 0)
    assert guards["estimated"] == gateways["estimated"]
    guards, gateways = (call["body"] for call in world.calls if call["path"].endswith(path))
    assert guards == roughly(gateways)


@pytest.mark.parametrize(
    "result",
    [
        "ok",
        "Denied after 31 ms",
        "Job 12 is pending",
        {"id": "a1b2c3d4e5", "state": "created"},
        [{"type": "text", "text": "Error: no"}],
    ],
)
def test_a_tools_result_is_read_alike(result):
    sent = json.dumps(result) if isinstance(result, dict) else result
    gateways, guards = (
        read_result(conversation.Answered("1", sent).text(), failed=False),
        result_body(result, failed=False),
    )
    assert (guards["result_length"], guards["result_state"]) == (gateways.length, gateways.state)


USER, ASSISTANT = HI[0], {"role": "assistant", "content": "Hello."}
CALLING = {"role": "assistant", "tool_calls": [{"id": "1", "function": FUNCTION}]}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "ok"}


@pytest.mark.parametrize("is_agent", [False, True])
@pytest.mark.parametrize(
    ("read", "sent"),
    [
        (in_chat, [USER]),
        (in_chat, [USER, ASSISTANT, USER]),
        (in_chat, [USER, CALLING, RESULT]),
        (in_chat, [USER, CALLING, RESULT, USER]),
        (in_chat, [USER, CALLING, RESULT, ASSISTANT, USER]),
        (
            in_responses,
            [USER, {"type": "function_call", "call_id": "1"}, {"type": "function_call_output", "call_id": "1"}],
        ),
        (in_messages, [USER, ASSISTANT, *saying({"type": "tool_result", "tool_use_id": "1"})]),
    ],
)
def test_a_persons_turn_is_found_alike(read, sent, is_agent):
    gateways = conversation.news(read(sent), is_agent=is_agent).after_person
    assert after_person(map(turn_of, sent), is_agent=is_agent) == gateways
