"""Calls that are shrunk to fit, as the provider and the client see them."""

from decimal import Decimal

import pytest

from tests.gateway.conftest import APIS, body_for, ok

CAP_FIELD = {"chat": "max_completion_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}
SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": 8}


def greedy(api, text="", script=None, **fields):
    return body_for(api, text, script, **{CAP_FIELD[api]: 128_000} | fields)


@pytest.mark.parametrize("api", APIS)
def test_a_greeting_with_the_whole_output_as_its_cap_is_answered(new_agent, seen, api):
    agent = new_agent(limit="0.50")
    reply = agent.post(api, greedy(api))
    (sent,) = seen.calls  # It had to be lowered whatever its input, so it was not counted first.
    assert reply.status_code == 200
    assert int(reply.headers["spendbrake-lowered-cap"]) == sent["body"][CAP_FIELD[api]]
    assert Decimal("0.24") < agent.ended["amount_usd"] < Decimal("0.26")
    assert agent.ended["lowered"] == {"max_output_tokens": {"from": 128_000, "to": sent["body"][CAP_FIELD[api]]}}


def test_a_call_that_fits_once_it_is_counted_is_not_touched(new_agent, seen):
    body = greedy("messages", "word " * 20_000)
    reply = new_agent(limit="2.05").post("messages", body)
    assert "spendbrake-lowered-cap" not in reply.headers
    assert seen.calls[-1]["body"] == body


def test_the_cap_that_we_add_is_lowered_too(new_agent, seen):
    reply = new_agent(limit="0.02").post("responses", body_for("responses", max_output_tokens=None))
    cap = seen.calls[-1]["body"]["max_output_tokens"]
    assert 1024 < cap < 2500
    assert reply.headers["spendbrake-added-cap"] == reply.headers["spendbrake-lowered-cap"] == str(cap)


@pytest.mark.parametrize(("budget", "becomes"), [(127_999, 4095), (64_000, 2048), (5000, 1024), (2000, 2000)])
def test_a_thinking_budget_stays_under_the_cap(new_agent, seen, budget, becomes):
    ok(
        new_agent(limit="0.10").post(
            "messages", greedy("messages", thinking={"type": "enabled", "budget_tokens": budget})
        )
    )
    sent = seen.calls[-1]["body"]
    assert (sent["max_tokens"], sent["thinking"]) == (4096, {"type": "enabled", "budget_tokens": becomes})


def test_searches_are_lowered_only_after_the_cap(new_agent, seen):
    own = {"name": "note", "input_schema": {"type": "object"}}
    roomy = new_agent(limit="20").post("messages", greedy("messages", tools=[own, SEARCH]))
    assert seen.calls[-1]["body"]["tools"] == [own, SEARCH]
    assert "spendbrake-lowered-cap" in roomy.headers and "spendbrake-lowered-uses" not in roomy.headers

    agent = new_agent(limit="0.50")
    tight = agent.post("messages", greedy("messages", tools=[own, SEARCH]))
    assert seen.calls[-1]["body"]["tools"] == [own, SEARCH | {"max_uses": 3}]
    assert tight.headers["spendbrake-lowered-uses"] == "3"
    assert agent.ended["amount_usd"] <= Decimal("0.50")


def test_hosted_calls_in_responses_are_lowered(new_agent, seen):
    ok(new_agent(limit="0.10").post("responses", greedy("responses", tools=[{"type": "web_search"}], max_tool_calls=9)))
    assert seen.calls[-1]["body"]["max_tool_calls"] == 1


def test_an_advisor_s_and_a_fallback_s_caps_are_lowered_with_the_call_s(new_agent, seen):
    advisor = {"type": "advisor_20260301", "name": "advisor", "model": "model-o"}
    fallbacks = [{"model": "model-cheap", "max_tokens": 64_000}]
    ok(new_agent(limit="2").post("messages", greedy("messages", tools=[advisor], fallbacks=fallbacks)))
    sent = seen.calls[-1]["body"]
    assert sent["max_tokens"] == sent["tools"][0]["max_tokens"] == sent["fallbacks"][0]["max_tokens"] < 10_000


def test_a_tool_search_passes_on_the_default_feature(new_agent, seen):
    tools = [{"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}]
    ok(new_agent(feature="default").post("messages", body_for("messages", tools=tools, max_tokens=4096)))
    assert seen.calls[-1]["body"]["max_tokens"] == 4096


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("responses", {"tools": [{"type": "code_interpreter", "container": {"type": "auto"}}]}),
        ("responses", {"tools": [{"type": "image_generation"}]}),
        ("messages", {"mcp_servers": [{"type": "url", "url": "https://example.com", "name": "a"}]}),
    ],
)
def test_what_has_no_bound_passes_with_the_feature_s_amount_held_on_top(new_agent, seen, api, fields):
    agent, body = new_agent(), body_for(api, **fields)
    error = agent.post(api, body).json()["error"]
    assert (error["param"], "unbounded_call_usd" in error["message"]) == (*fields, True)
    ok(agent.admin.patch(f"/features/{agent.feature}", json={"unbounded_call_usd": "1"}))
    ok(agent.post(api, body))
    assert seen.calls[-1]["body"] == body
    assert agent.ended["cost_usd"] < 1 < agent.ended["amount_usd"]


def test_a_greedy_client_spends_nine_tenths_of_its_limit_and_never_more(new_agent):
    agent, body = new_agent(limit="0.50"), greedy("messages", "word " * 400, {"output_tokens": 6000})
    while (reply := agent.post("messages", body)).status_code == 200:
        pass
    assert reply.json()["error"]["code"] == "tenant_daily_limit"
    assert Decimal("0.45") <= sum(hold["cost_usd"] for hold in agent.holds) <= Decimal("0.50")


def test_a_tenants_limit_refuses_plainly_where_a_downgrade_is_not_on_offer(new_agent):
    agent = new_agent(limit="0.002", on_limit="downgrade", fallback_model="model-cheap")
    reply = agent.post("chat", body_for("chat"))
    assert (reply.status_code, reply.json()["error"]["code"]) == (402, "tenant_daily_limit")


def test_an_observing_budget_judges_a_call_by_its_counted_input(new_agent):
    agent = new_agent()
    budget = {"tenant": agent.tenant, "period": "month", "limit_usd": "0.30", "mode": "observe"}
    ok(agent.admin.post("/budgets", json=budget))
    for words, expected in ((20_000, 0), (150_000, 1)):
        ok(agent.post("messages", body_for("messages", "word " * words)))
        assert ok(agent.admin.get(f"/tenants/{agent.tenant}/budgets"))["results"][0]["would_refuse"] == expected
