"""Errors and usage in the forms that services give them when they copy a protocol."""

import json
from types import SimpleNamespace

import pytest

from governance.gateway.bound import Bound
from governance.gateway.events import EventReader
from governance.gateway.protocols.anthropic.meters import MessagesMeter
from governance.gateway.protocols.gemini.meters import GeminiMeter
from governance.gateway.protocols.openai.meters import ChatMeter, ResponsesMeter
from governance.gateway.tally import Tally
from governance.pricing.catalog import Upstream

METERS = {"chat": ChatMeter, "responses": ResponsesMeter, "messages": MessagesMeter, "gemini": lambda: GeminiMeter("m")}
ERROR = {"message": "Busy"}
COUNTS = {"input_tokens": 1000, "output_tokens": 10}


def stream(*events):
    return b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in events)


def settled(api, reply, **asked):
    meter, is_stream = METERS[api](), isinstance(reply, bytes)
    if is_stream:
        EventReader(meter, bytes, bytes).feed(reply)
    else:
        meter.whole(json.dumps(reply).encode())
    hold = SimpleNamespace(id="h", run_id="r", model="m", held_input_tokens=5000, held_output_tokens=5000)
    return Tally(Bound(model="m", stream=is_stream, **asked), meter, Upstream("p", "", "", "")).settlement(hold, None)


ERRORS = [
    ("responses", {"type": "error", **ERROR}),
    ("chat", {"object": "error", **ERROR}),
    ("chat", stream({"object": "error", **ERROR})),
    ("chat", [{"error": ERROR}]),
    ("chat", {"success": False, "errors": [ERROR], "result": None}),
    ("chat", {"choices": [{"error": ERROR, "message": {"role": "assistant", "content": ""}}]}),
    *((api, b"event: error\ndata: %b\n\n" % data) for api in METERS for data in (b"Busy", b'{"message": "Busy"}')),
]


@pytest.mark.parametrize(("api", "reply"), ERRORS)
def test_an_error_before_any_output_costs_nothing(api, reply):
    settle = settled(api, reply)
    assert (settle.usd, settle.failed) == (0, True)


def test_an_error_after_some_output_is_not_free():
    settle = settled("chat", {"choices": [{"error": ERROR, "message": {"content": "Half of it"}}]})
    assert (settle.usd, settle.estimated) == (None, True)


USAGES = [
    ("chat", {"result": {"usage": {"prompt_tokens": 1000, "completion_tokens": 10}}, "errors": []}),
    ("chat", {"tokenUsage": {"inputTokens": 1, "outputTokens": 10, "cacheReadTokens": 9, "cacheWriteTokens": 990}}),
    ("chat", stream({"response": "", "usage": {"prompt_tokens": 1000, "completion_tokens": 10}})),
    ("chat", {"prompt_eval_count": 1000, "eval_count": 10}),
    ("chat", {"usage": {"tokens": COUNTS}}),
    ("chat", {"usage": {"total_input_tokens": 1000, "total_output_tokens": 4, "total_tokens": 1010}}),
    ("chat", {"usage": {"promptTokens": 1000, "completionTokens": 10}}),
    ("chat", {"usage": {"prompt_tokens": 0, "completion_tokens": 0, **COUNTS}}),
    ("chat", {"usage": {"prompt_tokens": 1000, "output_tokens": 10}}),
    ("responses", stream({"type": "response.done", "response": {"usage": COUNTS}})),
    (
        "responses",
        stream(
            {"type": "response.in_progress", "response": {"usage": {"input_tokens": 1000}}},
            {"type": "response.completed", "response": {"usage": COUNTS | {"input_tokens": 0}}},
        ),
    ),
    ("messages", stream({"type": "message_stop", "usage": COUNTS})),
    (
        "gemini",
        stream(
            {"usageMetadata": {"promptTokenCount": 1000}},
            {"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"candidatesTokenCount": 10}},
        ),
    ),
]


@pytest.mark.parametrize(("api", "reply"), USAGES)
def test_usage_is_exact_wherever_it_is_put(api, reply):
    settle = settled(api, reply)
    usage = settle.usage
    assert (usage.input_tokens, usage.output_tokens) == (1000, 10)
    assert not (usage.lacks_output or settle.estimated or settle.failed)


def test_searches_are_charged_when_the_last_event_leaves_out_the_output():
    items = [{"type": "web_search_call", "action": {"type": action}} for action in ("search", "open_page")]
    events = [{"type": "response.output_item.done", "item": item} for item in items]
    last = {"type": "response.completed", "response": {"output": [], "usage": COUNTS}}
    assert settled("responses", stream(*events, last), searches=3).usage.searches == 1
