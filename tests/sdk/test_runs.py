import pickle
import subprocess
import sys
import threading
from decimal import Decimal

import anthropic
import openai
import pytest
import spendbrake

from tests.sdk.world import CALL, CHEAP_MODEL, COST, HELD, MODEL, USAGE


def step(run):
    with run.reserve(**CALL) as hold:
        hold.settle(USAGE)
    return hold


def test_a_block_that_ends_normally_finishes_its_run(world):
    with world.run(user="u1", metadata={"ticket": 7}, limits={"max_usd": Decimal("0.25")}) as run:
        hold = step(run)
    assert (hold.model, hold.max_output_tokens, hold.timeout_s, hold.last_step) == (MODEL, 500, 120, False)
    assert (hold.amount_usd, hold.cost_usd, hold.estimated) == (HELD, COST, False)
    assert (hold.remaining.run_usd, hold.remaining.steps) == (Decimal("0.25") - HELD, 11)
    assert (run.info.state, run.info.spent_usd, run.info.metadata) == ("finished", COST, {"ticket": 7})


def test_a_refusal_comes_with_its_reason_and_numbers_and_survives_pickling(world):
    world.limit_tenant("0.008")
    with pytest.raises(spendbrake.Stopped) as caught, world.run() as run:
        while True:
            step(run)
    stop = pickle.loads(pickle.dumps(caught.value))
    assert (stop.reason, stop.run_id) == ("tenant_daily_limit", run.id)
    assert (stop.limit, stop.used, stop.requested) == (Decimal("0.008"), COST, HELD)
    assert stop.resets_at.tzinfo and "limit" in stop.message and run.id in str(stop)
    assert run.info.stop.reason == world.the_run["stop_reason"] == "tenant_daily_limit"


def test_an_exception_stops_the_run_and_keeps_its_text_private(world):
    with pytest.raises(KeyError), world.run():
        raise KeyError("a secret prompt")
    assert world.the_run["stop"]["note"] == "The run's block raised KeyError."


def test_a_stop_during_the_last_call_is_not_silent(world):
    with pytest.raises(spendbrake.Stopped, match="operator"), world.run() as run, run.reserve(**CALL) as hold:
        world.stop(run.id)
        hold.settle(USAGE)
    assert world.endings == [("settled", COST, False)]


def test_a_stop_that_was_caught_in_the_block_is_not_raised_again(world):
    with world.run(limits={"max_steps": 1}) as run:
        assert step(run).last_step
        with pytest.raises(spendbrake.Stopped, match="step_cap"):
            step(run)
        run.save_checkpoint({"draft": "so far"})
    assert (run.info.state, run.checkpoint) == ("stopped", {"draft": "so far"})


def test_a_stopped_run_is_waited_for_and_claimed_once(world):
    client = spendbrake.Client()
    with world.run() as run:
        step(run)
        run.save_checkpoint([1, 2])
        run.stop("I need a person.")
    assert client.wait_for_decision(run.id, timeout_s=0.05).state == "stopped"
    deciding = threading.Timer(0.05, world.decide, (run.id, "resume"))
    deciding.start()
    assert client.wait_for_decision(run.id).state == "resumable"
    deciding.join()
    with client.claim(run.id) as resumed:
        assert resumed.checkpoint == [1, 2] and resumed.credential != run.credential
        step(resumed)
        with pytest.raises(spendbrake.BadRequest, match="conflict"):
            client.claim(run.id).start()
    assert client.read_run(run.id).spent_usd == 2 * COST


def test_a_job_with_an_idempotency_key_comes_back_to_its_run_in_every_state(world):
    def deliver():
        return world.run(idempotency_key="job ü 1")

    with pytest.raises(OSError), deliver() as run:
        run.save_checkpoint("half")
        raise OSError
    with pytest.raises(spendbrake.Stopped, match="operator"), deliver() as run:
        assert run.checkpoint == "half"
        world.stop(run.id)
    with pytest.raises(spendbrake.Stopped, match="operator"):
        deliver().start()
    world.decide(run.id, "resume")
    with deliver() as run:
        step(run)
        run.save_checkpoint("whole")
    with deliver() as run:
        assert (run.info.state, run.checkpoint) == ("finished", "whole")
        with pytest.raises(spendbrake.Stopped, match="finished"):
            step(run)
    assert world.the_run["steps"] == 1


def test_a_discarded_run_says_so(world):
    run = world.run(idempotency_key="job").start()
    run.stop()
    world.decide(run.id, "discard")
    with pytest.raises(spendbrake.Stopped) as caught:
        world.run(idempotency_key="job").start()
    assert caught.value.reason == "discarded"


def test_a_dead_workers_hold_is_charged_without_stopping_the_run(world, eventually):
    run = world.run(idempotency_key="job", limits={"call_timeout_s": 1}).start()
    run.reserve(**CALL).__enter__()
    eventually(lambda: world.endings == [("expired", HELD, True)])
    assert world.the_run["state"] == "running"


