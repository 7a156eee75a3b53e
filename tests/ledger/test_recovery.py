import pytest

from governance.ledger.models import Alert
from tests.support.ledger import model_call, usage


@pytest.fixture
def stopped(admin):
    """Stopped at a budget of a cent, with 0.006 spent."""
    agent = admin.agent(max_usd="0.01", deadline_s=100, repeat_limit=1)
    agent.settle(agent.reserve(**model_call()), **usage())
    agent.reserve(tool="search")
    assert agent.reserve(**model_call()).outcome == "run_budget"
    return agent


def save(agent, data):
    return agent.request("PUT", f"{agent.path}/checkpoint", {"data": data})


@pytest.mark.parametrize("change", [{}, {"limits": {"max_usd": "0.011"}}, {"limits": {"max_steps": 99}}])
def test_a_resume_that_would_trip_the_same_limit_is_rejected(admin, stopped, change):
    rejected = admin.decide(stopped, **change)
    assert (rejected.outcome, stopped.run["state"]) == ("conflict", "stopped")
    assert "$0.006 of its $0.01" in rejected["detail"]


def test_resuming_keeps_the_spend_clears_the_repeats_and_restarts_the_deadline_at_the_claim(admin, stopped, clock):
    clock.advance(500)
    resumed = admin.resume(stopped, limits={"max_usd": "0.012"}, note="Nearly done")
    clock.advance(99)
    assert resumed.reserve(tool="search").outcome == 201
    assert resumed.reserve(**model_call())["remaining"]["run_usd"] == "0.00"
    assert (resumed.run["stop_reason"], resumed.run["stop"]) == (None, None)
    entry = admin.get(f"/audit?target={stopped.id}")["results"][0]
    assert (entry["action"], entry["reason"]) == ("run.resume", "Nearly done")
    assert (entry["after"]["limits"], Alert.objects.get().kind) == ({"max_usd": "0.012"}, "run_resumable")


def test_a_run_resumed_on_another_model_is_told_to_call_it(admin, stopped):
    assert admin.decide(stopped, model="nonesuch").outcome == "unknown_model"
    resumed = admin.resume(stopped, model="model-cheap")
    assert resumed.reserve(**model_call())["model"] == "model-cheap"
    assert resumed.reserve(**model_call(100, 0))["model"] == "model-o"  # An embedding.


def test_one_claim_wins_and_the_old_credential_stays_dead(admin, stopped):
    assert admin.post(f"{stopped.path}/claim").outcome == "conflict"
    admin.decide(stopped, limits={"max_usd": None})
    assert stopped.post(f"{stopped.path}/claim").outcome == "forbidden"
    won = admin.post(f"{stopped.path}/claim", Idempotency_Key="a")
    assert admin.post(f"{stopped.path}/claim", Idempotency_Key="a") == won
    assert admin.post(f"{stopped.path}/claim", Idempotency_Key="b").outcome == "conflict"
    for path in ("/reservations", f"{stopped.path}/finish", f"{stopped.path}/stop"):
        assert stopped.post(path, {"usd": "0"} if path == "/reservations" else None).outcome == "credential_revoked"
    assert stopped.run["state"] == "running"


def test_a_revoked_credential_settles_its_own_holds_and_not_its_successors(admin):
    old = admin.agent()
    own = old.reserve(usd="1")
    admin.ok("POST", f"{old.path}/stop", {"reason": "Looks stuck"})
    assert old.run["stop"].items() >= {"reason": "operator", "note": "Looks stuck"}.items()
    later = admin.resume(old).reserve(usd="1")
    assert (old.settle(own, usd="0.20").outcome, old.release(later).outcome) == (200, "not_found")


@pytest.mark.parametrize("action", ["resume", "discard"])
def test_a_stopped_run_saves_its_checkpoint_until_there_is_a_decision(admin, action):
    agent = admin.agent()
    agent.ok("POST", f"{agent.path}/stop", {"reason": "operator"})
    work = {"text": "é\0\ud800", "share": 0.1, "big": 2**70}
    assert (agent.run["stop_reason"], save(agent, work).outcome) == ("agent", 200)
    admin.decide(agent, action)
    assert (save(agent, "late").outcome, agent.run["checkpoint"]) == ("credential_revoked", work)
    assert admin.decide(agent, "resume").outcome == admin.decide(agent, "discard").outcome == "conflict"


