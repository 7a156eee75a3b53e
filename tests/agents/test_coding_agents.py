import json

import pytest

from tests.agents.conftest import MESSAGE, switch, wait_for_a_stream
from tests.agents.programs import ANSWER, FINDING, PROGRAMS
from tests.gateway.conftest import PROVIDER_KEY, ok
from tests.support.waiting import eventually

pytestmark = [
    pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: type(program).__name__),
    pytest.mark.timeout(300),
]


@pytest.fixture
def agent(program, gateway, new_agent):
    ok(gateway.admin.patch("/features/coding-agent", json={"unbounded_call_usd": program.unbounded_call_usd}))
    return new_agent(limit="2", feature="coding-agent", agent_key=True)


@pytest.fixture
def ask(program, agent, home, start):
    variables = program.quiet | program.set_up(home, agent.server.url, agent.key)
    return lambda: start([*program.command, "Do the task."], variables)


def assert_task_was_done(program, started, agent, seen, home):
    assert started.finish() == 0
    assert ANSWER in started.printed and (home / "work/note.txt").read_text() == "written\n"
    assert all(PROVIDER_KEY in str(call["headers"]) for call in seen.calls), "A call went round the gateway."
    holds = agent.holds
    assert [(hold["state"], hold["cost_usd"] > 0) for hold in holds] == [("settled", True)] * len(program.task)
    if program.searches:
        assert FINDING in json.dumps(seen.calls[-1]["body"])


def test_it_does_a_task_on_two_dollars_a_day(program, ask, agent, seen, home):
    seen.script(queue=program.task)
    assert_task_was_done(program, ask(), agent, seen, home)


def test_it_shows_a_kills_message_and_goes_on_after_a_resume(program, ask, agent, seen):
    seen.script(default={"hang_after": 3})
    streaming = ask()
    wait_for_a_stream(streaming, seen)
    switch(agent, engaged=True)
    eventually(lambda: MESSAGE in streaming.printed, 5)
    assert streaming.finish() != 0

    switch(agent, engaged=False, resume=False)
    blocked = ask()
    assert blocked.finish() != 0 and "waits for a decision" in blocked.printed

    ok(agent.admin.post(f"/runs/{agent.run['id']}/decision", json={"action": "resume"}))
    seen.script(default={"text": ANSWER})
    resumed = ask()
    assert resumed.finish() == 0 and ANSWER in resumed.printed
    assert len(agent.runs) == 1


@pytest.mark.parametrize("wrapper", [(), ("sh", "-c", '"$@"', "sh")], ids=["directly", "from_a_script"])
def test_spendbrake_run_governs_it_although_it_is_logged_in(program, wrapper, agent, seen, home, start, provider):
    program.log_in(home, elsewhere=provider)
    key = ok(agent.admin.post("/keys", json={"role": "service", "tenant": agent.tenant}))["key"]
    seen.script(queue=program.task)
    command = ["spendbrake-run", "--feature", "coding-agent", "--", *wrapper, *program.command, "Do the task."]
    started = start(command, program.quiet | {"SPENDBRAKE_URL": agent.server.url, "SPENDBRAKE_KEY": key})
    assert_task_was_done(program, started, agent, seen, home)
    assert "finished and cost $0." in started.printed and "no governed call" not in started.printed