def test_a_sub_process_with_the_credential_joins_the_run_and_leaves_it_open(world, monkeypatch):
    code = f"""import spendbrake
with spendbrake.Client().run(**{world.names}) as run, run.reserve(**{CALL}) as hold:
    hold.settle({USAGE})"""
    with world.run() as run:
        monkeypatch.setenv("SPENDBRAKE_KEY", run.credential)
        subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)
        assert (run.refresh().state, run.info.spent_usd) == ("running", COST)
        for other in ({"tenant": "acme"}, {"feature": "default"}, {"limits": {"max_steps": 1}}):
            with pytest.raises(spendbrake.BadRequest, match="credential of a run"):
                spendbrake.Client().run(**other).start()


def test_flags_and_holds_need_no_run(world):
    with spendbrake.Client() as client:
        with client.reserve(**world.names, usd="0.10") as hold:
            hold.settle(usd=0.07)
        assert not client.flags(**world.names).paused
        world.switch()
        assert client.flags(**world.names)[:2] == (True, "Back soon.")
        with pytest.raises(spendbrake.Stopped, match="kill_switch"), client.reserve(**world.names, usd=1):
            pass
    assert (hold.cost_usd, world.runs()) == (Decimal("0.07"), [])


def test_the_official_clients_reach_the_gateway_and_its_refusal_becomes_stopped(world):
    ask = {"model": MODEL, "max_tokens": 50, "messages": [{"role": "user", "content": "Hi"}]}
    with (
        pytest.raises(spendbrake.Stopped, match="step_cap") as caught,
        world.run(limits={"max_steps": 2}) as run,
        openai.OpenAI(**run.gateway()) as gpt,
        anthropic.Anthropic(**run.gateway("anthropic")) as claude,
    ):
        gpt.chat.completions.create(**ask)
        claude.messages.create(**ask)
        gpt.chat.completions.create(**ask)
    assert caught.value.__cause__.status_code == 402
    assert len(world.calls) == 2 and run.info.spent_usd == world.billed


@pytest.mark.parametrize(
    ("client", "run", "code"),
    [
        ({}, {"tenant": "nobody"}, "unknown_tenant"),
        ({}, {"tenant": "acme", "limits": {"max_stepz": 1}}, "invalid"),
        ({}, {"tenant": "acme", "metadata": {"when": object()}}, "invalid"),
        ({"key": "sb_service_wrong"}, {"tenant": "acme"}, "invalid_credential"),
        ({"key": "\n"}, {}, "invalid_credential"),
        ({"url": "localhost:8000"}, {}, "wrong_url"),
    ],
)
def test_a_mistake_is_a_bad_request(world, client, run, code):
    with pytest.raises(spendbrake.BadRequest) as caught:
        spendbrake.Client(**client).run(**run).start()
    assert caught.value.code == code


def test_a_forgotten_with_is_explained(world):
    with pytest.raises(RuntimeError, match="has not started"):
        world.run().reserve(**CALL)
    with world.run() as run, pytest.raises(RuntimeError, match="Nothing is reserved"):
        _ = run.reserve(**CALL).model


def test_the_sdk_imports_nothing_of_the_server_or_the_frameworks():
    code = "import sys, spendbrake; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"django", "governance", "pydantic", "openai", "langchain", "agents"}.intersection(loaded)


def test_a_users_budget_is_read_and_refuses_that_user_alone(world):
    client, names = spendbrake.Client(), world.names
    made = world.installation.create("/budgets", tenant=world.tenant, per="user", period="month", limit_usd=1)
    with client.reserve(**names, user="ada", usd="0.75") as hold:
        hold.settle(usd="0.75")
    with (
        pytest.raises(spendbrake.Stopped, match="budget_exceeded") as refused,
        client.reserve(**names, user="ada", usd=1),
    ):
        pass
    with world.run(user="bob") as run:
        (bobs,) = (budget for budget in run.budgets() if budget.per == "user")
    (adas,) = (budget for budget in client.budgets(world.tenant, user="ada") if budget.per == "user")
    assert (adas.remaining_usd, bobs.remaining_usd) == (Decimal("0.25"), 1)
    assert refused.value.budget == {"id": made["id"], "per": "user", "period": "month"}
    assert refused.value.resets_at == adas.resets_at
    assert [hold["user"] for hold in world.holds] == ["ada"]


def test_a_model_that_the_tenant_may_not_use_is_a_bad_request_that_stops_no_run(world):
    world.admin.patch(f"/tenants/{world.tenant}", json={"allowed_models": [CHEAP_MODEL]}).raise_for_status()
    with world.run() as run, pytest.raises(spendbrake.BadRequest, match="model_not_allowed"), run.reserve(**CALL):
        pass
    assert world.the_run["state"] == "finished"
