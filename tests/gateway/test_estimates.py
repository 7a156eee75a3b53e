"""What a stream that ends without its usage is charged."""

import json
from types import SimpleNamespace

import pytest

from governance.gateway.tally import Tally
from governance.pricing.catalog import Upstream
from tests.gateway.conftest import body_for
from tests.gateway.test_bounds import METERED, SEARCH, bound_of

CACHED = {"input_tokens": 10, "cache_read_input_tokens": 150_000, "output_tokens": 1}
START = {"type": "message_start", "message": {"usage": CACHED}}
TEXT = {"type": "content_block_delta", "delta": {"text": "word" * 25}}
CREATED = {"type": "response.created", "response": {}}
THOUGHT = {"type": "content_block_delta", "delta": {"thinking": "word" * 25}}
SUMMARY = {"type": "response.reasoning_summary_text.delta", "delta": "Hm"}
WEB = [{"type": "web_search"}]


def block(kind):
    return {"type": "content_block_start", "content_block": {"type": kind}}


def item(kind):
    return {"type": "response.output_item.added", "item": {"type": kind}}


def chunk(**delta):
    return {"choices": [{"delta": delta}]}


@pytest.fixture
def charged(monkeypatch):
    """Gives the usage, or None for the hold; and the input of one pass. A number among the events is a wait."""
    now = [1.0]
    monkeypatch.setattr("governance.gateway.meters.time", SimpleNamespace(monotonic=lambda: now[0]))

    def charge(api, events, *, kind="other", counted=None, **fields):
        cap = {"chat": "max_completion_tokens", "responses": "max_output_tokens"}.get(api, "max_tokens")
        path = "/chat/completions" if api == "chat" else f"/{api}"
        bound = bound_of(path, body_for(api, stream=True, **{cap: 5000} | fields))
        ask, meter = bound.order(api).ask, METERED[path].meter(bound)
        held = {"held_input_tokens": ask.input_tokens, "held_output_tokens": ask.output_tokens}
        for event in events:
            if type(event) is int:
                now[0] += event
            else:
                meter.event(json.dumps(event).encode())
        meter.close()
        hold = SimpleNamespace(id="h", run_id="r", model=bound.model, **held)
        settle = Tally(bound, meter, Upstream(api, api, "", "", kind=kind)).settlement(hold, "Cut", counted)
        assert settle.estimated
        return settle.usage, bound.input_tokens

    return charge


@pytest.mark.parametrize(
    ("api", "events", "output"),
    [
        ("messages", [START, 9, block("text"), TEXT, 9, TEXT], 67 + 200),
        ("messages", [START, block("text"), TEXT, {"type": "error"}], 34 + 200),
        ("messages", [START, 2], 600 + 200),
        (
            "messages",
            [START, block("thinking"), 1, THOUGHT, 1, THOUGHT, block("text"), TEXT, 60, TEXT],
            134 + 600 + 200,
        ),
        ("messages", [START, block("thinking"), 60], 5000),
        ("responses", [CREATED, item("reasoning"), SUMMARY, 3, SUMMARY], 2 + 900 + 200),
        ("chat", [chunk(role="assistant"), 2, chunk(content="1"), 60, chunk(content="2")], 2 + 600 + 200),
        ("chat", [chunk(tool_calls=[{"index": 0, "type": "function", "function": {"arguments": "abcdef"}}])], 2 + 200),
        ("chat", [chunk(content="seen"), "unreadable"], 5000),
    ],
)
def test_output_counts_as_seen_and_hidden_reasoning_by_its_time_up_to_the_cap(charged, api, events, output):
    assert charged(api, events)[0].output_tokens == output


def test_a_fast_provider_is_taken_to_have_reasoned_faster(charged):
    assert charged("chat", [1], kind="groq")[0].output_tokens == 1000 + 200


def test_a_count_that_came_before_the_output_is_not_the_last_word(charged):
    early = {"choices": [], "usage": {"prompt_tokens": 70, "completion_tokens": 0}}
    usage, _ = charged("chat", [early, chunk(content="word" * 75)])
    assert (usage.input_tokens, usage.output_tokens) == (70, 100 + 200)


@pytest.mark.parametrize("tools", [[], [SEARCH]])
def test_input_that_was_reported_keeps_its_cache_rates(charged, tools):
    usage, _ = charged("messages", [START, block("thinking")], tools=tools, cache_control={"ttl": "1h"})
    assert (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens) == (150_010, 150_000, 0)


def test_the_providers_count_replaces_the_bound_unless_it_is_higher(charged):
    assert charged("responses", [CREATED], counted=7)[0].input_tokens == 7
    usage, one_pass = charged("responses", [CREATED], counted=10**6)
    assert usage.input_tokens == one_pass


def test_a_cut_is_charged_a_further_pass_only_for_each_server_side_tool_that_started(charged):
    usage, one_pass = charged("responses", [CREATED, item("reasoning")], tools=WEB)
    assert (usage.input_tokens, usage.searches) == (one_pass, 0)
    usage, _ = charged("responses", [CREATED, item("web_search_call")], tools=WEB)
    assert (usage.input_tokens, usage.searches) == (2 * one_pass + 15_000 + 200, 1)


def test_an_advisor_is_charged_only_once_a_tool_has_started(charged):
    advisor = [{"type": "advisor_20260301", "name": "advisor", "model": "model-big"}]
    assert charged("messages", [START, block("text"), TEXT], tools=advisor)[0].parts == ()
    assert charged("messages", [START, block("server_tool_use")], tools=advisor)[0].other_models == ["model-big"]


@pytest.mark.parametrize(
    ("events", "tools"),
    [
        ([], WEB),
        ([CREATED, "unreadable"], WEB),
        ([CREATED, item("code_interpreter_call")], [{"type": "code_interpreter"}]),
    ],
)
def test_tools_that_may_have_started_unseen_or_have_no_bound_are_charged_the_hold(charged, events, tools):
    assert charged("responses", events, tools=tools)[0] is None
