import pytest

from governance.ledger.models import Alert
from tests.support.ledger import model_call, supervise, usage


def numbers(refusal):
    return refusal["code"], refusal["limit"], refusal["used"], refusal["requested"]


def test_a_model_that_never_says_it_is_done_is_stopped_at_exactly_max_steps(admin):
    agent, last_steps = admin.agent(max_steps=3), []
    while (hold := agent.reserve(**model_call())).status == 201:
        last_steps.append(hold["last_step"])
        agent.release(hold)  # Retries are steps too.
        assert agent.reserve(tool="search", arguments=len(last_steps)).outcome == 201
    assert (last_steps, numbers(hold)) == ([False, False, True], ("step_cap", 3, 3, 1))
    run, revoked = agent.run, agent.reserve(tool="search")
    assert (run["state"], run["stop_reason"], run["stop"]["limit"]) == ("stopped", "step_cap", 3)
    assert (revoked.status, revoked["stop_reason"], revoked["message"]) == (401, "step_cap", hold["message"])


def test_the_token_cap_counts_cached_input_and_waits_for_calls_in_flight(admin):
    agent = admin.agent(max_tokens=2500)
    hold = agent.reserve(**model_call())
    assert (hold["last_step"], agent.reserve(**model_call()).outcome) == (True, "budget_held")
    agent.settle(hold, usage={"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 1})
    assert numbers(agent.reserve(**model_call())) == ("token_cap", 2500, 1001, 1500)


def test_tools_count_against_the_runs_budget(admin):
    agent = admin.agent(max_usd="0.50")
    agent.spend("0.30", tool="browser")
    assert numbers(agent.reserve(tool="browser", arguments=2, usd="0.30")) == ("run_budget", "0.50", "0.30", "0.30")


def test_one_very_dear_call_is_refused_beforehand(admin):
    agent = admin.agent(max_call_usd="0.25")
    assert numbers(agent.reserve(**model_call(1_000_000))) == ("call_budget", "0.25", "0.00", "2.004")
    assert admin.days() == {}


def test_a_growing_context_costs_what_it_should(admin):
    admin.ok("POST", "/prices", {"model": "grower", "input_per_mtok": "1.25", "output_per_mtok": "10"})
    agent, spent = admin.agent(), {}
    for turn in range(1, 51):
        agent.settle(agent.reserve(**model_call(3000 * turn, model="grower")), **usage(3000 * turn))
        if turn in (8, 50):
            spent[turn] = agent.run["spent_usd"]
    assert spent == {8: "0.175", 50: "5.03125"}


def test_the_deadline_shortens_the_last_calls_timeout_and_then_stops_the_run(admin, clock):
    agent = admin.agent(deadline_s=100, call_timeout_s=60)
    assert agent.reserve(usd="0.01")["timeout_s"] == 60
    clock.advance(75)
    hold = agent.reserve(usd="0.01")
    assert hold["timeout_s"] == 25
    clock.advance(25)
    assert agent.reserve(usd="0.01").outcome == "deadline"
    assert agent.settle(hold, usd="0.02").status == 200


def test_a_tool_that_hangs_ends_its_run_near_the_call_timeout(admin, clock):
    agent = admin.agent(call_timeout_s=20)
    agent.reserve(tool="browser", usd="0.10")
    for seconds, state in [(21, "running"), (1, "stopped")]:
        clock.advance(seconds)
        supervise()
        assert agent.run["state"] == state
    assert (agent.run["stop_reason"], agent.run["held_usd"]) == ("call_timeout", "0.10")
    clock.advance(28)
    supervise()
    assert (agent.run["spent_usd"], agent.events[-1]["kind"]) == ("0.10", "expiry")


def call_tool(agent, result, arguments=None):
    hold = agent.reserve(tool="status", arguments=arguments or {"id": 7})
    if hold.status == 201:
        agent.settle(hold, result_digest=result)
    return hold.outcome


@pytest.mark.parametrize(("limit", "allowed"), [(1, 1), (2, 2)])
def test_a_tool_that_always_fails_the_same_way_is_stopped_as_a_repeat(admin, limit, allowed):
    agent = admin.agent(repeat_limit=limit)
    assert [call_tool(agent, "error") for _ in range(allowed + 1)] == [201] * allowed + ["repeated_tool_call"]


def test_polling_that_makes_progress_is_allowed(admin):
    agent = admin.agent(repeat_limit=2)
    outcomes = [call_tool(agent, result) for result in ("10%", "40%", "90%", "90%", "90%")]
    assert outcomes == [201, 201, 201, 201, "repeated_tool_call"]


def test_tool_calls_are_compared_by_canonical_arguments(admin):
    agent = admin.agent(repeat_limit=1)
    for distinct in (2**60, 2**60 + 1, "\0", float("inf"), {"a": 1, "b": [2.0]}):
        assert call_tool(agent, None, {"x": distinct}) == 201
    assert call_tool(agent, None, {"x": {"b": [2], "a": 1.0}}) == "repeated_tool_call"


def test_a_downgrade_goes_on_with_the_fallback_while_that_fits(admin):
    agent, models = admin.agent(max_usd="0.0075", on_limit="downgrade", fallback_model="model-cheap"), []
    while (hold := agent.reserve(**model_call())).status == 201:
        models.append((hold["model"], hold["last_step"]))
        agent.settle(hold, **usage())
    assert models == [("model-o", False), ("model-cheap", False), ("model-cheap", True)]
    assert (hold["code"], agent.run["spent_usd"]) == ("run_budget", "0.0072")


@pytest.mark.parametrize(("on_limit", "alerts"), [("stop", []), ("ask", ["run_stopped"])])
def test_ask_stops_the_run_and_alerts_people(admin, on_limit, alerts):
    assert admin.agent(max_steps=0, on_limit=on_limit).reserve(usd="0.01").outcome == "step_cap"
    assert [alert.kind for alert in Alert.objects.all()] == alerts


def test_a_run_can_only_tighten_its_limits_and_follows_its_features_edits(admin):
    admin.agent(max_steps=5, max_usd="1")
    for looser in ({"max_steps": 6}, {"max_usd": None}, {"rate_mode": "observe"}):
        assert admin.post("/runs", {"tenant": "acme", "feature": "agent", "limits": looser}).outcome == "invalid"
    agent = admin.start(limits={"max_steps": 4, "max_usd": "0.10"})
    admin.ok("PATCH", "/features/agent", {"max_steps": 2})
    assert agent.run["limits"].items() >= {"max_steps": 2, "max_usd": "0.10"}.items()


def test_each_user_may_start_so_many_runs_a_minute(admin, clock):
    admin.tenant(runs_per_user_per_minute=2)

    def start(**body):
        return admin.post("/runs", {"tenant": "acme", **body})

    start(user="a b")
    clock.advance(20)
    start(user="a b")
    refused = start(user="a b")
    assert (refused.outcome, refused.headers["Retry-After"]) == ("run_rate_limit", "40")
    assert [start(**body).outcome for body in ({"user": "a"}, {}, {}, {})] == [201] * 4
    clock.advance(40)
    assert [start(user="a b").outcome for _ in range(2)] == [201, "run_rate_limit"]


def test_no_run_starts_on_a_used_up_limit(admin):
    admin.tenant(limit="1").spend("1")
    assert admin.post("/runs", {"tenant": "acme"}).outcome == "tenant_daily_limit"


def test_the_trace_has_every_step_with_its_numbers(admin, clock):
    agent = admin.agent(max_usd="0.01")
    hold = agent.reserve(**model_call())
    for act in (lambda: agent.settle(hold, **usage()), lambda: agent.reserve(tool="clock")):
        clock.advance(1)
        act()
    agent.reserve(**model_call())
    admin.decide(agent, "discard", note="Not worth it")
    _, held, settled, tool, refusal, stop, decision = agent.events
    assert (held["amount_usd"], settled["cost_usd"], settled["output_tokens"]) == ("0.006", "0.006", 500)
    assert "free" in tool["note"]
    assert (refusal["kind"], refusal["used"], stop["reason"]) == ("refusal", "0.006", "run_budget")
    assert (decision["action"], decision.keys() & {"actor", "note"}) == ("discard", set())
    assert admin.get(f"{agent.path}/events")["results"][0]["note"] == "Not worth it"
    first = agent.get(f"{agent.path}/events?limit=4")
    assert first["results"] + agent.get(first["next"])["results"] == agent.events[::-1]
