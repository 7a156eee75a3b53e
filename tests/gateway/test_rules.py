"""The ledger's rules, reached through the gateway."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.gateway.conftest import APIS, body_for, ok, said


def turn(api, call_id, arguments, result):
    if api == "chat":
        call = {"id": call_id, "type": "function", "function": {"name": "status", "arguments": json.dumps(arguments)}}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": result},
        ]
    if api == "responses":
        call = {"type": "function_call", "call_id": call_id, "name": "status", "arguments": json.dumps(arguments)}
        return [call, {"type": "function_call_output", "call_id": call_id, "output": result}]
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": "status", "input": arguments}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}]},
    ]


def outcome(reply):
    return reply.json()["error"]["code"] if reply.status_code >= 400 else reply.status_code


def converse(agent, api, turns):
    history, outcomes = said("Go"), []
    for each in turns:
        history += each
        outcomes.append(
            outcome(agent.post(api, body_for(api, **{"input" if api == "responses" else "messages": history})))
        )
    return outcomes


@pytest.mark.parametrize("same_id", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_a_tool_that_always_fails_the_same_way_is_stopped_as_a_repeat(new_agent, api, same_id):
    spellings = [{"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 1, "b": 2}]
    turns = [turn(api, "c" if same_id else f"c{n}", each, "failed") for n, each in enumerate(spellings)]
    assert converse(new_agent(repeat_limit=2), api, turns) == [200, 200, "repeated_tool_call"]


@pytest.mark.parametrize("api", APIS)
def test_polling_and_retries_are_not_repeats(new_agent, api):
    polls = [turn(api, f"c{n}", {"id": 7}, f"{n}0%") for n in range(4)]
    assert converse(new_agent(repeat_limit=1), api, [polls[0], [], [], *polls[1:], []]) == [200] * 7


@pytest.mark.parametrize("kept", [{}, {"conversation": "conv_1"}])
def test_repeats_are_caught_when_the_provider_keeps_the_conversation(new_agent, seen, kept):
    agent = new_agent(repeat_limit=2)
    seen.script(default={"tool_calls": [{"name": "status", "arguments": {"id": 7}}]})
    replies = [agent.post("responses", body_for("responses", **kept))]
    for _ in range(3):
        last = replies[-1].json()
        result = [{"type": "function_call_output", "call_id": last["output"][0]["call_id"], "output": "failed"}]
        earlier = kept or {"previous_response_id": last["id"]}
        replies.append(agent.post("responses", body_for("responses", input=result, **earlier)))
    assert list(map(outcome, replies)) == [200, 200, 200, "repeated_tool_call"]


def test_a_model_that_never_finishes_is_stopped_at_exactly_max_steps(new_agent, seen):
    agent = new_agent(max_steps=3)
    outcomes = [outcome(agent.post("messages", body_for("messages"))) for _ in range(5)]
    assert (outcomes, len(seen.calls)) == ([200, 200, 200, "step_cap", "credential_revoked"], 3)


def test_a_downgrade_rewrites_the_model(new_agent, seen):
    agent = new_agent(max_usd="0.003", on_limit="downgrade", fallback_model="model-cheap")
    assert agent.create("chat").model == "model-cheap"
    assert seen.calls[-1]["body"] == body_for("chat", model="model-cheap")
    assert (agent.ended["model"], agent.ended["asked_model"]) == ("model-cheap", "model-o")


def test_parallel_calls_never_cross_the_limit(new_agent, seen):
    agent, body = new_agent(limit="0.013"), body_for("chat", script={"output_tokens": 500, "delay_s": 0.1})
    with ThreadPoolExecutor(12) as pool:
        outcomes = list(pool.map(lambda _: outcome(agent.post("chat", body)), range(12)))
    assert 1 <= outcomes.count(200) == seen.paths.count("/v1/chat/completions") <= 3
    assert sum(hold["cost_usd"] for hold in agent.holds) <= Decimal("0.013")


def test_an_agent_key_opens_one_run_and_a_new_one_after_ten_idle_minutes(new_agent, gateway, cleanup):
    agent = new_agent(agent_key=True)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(agent.create, APIS * 2))
    assert [run["steps"] for run in agent.runs] == [6]
    cleanup.callback(gateway.clock.reset)
    gateway.clock.advance(601)
    agent.create("chat")
    assert [(run["state"], run["steps"]) for run in agent.runs] == [("running", 1), ("finished", 6)]
    assert agent.post("/api/v1/reservations", {"usd": "0.01"}).status_code == 403


@pytest.mark.parametrize("decision", [{"action": "resume", "limits": {"max_steps": 5}}, {"action": "discard"}])
def test_a_stopped_agent_key_stays_blocked_until_someone_decides(new_agent, gateway, cleanup, decision):
    agent = new_agent(agent_key=True, max_steps=1)
    assert [outcome(agent.post("chat", body_for("chat"))) for _ in range(2)] == [200, "step_cap"]
    cleanup.callback(gateway.clock.reset)
    gateway.clock.advance(3600)
    assert outcome(agent.post("chat", body_for("chat"))) == "credential_revoked"
    assert outcome(agent.post("/openai/v1/responses/input_tokens", {})) == "credential_revoked"
    ok(agent.admin.post(f"/runs/{agent.run['id']}/decision", json=decision))
    assert outcome(agent.post("chat", body_for("chat"))) == 200
    assert len(agent.runs) == (1 if decision["action"] == "resume" else 2)


def test_an_agent_key_works_again_when_its_switch_is_lifted(new_agent):
    agent = new_agent(agent_key=True)
    for engaged, expected in ((True, "kill_switch"), (False, 200)):
        ok(agent.admin.put(f"/switches/tenant/{agent.tenant}", json={"engaged": engaged, "reason": "a test"}))
        assert outcome(agent.post("messages", body_for("messages"))) == expected


@pytest.mark.parametrize("api", APIS)
def test_calls_from_before_the_users_last_message_do_not_count_against_a_new_run(new_agent, api):
    chat = [entry for n in range(3) for entry in (*said("And now?"), *turn(api, f"c{n}", {}, "gold"))]
    assert converse(new_agent(repeat_limit=1), api, [chat]) == [200]


def test_a_message_after_every_result_does_not_hide_a_loop(new_agent):
    turns = [[*turn("chat", "c", {}, "failed"), *said("Go on")] for _ in range(3)]
    assert converse(new_agent(repeat_limit=2), "chat", turns) == [200, 200, "repeated_tool_call"]


def test_a_repeat_is_caught_when_each_result_follows_its_call(new_agent):
    turns = [turn("responses", f"a{n}", {}, "same") + turn("responses", f"b{n}", {"n": n}, "same") for n in range(3)]
    assert converse(new_agent(repeat_limit=2), "responses", turns) == [200, 200, "repeated_tool_call"]


def test_no_prompt_is_sent_to_be_counted_under_a_switch(agent, seen):
    ok(agent.admin.put(f"/switches/tenant/{agent.tenant}", json={"engaged": True, "reason": "a test"}))
    reply = agent.post("/anthropic/v1/messages/count_tokens", {"model": "model-a", "messages": said("Hello")})
    assert (outcome(reply), seen.calls) == ("kill_switch", [])


@pytest.mark.parametrize("at_first_call", [False, True])
def test_a_resume_on_another_makers_model_is_rejected(new_agent, at_first_call):
    agent = new_agent(max_usd="0.0001" if at_first_call else "5", on_limit="ask")
    body = body_for("messages", model="claude-sonnet-5-6")
    assert outcome(agent.post("messages", body)) == ("run_budget" if at_first_call else 200)
    path = f"/runs/{agent.run['id']}"
    agent.admin.post(f"{path}/stop", json={"reason": "operator"})

    def resume_on(model):
        decision = {"action": "resume", "model": model, "limits": {"max_usd": "5"}}
        return agent.admin.post(f"{path}/decision", json=decision)

    (obstacle,) = resume_on("gpt-6-luna").json()["obstacles"]
    assert "does not translate" in obstacle["detail"] and agent.run["state"] == "stopped"
    ok(resume_on("claude-haiku-4-5"))


def test_a_moved_run_that_turns_to_another_maker_is_told_so(new_agent, seen):
    agent, body = new_agent(agent_key=True), body_for("messages", model="claude-sonnet-5-6")
    ok(agent.post("messages", body))
    run = agent.run["id"]
    ok(agent.admin.post(f"/runs/{run}/stop", json={"reason": "operator"}))
    assert f"Run {run} was stopped" in agent.post("messages", body).text
    ok(agent.admin.post(f"/runs/{run}/decision", json={"action": "resume", "model": "claude-haiku-4-5"}))
    assert "does not translate" in agent.post("chat", body_for("chat", model="gpt-6-luna")).text
    assert (len(seen.calls), agent.run["state"] != "stopped") == (1, True)
