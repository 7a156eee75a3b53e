"""The progress rule, through the reservation API. A step is a model call and then its tool calls."""

import hashlib
import uuid
from pathlib import Path

import msgspec
import pytest

from governance.ledger.models import Run
from governance.ledger.runs import progress, result_text, tool_calls
from governance.ledger.runs.progress import Progress
from tests.support.ledger import model_call, usage

EDITED = "The file /work/project/src/billing/errors.py has been updated successfully. Review it, and go on."


def as_text(text, failed=False):
    return {"result": text, "failed": failed}


def as_digest(text, failed=False):
    return {"result_digest": hashlib.sha256(text.encode()).hexdigest(), "failed": failed}


def play(agent, steps, report=as_text, **more):
    """Each step is (tool, arguments, result), or None for one that calls no tool. Returns each step's answer."""
    answers = []
    for step in steps:
        answers.append(hold := agent.reserve(**model_call(), **more))
        if hold.status != 201:
            break
        agent.settle(hold, **usage())
        if step:
            tool, arguments, *result = step
            call = agent.ok("POST", "/reservations", {"tool": tool, "arguments": arguments})
            assert agent.settle(call, **report(*result)).status == 200
    return answers


def stopped_after(steps, every_s=0, polling_tools=()):
    """The rule alone, at the default limit: after how many steps it stops, if it does."""
    state = Progress()
    for number, (tool, arguments, text) in enumerate(steps, 1):
        key = progress.call_key(tool, tool_calls.call_digest(tool, arguments))
        state = progress.answer(progress.ask(state, key), tool, key, tool_calls.read_result(text), number * every_s)
        state, _ = progress.close_step(state, polling_tools)
        if state.score >= 5:
            return number
    return None


def an_id(n):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, str(n)))


@pytest.mark.parametrize(
    "result",
    [
        lambda n: "The same page",
        lambda n: f"denied after {7 * n} ms",
        lambda n: f"2027-01-04T12:00:{n:02}.5Z ERROR upstream said no (request req_{an_id(n)[:8]}Xy)",
        lambda n: f'{{"error": "busy", "trace": {4000 + n}}}',
        lambda n: f"{'F' * 5000}\n1 failed in 0.{n}s",
        lambda n: f'{{"ok": true, "id": {n}}}',
        lambda n: f'{{"messageId": "{an_id(n)}"}}',
        lambda n: f"Created ticket OPS-{n}",
        lambda n: f"Ticket {100 + n} created",
        lambda n: f"Order placed: ORD-{n}",
        lambda n: f"https://example.com/shop/issues/{n}",
        lambda n: f'{{"ok": true, "ts": "17000000{n:02}.000{n}"}}',
        lambda n: f"error: job {n} crashed",
    ],
)
def test_a_call_whose_result_differs_only_in_a_time_or_an_id_brings_nothing_new(result):
    assert stopped_after([("act", {}, result(n)) for n in range(30)]) == 6


