import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import spendbrake

from tests.sdk.world import CALL, COST, USAGE
from tests.support.server import free_port


def step(run):
    with run.reserve(**CALL) as hold:
        hold.settle(USAGE)
    return hold


def test_with_no_server_no_block_runs(world):
    client = spendbrake.Client(f"http://127.0.0.1:{free_port()}", retry_s=0.1)
    for block in (client.run(**world.names), client.reserve(**world.names, **CALL)):
        with pytest.raises(spendbrake.Unavailable, match="did not answer"), block:
            pytest.fail("The block ran.")


def test_lost_replies_and_proxy_errors_make_one_run_one_hold_and_one_charge(world, flaky):
    for ending in ("/runs", "/reservations", "/settle", "/finish"):
        flaky.fail(ending, "lose reply", 502)
    with spendbrake.Client(flaky.url).run(**world.names) as run:
        step(run)
    assert len(flaky.paths) == 12
    assert (world.the_run["state"], world.endings) == ("finished", [("settled", COST, False)])


def test_a_claim_whose_reply_was_lost_still_wins(world, flaky):
    run = world.run().start()
    run.stop()
    world.decide(run.id, "resume")
    flaky.fail("/claim", "lose reply")
    with spendbrake.Client(flaky.url).claim(run.id) as resumed:
        assert step(resumed).cost_usd == COST


def test_a_refusal_is_never_retried(world, flaky):
    world.limit_tenant("0.001")
    with pytest.raises(spendbrake.Stopped), spendbrake.Client(flaky.url).reserve(**world.names, **CALL):
        pass
    assert flaky.paths == ["/reservations"]


def test_a_user_who_starts_runs_too_fast_is_refused_at_once(world):
    world.admin.patch(f"/tenants/{world.tenant}", json={"runs_per_user_per_minute": 1})
    world.run(user="u").start()
    with pytest.raises(spendbrake.Stopped, match="run_rate_limit") as caught:
        world.run(user="u").start()
    assert 0 < caught.value.numbers["retry_after_s"] <= 60


def test_a_settle_outlasts_an_outage_and_goes_before_the_next_reserve(world, flaky):
    with spendbrake.Client(flaky.url, retry_s=0.05).run(**world.names) as run:
        with run.reserve(**CALL) as hold:
            flaky.down = True
            hold.settle(USAGE)
        assert hold.cost_usd is None
        with pytest.raises(spendbrake.Unavailable):
            step(run)
        flaky.down = False
        step(run)
    assert world.endings == [("settled", COST, False)] * 2


def test_an_outage_at_the_end_does_not_throw_the_work_away(world, flaky, caplog):
    with spendbrake.Client(flaky.url, retry_s=0).run(**world.names) as run:
        flaky.down = True
    assert f"Run {run.id} could not be ended" in caplog.text


def test_something_else_at_the_address_grants_nothing(world, flaky):
    flaky.fail("/reservations", 200)
    with pytest.raises(spendbrake.BadRequest, match="Check the URL"):
        spendbrake.Client(flaky.url).reserve(**world.names, **CALL).__enter__()


def test_budget_held_is_waited_out(world, flaky):
    refused = threading.Event()
    with (
        spendbrake.Client(flaky.url).run(**world.names, limits={"max_usd": "0.01"}) as run,
        ThreadPoolExecutor() as pool,
    ):
        with run.reserve(**CALL) as first:
            flaky.fail("/reservations", refused.set)
            second = pool.submit(step, run)
            assert refused.wait(30)
            first.settle(USAGE)
        assert second.result().cost_usd == COST
    assert flaky.paths.count("/reservations") >= 3


def test_the_wait_for_held_budget_is_bounded(world, monkeypatch):
    monkeypatch.setattr("spendbrake._hold.HELD_WAIT_S", 0)
    with (
        world.run(limits={"max_usd": "0.01"}) as run,
        run.reserve(**CALL),
        pytest.raises(spendbrake.Stopped, match="budget_held"),
    ):
        step(run)
    assert run.info.state == "finished"


def test_threads_share_a_client_and_a_forked_worker_connects_anew(world, monkeypatch):
    with spendbrake.Client() as client, client.run(**world.names) as run, ThreadPoolExecutor(4) as pool:
        assert [hold.cost_usd for hold in pool.map(step, [run] * 8)] == [COST] * 8
        parents = client._transport._http
        monkeypatch.setattr(os, "getpid", lambda: -1)
        step(run)
        assert client._transport._http is not parents