def test_a_checkpoint_over_a_mebibyte_is_refused_and_the_earlier_one_kept(admin):
    agent, most = admin.agent(), "é" * (2**19 - 1)
    assert (save(agent, most).outcome, save(agent, most + "x").outcome) == (200, "too_large")
    assert agent.run["checkpoint"] == most


def test_decisions_work_in_bulk_and_one_rejection_holds_back_no_other(admin, stopped):
    others = [admin.start() for _ in range(3)]
    for agent in others[:2]:
        admin.ok("POST", f"{agent.path}/stop")
    named = admin.ok("POST", "/decisions", {"action": "resume", "runs": [stopped.id, others[0].id, others[2].id]})
    assert named["decided"] == [others[0].id]
    assert [(each["run"], each["code"]) for each in named["rejected"]] == [
        (a.id, "conflict") for a in (stopped, others[2])
    ]
    assert admin.post("/decisions", {"action": "discard", "filter": {"stop_raeson": "operator"}}).outcome == "invalid"
    assert admin.post("/decisions", {"action": "discard", "filter": {"tenant": ""}}).outcome == "invalid"
    matched = admin.ok("POST", "/decisions", {"action": "discard", "filter": {"stop_reason": "operator"}})
    assert matched == {"decided": [others[1].id], "rejected": []}
    assert [run["id"] for run in admin.get("/runs?state=resumable")["results"]] == [others[0].id]


def test_a_finished_run_reserves_no_more_and_takes_no_decision(admin):
    agent = admin.agent()
    assert [agent.post(f"{agent.path}/finish")["state"] for _ in range(2)] == ["finished"] * 2
    assert agent.reserve(usd="0").outcome == "credential_revoked"
    assert admin.decide(agent).outcome == admin.post(f"{agent.path}/stop").outcome == "conflict"


def test_stopping_a_resumable_run_keeps_its_first_reason(admin, stopped):
    admin.decide(stopped, limits={"max_usd": "5"})
    assert admin.post(f"{stopped.path}/stop")["stop_reason"] == "run_budget"
    assert admin.decide(stopped, limits={"max_usd": "0.01"}).outcome == "conflict"


def test_an_agent_cannot_claim_a_deadline_that_has_not_come(admin):
    agent = admin.agent(deadline_s=600)
    assert agent.post(f"{agent.path}/stop", {"reason": "deadline"})["stop_reason"] == "agent"


def obstacles(answer):
    return [each["code"] for each in answer.get("obstacles", [])]


def test_a_resume_names_every_obstacle_and_not_only_the_one_that_stopped_the_run(admin, stopped):
    admin.ok("PATCH", "/features/agent", {"max_steps": 1})
    admin.ok("PATCH", "/tenants/acme", {"daily_limit_usd": "0.006"})
    admin.switch("feature/agent")
    assert obstacles(admin.decide(stopped)) == ["kill_switch", "step_cap", "run_budget", "tenant_daily_limit"]
    assert stopped.run["stop"]["reason"] == "run_budget"


def test_a_run_that_was_refused_no_call_is_tried_on_its_model(admin):
    agent = admin.agent()
    agent.settle(agent.reserve(**model_call()), **usage())
    admin.ok("POST", f"{agent.path}/stop")
    admin.switch("model/model-o")
    assert obstacles(admin.decide(agent)) == ["kill_switch"]
    admin.ok("PATCH", "/tenants/acme", {"allowed_models": ["model-o"]})
    assert obstacles(admin.decide(agent, model="model-cheap")) == ["model_not_allowed"]
    admin.ok("PATCH", "/tenants/acme", {"allowed_models": None})
    assert admin.resume(agent, model="model-cheap").reserve(**model_call()).status == 201


def test_a_used_up_day_is_an_obstacle_even_to_a_run_that_only_reserves_amounts(admin):
    agent = admin.agent(limit="1")
    agent.spend("1")
    admin.switch("global")
    agent.reserve(usd="0")
    lifted = admin.switch("global", False, resume=True)
    assert (lifted["resumed_runs"], lifted["stopped_runs"], lifted["rejected"][0]["run"]) == (0, 1, agent.id)
    assert obstacles(admin.decide(agent)) == ["tenant_daily_limit"]
