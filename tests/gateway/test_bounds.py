"""The hold covers what the call can take, and is tightened before it refuses a call that would fit."""

from decimal import Decimal

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.gateway import document
from governance.gateway.memory import Memory, Recall
from governance.gateway.protocols import PROTOCOLS
from governance.gateway.protocols.common import blocks, fields
from governance.ledger.holds.fitting import Size
from tenants.errors import Problem
from tests.gateway.conftest import APIS, body_for, ok, said

SEARCH = {"type": "web_search_20250305", "name": "web_search"}
PDF = {"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf"}}
COUNTING = {"chat": "/v1/responses/input_tokens", "responses": "/v1/responses/input_tokens"}


METERED = {
    path.removeprefix("/v1"): protocol.route("POST", path)
    for protocol in (PROTOCOLS["openai"], PROTOCOLS["anthropic"])
    for path in protocol.metered
}


def bound_of(path, body, recall=None):
    return METERED[path].bound(document.read(document.encode(body)), recall or Recall(Memory(), "owner"))


def ask(**fields):
    return bound_of("/messages", body_for("messages", **fields)).order("anthropic").ask


@pytest.mark.parametrize("api", APIS)
def test_a_prompt_whose_bytes_do_not_fit_is_counted_and_granted(new_agent, seen, api):
    agent = new_agent(max_tokens=25_000)
    agent.create(api, "word" * 10_000)
    assert seen.paths[0] == COUNTING.get(api, "/v1/messages/count_tokens")
    assert 10_000 <= agent.ended["held_input_tokens"] < 10_200


def test_a_call_that_extends_an_earlier_one_is_held_for_its_count_and_what_it_adds(agent, seen):
    messages = said("word" * 10_000)
    agent.create("chat", messages=messages)
    agent.create("chat", messages=[*messages, {"role": "assistant", "content": "Yes?"}, *said("more" * 100)])
    agent.create("chat", messages=said("Word" * 10_000))
    first, extending, other = (hold["held_input_tokens"] for hold in agent.holds)
    assert 10_400 < extending < 10_700 and first == other > 40_000 and len(seen.calls) == 3


def test_input_that_the_provider_keeps_is_counted_unless_it_is_known(new_agent, seen):
    agent, stranger = new_agent(), new_agent()
    first = agent.create("responses", "word" * 10_000)
    for caller in (agent, stranger):
        caller.create("responses", previous_response_id=first.id)
        assert 10_000 < caller.ended["input_tokens"] <= caller.ended["held_input_tokens"] < 10_300
    assert seen.paths.count("/v1/responses/input_tokens") == 1


def test_a_file_is_counted_once_in_a_conversation(agent, seen):
    messages = [{"role": "user", "content": [PDF]}]
    agent.create("messages", messages=messages)
    agent.create("messages", messages=[*messages, {"role": "assistant", "content": "Read."}, *said("And?")])
    assert seen.paths == ["/v1/messages/count_tokens", "/v1/messages", "/v1/messages"]
    assert all(hold["input_tokens"] <= hold["held_input_tokens"] < 1200 for hold in agent.holds)


def test_input_that_nobody_counts_is_held_as_a_full_context_or_refused_without_a_stop(new_agent):
    body = body_for("messages", thread={"type": "continue", "previous_message_id": "msg_1"})
    roomy, tight = new_agent(), new_agent(max_tokens=100_000)
    ok(roomy.post("messages", body))
    assert roomy.ended["held_input_tokens"] > 200_000
    reply = tight.post("messages", body)
    assert (reply.status_code, reply.json()["error"]["param"], tight.run["state"]) == (400, "thread", "running")


def test_searches_are_capped_held_and_charged(agent, seen):
    usage = {"input_tokens": 1000, "output_tokens": 200}
    usage["server_tool_use"] = {"web_search_requests": 3, "web_fetch_requests": 0}
    agent.create("messages", script={"usage": usage}, tools=[SEARCH])
    assert seen.calls[0]["body"]["tools"] == [SEARCH | {"max_uses": 3}]
    assert (agent.ended["cost_usd"], agent.ended["held_output_tokens"]) == (Decimal("0.036"), 2000)

    searched = [{"type": "web_search_call", "id": f"ws_{n}", "status": "completed"} for n in range(2)]
    script = {"usage": {"input_tokens": 1000, "output_tokens": 500}, "extra": {"output": searched}}
    ok(agent.post("responses", body_for("responses", script=script, tools=[{"type": "web_search"}])))
    assert (seen.calls[1]["body"]["max_tool_calls"], agent.ended["cost_usd"]) == (3, Decimal("0.026"))


def test_the_tier_asked_for_is_held_and_the_tier_served_is_charged(agent):
    price = {
        "model": "model-tiered",
        "input_per_mtok": "2",
        "output_per_mtok": "8",
        "tier_multipliers": {"priority": "2"},
    }
    ok(agent.admin.post("/prices", json=price))
    script = {
        "service_tier": "default",
        "usage": {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1500},
    }
    agent.create("chat", script=script, model="model-tiered", service_tier="priority")
    assert agent.ended["cost_usd"] == Decimal("0.006") < Decimal("0.008") < agent.ended["amount_usd"]


def test_a_call_over_its_limit_even_when_counted_stops_the_run(new_agent):
    agent = new_agent(max_tokens=5000)
    with pytest.raises(openai.APIStatusError) as refused:
        agent.create("responses", "word" * 10_000)
    assert (refused.value.code, refused.value.body["spendbrake"]["requested"]) == ("token_cap", 10_500)
    assert agent.run["stop_reason"] == "token_cap"


