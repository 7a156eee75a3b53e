import asyncio
import contextlib
import threading

import psutil
import pytest
import spendbrake
from spendbrake._watch import Watch

from tests.sdk.world import CALL, COST, HELD, MODEL, USAGE

ESTIMATED = ("settled", HELD, True)


async def step(run):
    async with run.reserve(**CALL) as hold:
        await hold.settle(USAGE)
    return hold


def sockets():
    return {each.laddr for each in psutil.Process().net_connections()}


def hang(world, meanwhile=lambda run: None, **options):
    """Returns the Stopped that ended a call that would never end."""

    async def main():
        with pytest.raises(spendbrake.Stopped) as caught:
            async with world.async_run(**options) as run, run.reserve(**CALL):
                meanwhile(run)
                await asyncio.Event().wait()
        assert asyncio.all_tasks() == {asyncio.current_task()} and not asyncio.current_task().cancelling()
        return caught.value

    stop = asyncio.run(main())
    assert (world.the_run["stop_reason"], world.endings) == (stop.reason, [ESTIMATED])
    return stop


def test_every_call_has_an_async_twin(world):
    async def main():
        async with spendbrake.AsyncClient() as client:
            run = await client.run(**world.names).start()
            await step(run)
            await run.save_checkpoint("half")
            await run.stop()
            world.decide(run.id, "resume")
            assert (await client.wait_for_decision(run.id)).state == "resumable"
            async with client.claim(run.id) as resumed, resumed.tool("search", {"q": 1}) as hold:
                await hold.settle("found")
            async with client.reserve(**world.names, **CALL) as hold:
                await hold.release()
            assert not (await client.flags(**world.names)).paused
            return await client.read_run(run.id)

    info = asyncio.run(main())
    assert (info.state, info.spent_usd, info.checkpoint) == ("finished", COST, "half")


def test_the_call_timeout_cancels_the_call(world):
    assert hang(world, limits={"call_timeout_s": 1}).reason == "call_timeout"


def test_the_deadline_cancels_the_call(world):
    assert hang(world, limits={"deadline_s": 2}).reason == "deadline"


def test_an_operators_stop_cancels_the_call(world):
    assert hang(world, lambda run: world.stop(run.id)).reason == "operator"


def test_a_switch_cancels_the_call_and_lifting_it_can_resume_the_run(world):
    assert hang(world, lambda run: world.switch()).message == "Back soon."
    lifted = world.admin.put(f"/switches/feature/{world.feature}", json={"engaged": False, "resume": True})
    assert lifted.json()["resumed_runs"] == 1


def test_a_switch_on_its_model_cancels_the_call(world):
    try:
        assert hang(world, lambda run: world.switch(f"model/{MODEL}")).reason == "kill_switch"
    finally:
        world.switch(f"model/{MODEL}", engaged=False)


def test_a_call_that_swallows_its_cancellation_is_stopped_all_the_same(world):
    async def main():
        async with spendbrake.AsyncClient().reserve(**world.names, **CALL):
            world.switch()
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    with pytest.raises(spendbrake.Stopped, match="kill_switch"):
        asyncio.run(main())


def test_the_last_step_is_not_cut_for_being_the_last(world, flaky):
    async def main():
        async with (
            spendbrake.AsyncClient(flaky.url).run(**world.names, limits={"max_steps": 1}) as run,
            run.reserve(**CALL) as hold,
        ):
            while flaky.paths.count("/reservations") < 3:
                await asyncio.sleep(0.02)
            await hold.settle(USAGE)

    asyncio.run(main())
    assert (world.the_run["state"], world.endings) == ("finished", [("settled", COST, False)])


def test_parallel_calls_that_are_all_stopped_raise_one_stopped(world):
    async def call(run):
        async with run.reserve(**CALL):
            await asyncio.Event().wait()

    async def main():
        async with world.async_run(limits={"max_steps": 2}) as run, asyncio.TaskGroup() as group:
            for _ in range(4):
                group.create_task(call(run))

    with pytest.raises(spendbrake.Stopped, match="step_cap"):
        asyncio.run(main())
    assert len(world.holds) == 2 and "open" not in [hold["state"] for hold in world.holds]