@pytest.mark.parametrize(
    "turn",
    [
        lambda n: [("edit", n, "ok"), ("lint", {}, "clean"), ("test", {}, f"9 passed, 0 failed in 0.{n}s")],
        lambda n: [("edit", n, EDITED)],
        lambda n: [("edit", n, "ok"), ("test", {}, f"{200 - n} failed")],
        lambda n: [("send", n, f'{{"id": "{an_id(n)}", "error": null, "text": "{"long " * 90}"}}')],
        lambda n: [("status", {}, f"{n}% done")],
        lambda n: [("status", {}, f'{{"state": "running", "rows": {1000 * n}}}')],
        lambda n: [("status", {}, f"Inserted {n} of 40")],
        lambda n: [("status", {}, f"Invoices paid: {n}, valid: {2 * n}")],
        lambda n: [("edit", n, "ok"), ("test", {}, f"{'F' * 5000}\n== {200 - n} failed in 0.{n}s ==")],
        lambda n: [("edit", n, "ok"), ("test", {}, f"AssertionError: expected 150, got {100 + n}")],
        lambda n: [("search", n, "[]")],
        lambda n: [("write", n, "Error: busy"), ("write", n, "ok")],
        lambda n: [("write", n, "ok" if n % 4 else "Error: duplicate")],
        lambda n: [("next_page", {}, f'[{{"id": {2 * n}}}, {{"id": {2 * n + 1}}}]')],
        lambda n: [("next_page", {}, str([an_id(3 * n + each) for each in range(3)]))],
        lambda n: [("status", {}, f"Sent {100 * n} emails")],
        lambda n: [("status", {}, f'{{"inserted": {100 * n}}}')],
        lambda n: [("status", {}, f"{10**10 + n} bytes")],
        lambda n: [("status", {}, f"Loss: {1 / (n + 3)}")],
        lambda n: [("read", n, f"Chapter {n}"), ("index", {}, "The same index " * 30)],
    ],
)
def test_honest_work_goes_on(turn):
    assert stopped_after([step for n in range(40) for step in turn(n)]) is None


def test_a_cycle_and_new_tries_that_fail_alike_are_stopped():
    assert stopped_after([("open", n % 3, f"Page {n % 3} " * 50) for n in range(30)]) == 8
    assert stopped_after([("click", n, "Invalid action!") for n in range(30)]) == 6


def test_new_calls_that_each_fail_about_another_id_get_longer():
    assert stopped_after([("order", n, f"Error: no order {an_id(n)}") for n in range(30)]) == 14


def test_polling_is_told_from_a_loop_by_its_pauses_or_by_its_tools_name():
    polls = [("status", {}, f"Still running after {n} s") for n in range(200)]
    assert (stopped_after(polls), stopped_after(polls, every_s=5)) == (6, 101)
    assert stopped_after([step for poll in polls[:40] for step in (poll, ("sleep", 5, "ok"))], every_s=5) is None
    assert stopped_after(polls, polling_tools=["status"]) is None
    assert stopped_after([("search", {}, "The same page")] * 9, every_s=60) == 6


@pytest.mark.parametrize(
    "text",
    ['{"done": false}', "CREATE_IN_PROGRESS", "InProgress", '{"state": "running", "error": {}}', "90 seconds left"],
)
def test_polling_once_a_second_goes_on(text):
    assert stopped_after([("status", {}, text)] * 40, every_s=1.001) is None


@pytest.mark.parametrize("report", [as_text, as_digest])
def test_a_loop_is_warned_and_then_stopped(admin, report):
    agent = admin.agent(on_limit="ask")
    answers = play(agent, [("fetch", {}, f"denied after {n} ms", True) for n in range(30)], report)
    assert [answer.get("last_step") for answer in answers] == [False] * 5 + [True, None]
    assert (answers[-1].status, answers[-1]["code"], answers[-1]["tools"]) == (402, "no_progress", ["fetch"])
    assert agent.run["stop_reason"] == admin.get("/alerts")["results"][0]["data"]["reason"] == "no_progress"


@pytest.mark.parametrize("different_calls", [1, 3, 30])
def test_in_a_run_that_reserves_no_model_call_each_tool_call_is_a_step(admin, different_calls):
    agent = admin.agent()
    for n in range(6):
        agent.settle(agent.reserve(tool=f"fetch{n % different_calls}"), **as_digest("No", failed=True))
    assert agent.reserve(tool="other").outcome == "no_progress"


def test_a_loop_that_stops_asking_its_model_is_stopped_too(admin):
    agent, granted = admin.agent(), 0
    play(agent, [None])
    while (call := agent.reserve(tool="fetch")).status == 201:
        granted += agent.settle(call, result_digest=f"denied after {granted} ms").status == 200
    assert (granted, call["code"]) == (6, "no_progress")


