"""The progress rule, read from conversations."""

import pytest

from governance.gateway import conversation
from governance.gateway.protocols.anthropic.conversation import in_messages
from governance.gateway.protocols.openai.conversation import in_chat
from tests.gateway.conftest import APIS, body_for, said
from tests.gateway.test_rules import converse, outcome, turn

ANSWER = [{"role": "assistant", "content": "Here it is."}]


@pytest.mark.parametrize("api", APIS)
def test_a_failure_that_differs_only_in_a_time_is_stopped_and_a_retry_counts_once(new_agent, api):
    turns = [turn(api, f"c{n}", {}, f"denied after {n} ms") for n in range(3)]
    assert converse(new_agent(stall_limit=2), api, [turns[0], turns[1], [], turns[2]]) == [200] * 3 + ["no_progress"]


@pytest.mark.parametrize("api", APIS)
def test_a_persons_turn_starts_it_afresh(new_agent, api):
    looks = [turn(api, f"c{n}", {}, "One book") for n in range(4)]
    assert converse(new_agent(stall_limit=2), api, [*looks[:2], ANSWER + said("And now?"), *looks[2:]]) == [200] * 5


def test_a_call_on_the_side_or_a_message_after_a_result_is_no_persons_turn():
    nudged = [*said("Go"), *turn("chat", "c", {}, "The same"), *said("Go on")]
    for messages, is_agent, expected in (
        (said("A title?"), False, False),
        (said("Go"), True, True),
        (nudged, True, False),
    ):
        assert conversation.news(in_chat(messages), is_agent=is_agent).after_person is expected


def test_a_result_that_the_protocol_marks_as_an_error_is_a_failure():
    messages = turn("messages", "c", {}, [{"type": "text", "text": "No"}])
    messages[1]["content"][0]["is_error"] = True
    (call,) = conversation.news(in_messages(messages)).calls
    assert (call.result.failed, call.result.length) == (True, 2)


def test_a_loop_that_the_provider_keeps_is_seen_by_a_worker_that_did_not_relay_it(new_agent, seen):
    agent = new_agent(stall_limit=2)
    seen.script(default={"tool_calls": [{"name": "status", "arguments": {"id": 7}}]})
    replies = [agent.post("responses", body_for("responses"))]
    for n in range(3):
        call_id = replies[-1].json()["output"][0]["call_id"]
        result = [{"type": "function_call_output", "call_id": call_id, "output": f"denied after {n} ms"}]
        # No worker has seen this id, so only the run's row can say which call the result belongs to.
        replies.append(agent.post("responses", body_for("responses", input=result, conversation=f"conv_{n}")))
    assert list(map(outcome, replies)) == [200, 200, 200, "no_progress"]
