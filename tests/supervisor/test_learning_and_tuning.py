from decimal import Decimal

import pytest

from governance.ledger.models import Feature
from governance.ledger.runs import limits
from governance.supervisor.learning import MIN_RUNS, learn_due
from governance.supervisor.replay import replay
from governance.supervisor.tuning import tuning
from tenants.errors import Problem
from tests.supervisor.work import work
from tests.support.ledger import supervise


def feature():
    return Feature.objects.get(slug="agent")


def finish(admin, clock, agent=None, tokens_per_s=100, seconds=4):
    agent = agent or admin.start()
    work(agent, clock, tokens_per_s=tokens_per_s, seconds=seconds)
    agent.ok("POST", f"{agent.path}/finish")
    return agent


def fast_threshold(clock):
    clock.advance(60)
    learn_due()
    return [rule.tokens_per_s for rule in limits.rate_rules(limits.of_feature(feature()))][:1]


@pytest.fixture
def history(admin, clock):
    admin.agent(max_usd="5", max_steps=20, max_tokens=20_000)
    for _ in range(MIN_RUNS - 1):
        finish(admin, clock)
    assert fast_threshold(clock) == []
    finish(admin, clock)
    assert fast_threshold(clock) == [300]


def race(admin, clock, seconds=12):
    agent = admin.start()
    work(agent, clock, tokens_per_s=1000, seconds=seconds)
    supervise()
    return agent


def test_a_learned_rule_observes_until_it_has_enough_runs_and_says_when_it_enforces(admin, clock, history, monkeypatch):
    monkeypatch.setattr(limits, "RUNS_TO_ENFORCE", MIN_RUNS + 1)
    admin.ok("PATCH", "/features/agent", {"rate_min_usd": 0})
    agent = race(admin, clock)
    assert (agent.run["state"], agent.events[-1]["kind"]) == ("running", "would_stop")
    assert (replay(feature(), {}).stopped, admin.get("/alerts")["results"]) == ([], [])
    agent.ok("POST", f"{agent.path}/finish")
    assert fast_threshold(clock)[0] > 1000
    (alert,) = admin.get("/alerts")["results"]
    assert (alert["kind"], alert["data"]["runs"]) == ("rate_enforcing", MIN_RUNS + 1)


@pytest.mark.parametrize(("least_usd", "reason"), [("0.10", None), ("0.028", "token_rate")])
def test_a_learned_rule_spares_a_run_that_has_spent_little(admin, clock, history, monkeypatch, least_usd, reason):
    monkeypatch.setattr(limits, "RUNS_TO_ENFORCE", MIN_RUNS)
    admin.ok("PATCH", "/features/agent", {"rate_min_usd": least_usd})
    agent = race(admin, clock)
    assert (agent.run["stop_reason"], replay(feature(), {}).stopped) == (None, [])
    work(agent, clock, tokens_per_s=1000, seconds=2)
    supervise()
    assert agent.run["stop_reason"] == reason
    assert [each.reason for each in replay(feature(), {}).stopped] == [reason] * bool(reason)


def test_a_stopped_run_teaches_only_when_resumed_as_a_false_positive(admin, clock, history, monkeypatch):
    monkeypatch.setattr(limits, "RUNS_TO_ENFORCE", MIN_RUNS)
    admin.ok("PATCH", "/features/agent", {"rate_min_usd": 0})
    for false_positive in (False, True):
        finish(admin, clock, admin.resume(race(admin, clock), false_positive=false_positive))
        assert (fast_threshold(clock)[0] > 1000) == false_positive
    admin.ok("PATCH", "/features/agent", {"normal_tokens_per_s": 50})
    assert fast_threshold(clock) == [150]


def test_tuning_suggests_limits_and_notices_those_that_will_not_fire(history):
    found = tuning(feature())
    assert (found.runs, found.distributions["steps"].p99, found.distributions["tokens_per_s"].median) == (20, 2, 100)
    assert found.suggested == {"max_usd": Decimal("0.01"), "max_steps": 4, "max_tokens": 800, "deadline_s": 8}
    assert found.notices.keys() == {"max_usd", "max_tokens", "deadline_s", "slow_burn_multiple"}


@pytest.mark.parametrize(
    ("proposed", "reason", "step"),
    [
        ({"max_steps": 3}, "step_cap", 3),
        ({"max_usd": Decimal("0.01")}, "run_budget", 2),
        ({"max_call_usd": Decimal("0.004")}, "call_budget", 0),
        ({"max_tokens": 7000}, "token_cap", 3),
        ({"deadline_s": 7}, "deadline", 4),
        ({"normal_tokens_per_s": 100}, "token_rate", 5),
    ],
)
def test_a_replay_stops_the_same_run_at_the_same_step_as_the_ledger_does(admin, clock, proposed, reason, step):
    admin.agent()
    finish(admin, clock)
    large = finish(admin, clock, tokens_per_s=1000, seconds=16)
    assert replay(feature(), {}).stopped == []
    (found,) = [each for each in replay(feature(), proposed).stopped if each.run.state == "finished"]
    assert (str(found.run.id), found.reason, found.step) == (large.id, reason, step)
    assert found.saved_usd == (8 - step) * Decimal("0.004")

    admin.ok("PATCH", "/features/agent", {name: str(value) for name, value in proposed.items()})
    live = admin.start()
    while (hold := live.reserve(model="model-o", input_tokens=2000, max_output_tokens=100)).status == 201:
        clock.advance(2)
        live.settle(hold, usage={"prompt_tokens": 2000, "completion_tokens": 0})
        supervise()
    assert (live.run["stop_reason"], live.run["steps"]) == (reason, step)


def test_a_replay_rejects_a_setting_that_could_not_be_saved(admin):
    admin.feature()
    with pytest.raises(Problem, match="max_steps"):
        replay(feature(), {"max_steps": -1})


def test_waiting_does_not_drag_the_normal_rate_down(admin, clock, history):
    agent = admin.start()
    work(agent, clock, tokens_per_s=100, seconds=4)
    admin.ok("POST", f"{agent.path}/stop")
    clock.advance(8 * 3600)
    finish(admin, clock, admin.resume(agent, false_positive=True))
    assert (fast_threshold(clock), feature().learned_runs) == ([300], MIN_RUNS + 1)
