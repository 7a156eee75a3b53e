import pytest

from governance.ledger.engine.batch import execute_all
from governance.ledger.models import Alert, RunEvent
from governance.supervisor.passes import due_commands
from tests.supervisor.work import work
from tests.support.ledger import model_call, supervise, usage


def test_a_run_that_stays_too_fast_is_revoked_with_its_numbers_and_an_alert(admin, clock):
    runaway = admin.agent(normal_tokens_per_s=100)
    work(runaway, clock, tokens_per_s=1000, seconds=8)
    supervise()
    assert runaway.run["state"] == "running"
    work(runaway, clock, tokens_per_s=1000, seconds=2)
    # Two supervisors find the same run.
    execute_all(due_commands() + due_commands())
    revoked = runaway.reserve(**model_call())
    assert (revoked.outcome, revoked["stop_reason"]) == ("credential_revoked", "token_rate")
    assert revoked["stop"].items() >= {"limit": 300, "used": 1000, "normal": 100, "sustain_s": 10}.items()
    assert (Alert.objects.get().data["reason"], RunEvent.objects.filter(kind="stop").count()) == ("token_rate", 1)


def test_the_slow_burn_rule_catches_a_run_at_twice_normal(admin, clock):
    burner = admin.agent(normal_tokens_per_s=100)
    work(burner, clock, tokens_per_s=200, seconds=300, call_s=30)
    supervise()
    assert burner.run["stop_reason"] == "slow_burn"


def test_until_there_is_a_normal_rate_only_the_fixed_limits_apply(admin, clock):
    agent = admin.agent()
    work(agent, clock, tokens_per_s=100_000, seconds=20)
    supervise()
    assert agent.run["state"] == "running"


def test_observe_mode_records_once_what_it_would_have_stopped(admin, clock):
    agent = admin.agent(normal_tokens_per_s=100, rate_mode="observe")
    for _ in range(2):
        work(agent, clock, tokens_per_s=1000, seconds=12)
        supervise()
    assert [event["reason"] for event in agent.events if event["kind"] == "would_stop"] == ["token_rate"]
    assert (agent.run["state"], due_commands()) == ("running", [])


def test_a_resume_clears_the_rate_history_and_a_false_positive_exempts_the_run(admin, clock):
    agent = admin.agent(normal_tokens_per_s=100)
    for seconds, decision, state in [
        (10, {}, "stopped"),
        (8, None, "running"),
        (2, {"false_positive": True}, "stopped"),
        (30, None, "running"),
    ]:
        work(agent, clock, tokens_per_s=1000, seconds=seconds)
        supervise()
        assert agent.run["state"] == state
        agent = agent if decision is None else admin.resume(agent, **decision)


def test_the_supervisor_stops_each_silent_run_at_its_own_deadline(admin, clock):
    usual = admin.agent(deadline_s=100)
    tighter, longer = admin.start(limits={"deadline_s": 50}), admin.start()
    admin.ok("POST", f"{longer.path}/stop")
    longer = admin.resume(longer, limits={"deadline_s": 150})
    for agent in (tighter, usual, longer):
        clock.advance(49)
        assert due_commands() == []
        clock.advance(1)
        supervise()
        assert agent.run["stop_reason"] == "deadline"


@pytest.mark.parametrize(("settle", "state"), [({"usd": "0.001"}, "running"), (usage(4000, 0), "stopped")])
def test_the_rate_rules_count_reported_tokens_even_after_an_expiry_and_never_held_ones(admin, clock, settle, state):
    agent = admin.agent(normal_tokens_per_s=100)
    for _ in range(5):
        hold = agent.reserve(**model_call(4000), ttl_s=1)
        clock.advance(2)
        supervise()
        agent.settle(hold, **settle)
    supervise()
    assert agent.run["state"] == state