@pytest.mark.parametrize(
    ("during", "ending"), [("/reservations", ("released", 0, False)), ("/settle", ("settled", COST, False))]
)
def test_the_callers_own_cancellation_leaves_no_hold_open(world, flaky, during, ending):
    async def main():
        task, loop, cancelled = asyncio.current_task(), asyncio.get_running_loop(), threading.Event()
        flaky.fail(
            during, lambda: (loop.call_soon_threadsafe(lambda: (task.cancel(), cancelled.set())), cancelled.wait())
        )
        async with spendbrake.AsyncClient(flaky.url).run(**world.names) as run:
            await step(run)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert (world.the_run["stop_reason"], world.endings) == ("agent", [ending])


def test_the_callers_own_timeout_stays_a_timeout(world):
    async def main():
        async with world.async_run() as run:
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(None) as own, run.reserve(**CALL):
                    own.reschedule(0)
                    await asyncio.Event().wait()

    asyncio.run(main())
    assert (world.the_run["state"], world.endings) == ("finished", [ESTIMATED])


def test_one_client_serves_many_loops_and_leaves_nothing_behind(world):
    client = spendbrake.AsyncClient()

    async def main():
        async with client.run(**world.names) as run, run.reserve(**CALL) as hold:
            assert asyncio.all_tasks() == {asyncio.current_task()}, "A short step starts no watcher."
            await hold.settle(USAGE)

    before, threads = sockets(), set(threading.enumerate())
    asyncio.run(main())
    asyncio.run(main())
    assert sockets() <= before and set(threading.enumerate()) <= threads


def test_many_calls_in_flight_share_one_allowance_of_looks(monkeypatch):
    pauses = []

    async def sleep(seconds):
        pauses.append(seconds)
        await asyncio.Event().wait()

    async def main():
        watches = [Watch(60, look=None) for _ in range(1000)]
        while len(pauses) < len(watches):
            await plain_sleep(0.02)
        for watch in watches:
            watch.disarm()

    plain_sleep = asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", sleep)
    asyncio.run(main())
    assert sum(pause_s < 1 for pause_s in pauses) < 500 and max(pauses) <= 10


def test_a_burst_shares_a_few_connections_and_a_long_poll_takes_none_of_them(world, monkeypatch):
    monkeypatch.setattr("spendbrake._transport.CONNECTIONS", 2)
    stopped = world.run().start()
    stopped.stop()

    async def main():
        async with spendbrake.AsyncClient() as client:
            waits = [asyncio.create_task(client.wait_for_decision(stopped.id)) for _ in range(2)]
            before, burst = sockets(), asyncio.gather(*(client.flags(**world.names) for _ in range(40)))
            while not burst.done():
                assert len(sockets() - before) < 10
                await asyncio.sleep(0.002)
            await burst
            world.decide(stopped.id, "discard")
            return [info.state for info in await asyncio.gather(*waits)]

    assert asyncio.run(main()) == ["discarded"] * 2


def test_after_an_outage_each_kept_settle_is_sent_once(world, flaky):
    async def main():
        async with spendbrake.AsyncClient(flaky.url, retry_s=0).run(**world.names) as run:
            async with run.reserve(**CALL) as first, run.reserve(**CALL) as second:
                flaky.down = True
                await first.settle(USAGE)
                await second.settle(USAGE)
            flaky.down, flaky.paths = False, []
            await asyncio.gather(*(step(run) for _ in range(4)))

    asyncio.run(main())
    assert sum(path.endswith("/settle") for path in flaky.paths) == 6
    assert world.endings == [("settled", COST, False)] * 6


def test_a_call_whose_run_was_taken_over_is_cancelled_and_leaves_its_successor_alone(world):
    async def main():
        async with world.async_run() as run, run.reserve(**CALL):
            world.stop(run.id)
            world.decide(run.id, "resume")
            spendbrake.Client().claim(run.id).start()
            await asyncio.Event().wait()

    with pytest.raises(spendbrake.Stopped) as caught:
        asyncio.run(main())
    assert (caught.value.reason, world.the_run["state"]) == ("operator", "running")
