"""Replies that the simulated provider would never give, from a server that sends what it is told."""

import functools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.gateway.conftest import PROVIDER_KEY, body_for, ok
from tests.support.ledger import unique

ENDPOINTS = {
    "chat": ("openai", "/v1/chat/completions"),
    "responses": ("openai", "/v1/responses"),
    "embeddings": ("openai", "/v1/embeddings"),
    "messages": ("anthropic", "/v1/messages"),
    "gemini": ("gemini", "/v1beta/models/model-o:generateContent"),
}
ERROR = {"error": {"type": "overloaded_error", "message": "Overloaded"}}
READ = {"prompt_tokens": 1000, "completion_tokens": 0}
RESPONSE = {"usage": {"input_tokens": 1000, "output_tokens": 0}}
FINISHED = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}


class Canned(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        is_stream = request["user"].startswith("data:")
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        self.wfile.write(request["user"].encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def canned_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Canned) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def path_of(gateway, canned_url):
    @functools.cache
    def path(api, kind="together"):
        slug, (protocol, end) = unique("canned"), ENDPOINTS[api]
        values = {"slug": slug, "protocol": protocol, "kind": kind, "base_url": canned_url, "api_key": PROVIDER_KEY}
        ok(gateway.admin.post("/providers", json=values))
        return f"/{slug}{end}"

    return path


@pytest.fixture
def path(path_of):
    return path_of("chat")


@pytest.fixture
def answered(path_of, agent):
    """Gives the cost of a call that has this reply, and whether it is estimated. A list is a stream."""

    def call(api, reply, *, kind="together", by=agent, **fields):
        stream = type(reply) is list
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in reply) if stream else json.dumps(reply)
        body = {"input": "Hello"} if api == "embeddings" else body_for(api)
        answer = by.post(path_of(api, kind), body | {"model": "model-o", "stream": stream, "user": text} | fields)
        assert answer.status_code == 200, answer.text
        return float(by.ended["cost_usd"]), bool(by.ended["estimated"])

    return call


@pytest.mark.parametrize("stream", [False, True])
def test_an_error_inside_a_200_loses_the_providers_masked_key(agent, path, stream):
    error = json.dumps({"error": {"message": "Wrong key:\nsk-provi****cdef"}})
    reply = agent.post(path, body_for("chat", stream=stream, user=f"data: {error}\n\n" if stream else error))
    assert json.loads(reply.text.removeprefix("data: "))["error"]["message"] == "Wrong key:\n[redacted]"


@pytest.mark.parametrize("finished", [1, 2])
def test_a_stream_that_closes_before_every_choice_has_finished_ends_with_an_error(agent, path, finished):
    chunks = [{"choices": [{"index": index, "finish_reason": "stop"}]} for index in range(finished)]
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    reply = agent.post(path, body_for("chat", stream=True, n=2, user=events))
    assert ("event: error" in reply.text) == (finished == 1)


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("messages", [{"type": "error", **ERROR}]),
        ("messages", {"type": "error", **ERROR}),
        ("responses", [{"type": "error", "code": "server_error"}]),
        ("responses", [{"type": "response.created"}, {"type": "response.failed", "response": {"output": []}}]),
        ("chat", [{"choices": [{"delta": {"role": "assistant", "content": ""}}]}, ERROR]),
        ("chat", ERROR),
        ("chat", {"choices": None, "base_resp": {"status_code": 1002}}),
    ],
)
def test_an_error_before_any_output_costs_nothing(answered, agent, api, reply):
    assert answered(api, reply) == (0, False)
    assert (agent.ended["failed"], agent.run["tokens"]) == (True, 0)


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("chat", [FINISHED | {"x_groq": {"usage": READ}}]),
        ("chat", [{"choices": [FINISHED["choices"][0] | {"usage": READ}]}]),
        ("chat", [FINISHED | {"timings": {"prompt_n": 1000, "predicted_n": 0}}]),
        ("chat", [{"choices": [{}], "usage": READ}, FINISHED | {"usage": dict.fromkeys(READ, 0)}]),
        ("chat", {"usageMetadata": {"promptTokenCount": 1000}}),
        ("embeddings", {"usage": {"total_tokens": 1000}}),
        ("embeddings", {"meta": {"billed_units": {"input_tokens": 1000}}}),
    ],
)
def test_usage_is_found_wherever_a_service_puts_it(answered, api, reply):
    assert answered(api, reply) == (0.002, False)


