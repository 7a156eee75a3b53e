"""Faults that users of other budget tools have reported."""

import base64
import random
from decimal import Decimal

import anthropic
import httpx2
import openai
import pytest

from tests.gateway.conftest import APIS, assert_estimated_within_its_hold, body_for, said

CHAT_USAGE = {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1500}


def test_four_choices_hold_the_output_four_times_and_the_input_once(agent):
    for n in (1, 4):
        assert len(agent.create("chat", str(n) * 4000, n=n).choices) == n
    one, four = agent.holds
    assert (four["held_input_tokens"], four["held_output_tokens"]) == (one["held_input_tokens"], 2000)
    assert four["amount_usd"] - one["amount_usd"] == Decimal("0.012")


def test_input_marked_for_an_hours_caching_is_counted_and_held_at_that_rate(new_agent, seen):
    agent = new_agent(limit="0.05")
    block = {"type": "text", "text": "x" * 40_000, "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    with pytest.raises(anthropic.APIStatusError) as refused:
        agent.create("messages", messages=[{"role": "user", "content": [block]}], max_tokens=1000)
    error = refused.value.body["error"]
    assert (refused.value.status_code, error["code"]) == (402, "tenant_daily_limit")
    assert error["spendbrake"]["requested"] == "0.075"
    assert seen.paths == ["/v1/messages/count_tokens"]


@pytest.mark.parametrize("api", APIS)
def test_a_two_megabyte_image_is_held_as_an_image(new_agent, seen, api):
    agent, data = new_agent(feature="default"), base64.b64encode(random.Random(1).randbytes(1_500_000)).decode()
    url = f"data:image/png;base64,{data}"
    image = {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url, "detail": "auto"},
        "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
    }[api]
    text = {"type": "input_text" if api == "responses" else "text", "text": "What is this?"}
    sent = {"input" if api == "responses" else "messages": [{"role": "user", "content": [image, text]}]}
    agent.create(api, **sent)
    assert agent.ended["input_tokens"] <= agent.ended["held_input_tokens"] < 40_000
    (call,) = seen.calls
    assert call["body"] == body_for(api, **sent)


@pytest.mark.parametrize("asked", [False, True])
def test_a_stream_is_charged_its_usage_which_the_client_sees_only_if_it_asked(agent, seen, asked):
    options = {"stream_options": {"include_usage": True}} if asked else {}
    chunks = list(agent.create("chat", script={"usage": CHAT_USAGE}, stream=True, **options))
    assert seen.calls[0]["body"]["stream_options"] == {"include_usage": True}
    assert [chunk.usage.total_tokens for chunk in chunks if not chunk.choices] == [1500] * asked
    (hold,) = agent.holds  # With no waiting: it was settled before the last event was sent.
    assert (hold["cost_usd"], hold["estimated"]) == (Decimal("0.006"), None)


def test_usage_in_both_the_start_and_the_delta_is_counted_once(agent):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 10_000, "output_tokens": 200}
    with agent.anthropic.messages.stream(**body_for("messages", script={"usage": usage})) as stream:
        assert stream.get_final_message().usage.output_tokens == 200
    assert agent.ended["cost_usd"] == Decimal("0.0063")


@pytest.mark.parametrize("api", APIS)
def test_a_client_that_leaves_closes_the_upstream_call_and_is_charged_an_estimate(agent, seen, eventually, api):
    with agent.create(api, script={"hang_after": 1}, stream=True) as stream:
        next(stream)
    hold = agent.ended
    assert (hold["state"], hold["estimated"]) == ("settled", True)
    assert_estimated_within_its_hold(hold)
    eventually(lambda: seen.report()["closed_early"] == 1)


def test_an_error_event_is_relayed_and_the_reported_usage_charged(agent):
    script = {"usage": {"input_tokens": 1000, "output_tokens": 200}, "error_after": 1}
    with pytest.raises(anthropic.APIStatusError, match="A simulated error"):
        list(agent.create("messages", script=script, stream=True))
    assert (agent.ended["failed"], agent.ended["cost_usd"]) == (True, Decimal("0.003015"))


def test_an_error_event_with_no_usage_is_relayed_and_charged_an_estimate(agent):
    with pytest.raises(openai.APIError, match="A simulated error"):
        list(agent.create("chat", script={"error_after": 2}, stream=True))
    assert agent.ended["failed"]
    assert_estimated_within_its_hold(agent.ended)


@pytest.mark.parametrize("api", APIS)
def test_a_used_up_tenant_is_asked_once_and_the_provider_never(new_agent, seen, api):
    agent, sent = new_agent(limit="1"), []
    agent.admin.patch(f"/tenants/{agent.tenant}", json={"daily_limit_usd": "0"})
    with httpx2.Client(event_hooks={"request": [sent.append]}, trust_env=False, verify=False) as http:
        agent.openai = agent.openai.with_options(max_retries=openai.DEFAULT_MAX_RETRIES, http_client=http)
        agent.anthropic = agent.anthropic.with_options(max_retries=anthropic.DEFAULT_MAX_RETRIES, http_client=http)
        with pytest.raises((openai.APIStatusError, anthropic.APIStatusError), match="daily limit"):
            agent.create(api, **{"input" if api == "responses" else "messages": said("word " * 5000)})
    assert (len(sent), seen.calls) == (1, [])