def test_each_cache_marker_sets_the_rate_at_which_input_is_held():
    short, long = {"cache_control": {"type": "ephemeral"}}, {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "a", **long}]}
    assert ask().cache_write == "none"
    assert ask(**short).cache_write == ask(system=[{"type": "text", "text": "a", **short}]).cache_write == "5m"
    assert ask(tools=[{"name": "a", **long}], **short).cache_write == "1h"
    assert ask(messages=[{"role": "user", "content": [result]}]).cache_write == "1h"
    assert bound_of("/responses", body_for("responses")).cache_write == "5m"
    assert bound_of("/responses", body_for("responses", prompt_cache_options={"ttl": "12h"})).cache_write == "1h"


def test_every_further_call_inside_the_provider_is_held():
    compacting = ask(context_management={"edits": [{"type": "compact_20260112"}]})
    assert compacting.output_tokens == 1000 and compacting.input_tokens > 2 * ask().input_tokens
    tools = [{"type": "advisor_20260301", "model": "adviser", "max_uses": 2, "max_tokens": 2000}]
    body = body_for("messages", tools=tools, fallbacks=[{"model": "second", "max_tokens": 100}])
    also = bound_of("/messages", body).order("anthropic").also
    assert [(model, each.output_tokens) for model, each in also] == [("adviser", 4000), ("second", 300)]
    fetching = body_for("messages", tools=[{"type": "web_fetch_20250910", "max_uses": 2}])
    assert bound_of("/messages", fetching).order("anthropic").windows == 2


def test_the_larger_of_two_caps_and_a_prediction_are_held():
    body = body_for("chat", max_tokens=900, prediction={"type": "content", "content": "x" * 1000})
    assert bound_of("/chat/completions", body).order("openai").ask.output_tokens > 1900


def test_an_image_hidden_in_a_tools_input_is_text():
    lookalike = {
        "type": "tool_use",
        "id": "1",
        "name": "a",
        "input": {"type": "image", "source": {"data": "x" * 90_000}},
    }
    assert ask(messages=[{"role": "assistant", "content": [lookalike]}]).input_tokens > 90_000


def test_a_changed_system_prompt_is_added_to_an_earlier_count():
    recall, body = Recall(Memory(), "owner"), body_for("messages", "x" * 4000, system="short")
    recall.keep_count(bound_of("/messages", body, recall), 1000)
    assert bound_of("/messages", body, recall).input_tokens == 1100
    assert bound_of("/messages", body | {"system": "y" * 50_000}, recall).input_tokens > 51_000
    assert bound_of("/messages", body, Recall(recall.memory, "another")).input_tokens > 4000


FIELDS = [*sorted(fields.METERED - fields.UNMETERABLE.keys()), "system", "thread", "fallbacks", "context_management"]
INNER = ["type", "role", "content", "output", "source", "image_url", "input_audio", "file", "tool", "tools", "id"]
INNER += ["tool_calls", "function", "arguments", "name", "call_id", "cache_control", "edits", "data", "text", "model"]
WORDS = ["assistant", "tool", "image", "image_url", "input_audio", "file", "document", "tool_use", "tool_addition"]
WORDS += [*blocks.CONTAINERS, "function_call", "namespace", "web_search", "advisor_1", "configuration_update", "{"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(INNER), inner, max_size=4),
    max_leaves=15,
)


@settings(max_examples=150)
@given(VALUES, st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2))
def test_any_json_is_bounded_or_refused(conversation, fields):
    body = {"model": "m", "max_tokens": 5, "messages": conversation, "input": conversation} | fields
    for path in sorted(METERED.keys() - {"/alpha/search"}):  # Its input is free.
        try:
            assert bound_of(path, body).order("p").ask.input_tokens > 0
        except Problem as problem:
            assert problem.code == "invalid"


def test_a_search_model_searches_unasked():
    for model in ("gpt-4o-search-preview-2025-03-11", "gpt-5-search-api"):
        assert bound_of("/chat/completions", body_for("chat", model=model)).searches == 1


def test_a_cache_marker_inside_a_search_result_counts():
    result = {"type": "search_result", "content": [{"type": "text", "text": "a", "cache_control": {"ttl": "1h"}}]}
    assert ask(messages=[{"role": "user", "content": [result]}]).cache_write == "1h"


def test_reasoning_in_plain_text_needs_no_count():
    thought = {"type": "reasoning", "id": "rs_1", "content": [{"type": "reasoning_text", "text": "Hm"}]}
    assert bound_of("/responses", body_for("responses", input=[thought])).unseen is None


def test_a_refusal_that_rests_on_a_guess_names_the_field_and_stops_nothing(new_agent):
    agent = new_agent(limit="0.05", agent_key=True)
    agent.create("messages")
    for path, body, field in [
        ("/openai/v1/embeddings", {"model": "model-o", "input": ["word" * 10_000]}, "input"),
        ("messages", body_for("messages", tools=[SEARCH | {"max_uses": 8}]), "tools"),
    ]:
        reply = agent.post(path, body)
        error = reply.json()["error"]
        assert (reply.status_code, error["param"], agent.run["state"]) == (400, field, "running")
        assert f"`{field}`" in error["message"]
    assert agent.tenant not in str(ok(agent.admin.get("/alerts")))
    hopeless = agent.post("/openai/v1/embeddings", {"model": "model-o", "input": ["word" * 60_000]})
    assert (hopeless.status_code, agent.run["state"]) == (402, "stopped")


def test_a_thinking_budget_that_is_a_float_is_lowered_too():
    bound = bound_of("/messages", body_for("messages", max_tokens=64_000, thinking={"budget_tokens": 32_000.0}))
    assert bound.granted(Size(4096)).changes == {"max_tokens": 4096, "thinking.budget_tokens": 2048}