def test_a_later_zero_does_not_erase_the_input(answered):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 10_000, "output_tokens": 0}}}
    delta = {"type": "message_delta", "usage": {"input_tokens": 0, "output_tokens": 1}}
    assert answered("messages", [start, delta, {"type": "message_stop"}]) == (0.020008, False)


@pytest.mark.parametrize(("kind", "cost"), [("openrouter", 0.006), ("together", 0.002)])
def test_a_stated_cost_is_believed_by_the_providers_kind(answered, kind, cost):
    assert answered("chat", [FINISHED, {"usage": READ | {"cost": 0.006}}], kind=kind) == (cost, False)


def test_opening_a_page_is_no_search(answered):
    output = [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "find_in_page")]
    assert answered("responses", RESPONSE | {"output": output}, tools=[{"type": "web_search"}]) == (0.012, False)


@pytest.mark.parametrize(
    ("ran", "charge"),
    [("mcp_call", (0.002, False)), ("code_interpreter_call", (0.002, True)), ("image_generation_call", (0.1684, True))],
)
def test_a_tool_whose_fee_the_reply_omits_makes_the_charge_an_estimate(answered, new_agent, ran, charge):
    reply, agent = RESPONSE | {"output": [{"type": ran}]}, new_agent(unbounded_call_usd="1")
    assert answered("responses", reply, by=agent, tools=[{"type": ran.removesuffix("_call")}]) == charge


def test_a_model_is_held_as_the_dearer_one_that_last_answered_for_it(answered, agent):
    for served in ("model-o", "model-cheap", "model-cheap"):
        answered("chat", {"model": served, "usage": READ}, kind="novita", model="model-cheap")
    first, second, third = (hold["amount_usd"] for hold in agent.holds)
    assert max(first, third) < second / 9


@pytest.mark.parametrize("cap", [500, None])
def test_a_list_of_fallbacks_is_held_and_raises_no_other_calls_hold(answered, agent, cap):
    call = {"kind": "openrouter", "model": "model-cheap", "max_completion_tokens": cap}
    assert answered("chat", {"model": "model-o", "usage": READ}, models=["model-o"], **call) == (0.002, False)
    answered("chat", {"usage": READ}, **call)
    with_fallback, without = (hold["amount_usd"] for hold in agent.holds)
    assert with_fallback > 5 * without


def test_input_that_nobody_can_count_is_held_as_a_large_context_where_the_row_has_none(answered, agent):
    document = [{"role": "user", "content": [{"type": "document_url", "document_url": "https://example.com/a.pdf"}]}]
    answered("chat", {"usage": READ}, model="mistral-small-latest", messages=document)
    assert agent.ended["held_input_tokens"] > 2**20


def test_a_stream_that_came_as_one_body_with_no_usage_is_charged_its_hold(answered, agent):
    charge = answered("chat", {"choices": [{"message": {"content": "Unmeasured"}}]}, stream=True)
    assert charge == (float(agent.ended["amount_usd"]), True)


@pytest.mark.parametrize(
    ("reply", "cost"),
    [
        ({"promptFeedback": {"blockReason": "MODEL_ARMOR"}, "usageMetadata": {"trafficType": "ON_DEMAND"}}, 0),
        ({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 1000}}, 0.002),
        ({"candidates": [{"content": {"parts": [{"text": " "}]}}], "usageMetadata": {"promptTokenCount": 1000}}, 0.002),
    ],
)
def test_a_gemini_reply_with_no_output_count_is_charged_what_was_read(path_of, agent, reply, cost):
    body = {"contents": [{"parts": [{"text": "Hello"}]}], "user": json.dumps(reply)}
    ok(agent.post(path_of("gemini", "google"), body))
    assert (float(agent.ended["cost_usd"]), agent.ended["estimated"]) == (cost, None)