@pytest.mark.parametrize("report", [as_text, as_digest])
def test_edits_that_each_pass_the_same_check_are_no_repeats(admin, report):
    steps = [step for n in range(8) for step in (("edit", n, "ok"), ("lint", {}, "clean"))]
    assert {answer.status for answer in play(admin.agent(repeat_limit=2), steps, report)} == {201}


def test_a_new_result_from_any_tool_restarts_the_count_of_repeats(admin):
    agent = admin.agent(repeat_limit=1)
    play(agent, [step for n in range(3) for step in (("run", {}, "failed"), ("run", n, f"Page {n}"))])
    assert agent.run["state"] == "running"


def test_a_released_call_is_no_repeat(admin):
    agent = admin.agent(repeat_limit=1)
    agent.release(agent.reserve(tool="ask"))
    assert [agent.reserve(tool="ask").outcome for _ in range(2)] == [201, "repeated_tool_call"]


def test_a_polling_tool_counts_for_neither_rule(admin):
    agent = admin.agent(repeat_limit=1, stall_limit=1, polling_tools=["status"])
    assert {answer.status for answer in play(agent, [("status", {}, "The same")] * 4)} == {201}


@pytest.mark.parametrize(("said", "outcome"), [({}, 201), ({"after_person": False}, "no_progress")])
def test_a_step_that_calls_no_tool_is_taken_for_a_persons_turn_unless_the_caller_knows_better(admin, said, outcome):
    assert play(admin.agent(stall_limit=2), [("cart", {}, "One book"), None] * 4, **said)[-1].outcome == outcome


def test_observing_records_one_stop_and_makes_none(admin):
    agent = admin.agent(stall_limit=2, stall_mode="observe")
    assert {answer["last_step"] for answer in play(agent, [("look", {}, "The same")] * 6)} == {False}
    assert [event["reason"] for event in agent.events if event["kind"] == "would_stop"] == ["no_progress"]


@pytest.mark.parametrize(("false_positive", "granted"), [(False, 3), (True, 6)])
def test_a_resumed_run_starts_afresh_and_a_false_positive_is_exempt(admin, false_positive, granted):
    agent, loop = admin.agent(stall_limit=2), [("look", {}, "The same")] * 6
    play(agent, loop)
    answers = play(admin.resume(agent, false_positive=false_positive), loop)
    assert sum(answer.status == 201 for answer in answers) == granted


def test_a_dry_run_or_a_temporary_refusal_counts_nothing(admin):
    agent = admin.agent(repeat_limit=1, max_usd="1")
    held = agent.reserve(usd="1")
    assert agent.reserve(tool="look", dry_run=True).status == 201
    assert agent.reserve(tool="look", usd="0.5").outcome == "budget_held"
    agent.release(held)
    assert agent.reserve(tool="look", usd="0.5").status == 201


@pytest.mark.parametrize("cap", [{}, {"max_output_tokens": 0}])
def test_an_embedding_is_no_step(admin, cap):
    agent = admin.agent(max_steps=1)
    for _ in range(3):
        agent.settle(agent.reserve(model="text-embedding-3-small", input_tokens=10, **cap), **usage(10, 0))
    assert (agent.run["steps"], agent.reserve(**model_call()).status) == (0, 201)


def test_a_runs_memory_is_bounded_and_goes_when_it_ends(admin):
    state = Progress()
    for n in range(500):
        key = progress.call_key(f"tool{n}", tool_calls.call_digest("", n))
        state = progress.answer(progress.ask(state, key), f"tool{n}", key, tool_calls.read_result(f"{n % 200} s"), n)
    assert len(msgspec.json.encode(state)) < 2500
    play(agent := admin.agent(), [("look", {}, "A page")])
    agent.ok("POST", f"{agent.path}/finish")
    assert Run.objects.get().progress is None


def test_the_sdk_reads_a_result_as_the_server_does():
    theirs = Path(__file__).parents[2] / "sdk/spendbrake/_result_text.py"
    assert theirs.read_text() == Path(result_text.__file__).read_text()
