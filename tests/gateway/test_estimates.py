"""What a stream that ends without its usage is charged."""

import json
from types import SimpleNamespace

import pytest

from governance.gateway.endings import settlement
from tests.gateway.conftest import body_for
from tests.gateway.test_bounds import METERED, SEARCH, bound_of

CACHED = {"input_tokens": 10, "cache_read_input_tokens": 150_000, "output_tokens": 1}
START = {"type": "message_start", "message": {"usage": CACHED}}
TEXT = {"type": "content_block_delta", "delta": {"text": "word" * 25}}
CREATED = {"type": "response.created", "response": {}}
FAILED = {"type": "response.failed", "response": {"usage": None, "output": []}}
WEB = [{"type": "web_search"}]


def block(kind):
    return {"type": "content_block_start", "content_block": {"type": kind}}


def item(kind):
    return {"type": "response.output_item.added", "item": {"type": kind}}


def charged(api, events, **fields):
    """The usage, or None for the hold; and the input of one pass."""
    bound = bound_of(f"/{api}", body_for(api, stream=True, **fields))
    ask, meter = bound.order(api).ask, METERED[f"/{api}"].meter(bound)
    held = {"held_input_tokens": ask.input_tokens, "held_output_tokens": ask.output_tokens}
    for event in events:
        meter.event(json.dumps(event).encode())
    settle = settlement(
        SimpleNamespace(id="h", run_id="r", model=bound.model, provider=api, **held), bound, meter, "Cut"
    )
    assert settle.estimated
    return settle.usage, bound.input_tokens


@pytest.mark.parametrize(("before", "output"), [([], 1), ([block("text"), TEXT], 300), ([block("thinking")], 500)])
def test_an_error_event_is_charged_the_output_that_came_before_it(before, output):
    usage, _ = charged("messages", [START, *before, {"type": "error"}])
    assert (usage.input_tokens, usage.output_tokens) == (150_010, output)


@pytest.mark.parametrize("tools", [[], [SEARCH]])
def test_a_cut_while_thinking_is_charged_the_reported_input_and_the_cap(tools):
    usage, _ = charged("messages", [START, block("thinking")], tools=tools, cache_control={"ttl": "1h"})
    assert (usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens) == (150_000, 0, 500)


def test_a_cut_is_charged_a_further_pass_only_for_each_server_side_tool_that_started():
    usage, one_pass = charged("responses", [CREATED, item("reasoning")], tools=WEB)
    assert (usage.input_tokens, usage.output_tokens, usage.searches) == (one_pass, 500, 0)
    usage, _ = charged("responses", [CREATED, item("web_search_call")], tools=WEB)
    assert (usage.input_tokens, usage.searches) == (2 * one_pass + 15_000 + 500, 1)
    usage, _ = charged("messages", [START, block("server_tool_use")], tools=[SEARCH])
    assert (usage.input_tokens, usage.output_tokens, usage.searches) == (2 * 150_010 + 15_000 + 500, 1000, 1)


@pytest.mark.parametrize("events", [[], [CREATED, "unreadable"]])
def test_tools_that_may_have_started_unseen_are_charged_the_hold(events):
    assert charged("responses", events, tools=WEB)[0] is None


@pytest.mark.parametrize("tools", [[], WEB])
def test_a_response_that_fails_before_any_output_is_charged_one_pass_of_input(tools):
    usage, one_pass = charged("responses", [CREATED, FAILED], tools=tools)
    assert (usage.input_tokens, usage.output_tokens) == (one_pass, 0)
