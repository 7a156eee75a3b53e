"""A replay and a suggestion agree with the ledger."""

from decimal import Decimal

import pytest

from governance.ledger.models import Feature
from governance.supervisor.learning import MIN_RUNS
from governance.supervisor.replay import replay
from governance.supervisor.tuning import tuning
from tests.support.ledger import model_call, supervise, usage


def replayed(**proposed):
    return [(each.reason, each.step) for each in replay(Feature.objects.get(slug="agent"), proposed).stopped]


def loop(agent, clock, **call):
    """Until it is stopped."""
    while (hold := agent.reserve(**model_call(**call))).status == 201:
        clock.advance(2)
        agent.settle(hold, **usage())
        if (tool := agent.reserve(tool="look")).status == 201:
            agent.settle(tool, result="Access denied")
        supervise()


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize(
    ("name", "limit", "looser"),
    [
        ("max_usd", Decimal("0.02"), Decimal("0.03")),
        ("max_call_usd", Decimal("0.005"), Decimal("0.006")),
        ("max_steps", 3, 4),
        ("max_tokens", 4000, 4500),
        ("deadline_s", 3, 5),
        ("repeat_limit", 2, 3),
        ("stall_limit", 3, 4),
    ],
)
def test_a_limit_that_stopped_a_run_stops_it_again_and_a_looser_one_does_not(
    admin, clock, name, limit, looser, resumed
):
    agent = admin.agent(**{"stall_limit": None, name: str(limit)})
    loop(agent, clock)
    stop = (agent.run["stop_reason"], agent.run["steps"])
    if resumed:
        clock.advance(60)
        admin.resume(agent, limits={name: None})
    assert (replayed(), replayed(**{name: looser})) == ([stop], [])


def test_a_call_that_timed_out_does_so_again(admin):
    agent = admin.agent(call_timeout_s=5)
    agent.ok("POST", f"{agent.path}/stop", {"reason": "call_timeout"})
    assert (replayed(), replayed(call_timeout_s=6)) == ([("call_timeout", 0)], [])


def test_a_polling_tool_or_observing_mode_spares_a_stalled_run(admin, clock):
    loop(admin.agent(), clock)
    assert replayed() == [("no_progress", 6)]
    assert replayed(polling_tools=["look"]) == replayed(stall_mode="observe") == []


@pytest.mark.parametrize(
    ("proposed", "call"),
    [
        ({"max_usd": "0.0075", "on_limit": "downgrade", "fallback_model": "model-cheap"}, {}),
        ({"max_usd": "0.03"}, {"max_output_tokens": 8000, "min_output_tokens": 500}),
        ({"max_usd": "0.03", "default_output_tokens": 1000}, {"max_output_tokens": None}),
    ],
)
def test_a_call_that_would_be_made_to_fit_is_no_stop(admin, clock, proposed, call):
    def spend(agent):
        body = {name: value for name, value in (model_call() | call).items() if value}
        while (hold := agent.reserve(**body)).status == 201:
            clock.advance(1)
            agent.settle(hold, **usage())
        return agent.run

    spend(admin.agent(max_steps=8))
    (expected,) = replayed(**proposed)
    admin.ok("PATCH", "/features/agent", proposed)
    live = spend(admin.start())
    assert (live["stop_reason"], live["steps"]) == expected


@pytest.mark.parametrize(
    ("call", "charge", "limits"),
    [
        (model_call(100, 4096), usage(100, 50), {"max_usd", "max_steps", "max_tokens", "deadline_s"}),
        ({"usd": "0.50"}, {"usd": "0.01"}, {"max_usd", "max_steps", "deadline_s"}),
    ],
)
def test_suggested_limits_leave_room_for_what_calls_hold(admin, clock, call, charge, limits):
    def work(agent):
        for _ in range(3):
            assert agent.settle(agent.ok("POST", "/reservations", call), **charge).status == 200
        clock.advance(30)
        supervise()
        agent.ok("POST", f"{agent.path}/finish")

    work(admin.agent())
    for _ in range(MIN_RUNS - 1):
        work(admin.start())
    suggested = tuning(Feature.objects.get(slug="agent")).suggested
    assert (suggested.keys(), replayed(**suggested)) == (limits, [])
    admin.ok("PATCH", "/features/agent", {name: str(value) for name, value in suggested.items()})
    work(admin.start())
