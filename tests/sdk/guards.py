"""What every guard must do. A framework's test module subclasses this and says how to run an agent."""

import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
import spendbrake
from openai import AsyncOpenAI

from tests.sdk.world import CALL, CHEAP_MODEL, MODEL, TOOL_PRICE, USAGE

LOOK_UP = {"tool_calls": [{"name": "look_up", "arguments": {"order": 7}}]}
PRICED = {"tool_calls": [{"name": "priced", "arguments": {"order": 7}}]}
PROSE = "The parcel left the warehouse on Monday, and reached the depot a day later. " * 2100  # 160 kB.
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def searched(*actions):
    """The part of a Responses reply that shows these uses of hosted tools."""
    items = [{"type": "web_search_call", "action": {"type": action, "query": "news"}} for action in actions]
    items = [
        {"type": "file_search_call", "queries": []} if item["action"]["type"] == "file" else item for item in items
    ]
    text = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": ".", "annotations": []}],
    }
    return {"output": [item | {"id": f"item_{n}", "status": "completed"} for n, item in enumerate([*items, text])]}


async def answer(order: int) -> str:
    return "Shipped."


class GuardContract:
    async def agent(self, run, client, tool, *, stream, prompt, guard):
        """Runs an agent whose model is MODEL on the `client` arguments, with one tool, and returns its answer."""
        raise NotImplementedError

    async def unguarded(self, prompt):
        """Runs an agent that has been given no guard, with the tool `look_up`."""
        raise NotImplementedError

    def play(self, world, tool=answer, *, stream=False, prompt="Where is it?", gateway=False, guard=None, **limits):
        async def look_up(order: int) -> str:
            """Find an order."""
            return await tool(order)

        async def main():
            async with world.async_run(limits=limits) as run:
                self.run, client = run, run.gateway() if gateway else {}
                try:
                    return await self.agent(run, client, look_up, stream=stream, prompt=prompt, guard=guard or {})
                except Exception as error:
                    self.raised = error  # As the framework raised it, before the run's block could change it.
                    raise

        return asyncio.run(main())

    def stopped(self, world, *args, **options):
        with pytest.raises(spendbrake.Stopped):
            self.play(world, *args, **options)
        assert isinstance(self.raised, spendbrake.Stopped)
        stop = pickle.loads(pickle.dumps(self.raised))
        assert (stop.run_id, stop.reason) == (world.the_run["id"], world.the_run["stop_reason"])
        assert "open" not in [hold["state"] for hold in world.holds]
        return stop

    @both_ways
    def test_each_call_is_capped_and_charged_what_the_provider_bills(self, world, stream):
        world.script(LOOK_UP, text="It has shipped.")
        assert self.play(world, stream=stream, default_output_tokens=321) == "It has shipped."
        assert [hold["model"] or hold["tool"] for hold in world.holds] == [MODEL, "look_up", MODEL]
        assert not any(hold["estimated"] for hold in world.holds)
        assert Decimal(world.the_run["spent_usd"]) == world.billed
        for call in world.calls:
            assert [value for name, value in call["body"].items() if name.startswith("max_")] == [321]

    def test_a_tool_that_always_fails_is_stopped_for_making_no_progress(self, world):
        async def broken(order):
            self.fail_in_a_tool("The warehouse is down.")

        world.script(**LOOK_UP)
        assert self.stopped(world, broken).reason == "no_progress"
        assert len(world.calls) < 8

    @both_ways
    def test_a_model_that_never_finishes_is_stopped_at_exactly_the_step_cap(self, world, stream):
        progress = iter(range(100))

        async def polling(order):
            return f"{next(progress)}%"

        world.script(**LOOK_UP)
        assert self.stopped(world, polling, stream=stream, max_steps=4).reason == "step_cap"
        assert len(world.calls) == 4

    @pytest.mark.parametrize("in_a_thread", [False, True])
    def test_an_agent_that_a_tool_runs_shares_the_step_cap_and_is_charged(self, world, in_a_thread):
        async def delegating(order):
            if not in_a_thread:
                return await self.unguarded("Find it.")
            with ThreadPoolExecutor() as pool:
                return await asyncio.wrap_future(pool.submit(asyncio.run, self.unguarded("Find it.")))

        world.script(**LOOK_UP)
        assert self.stopped(world, delegating, max_steps=3).reason == "step_cap"
        assert len(world.calls) == 3 and Decimal(world.the_run["spent_usd"]) == world.billed
        assert [hold["tool"] for hold in world.holds if hold["tool"]] == ["look_up"] * 3

    def test_what_a_tool_sends_or_holds_by_hand_is_not_held_again(self, world):
        async def by_hand(order):
            async with self.run.reserve(**CALL) as hold:
                await self.unguarded("Find it.")
                await hold.settle(USAGE)
            async with AsyncOpenAI() as client:
                await client.responses.create(model="not-priced", input="Hi")
            return "Shipped."

        world.script(LOOK_UP)
        self.play(world, by_hand)
        assert (len(world.calls), world.the_run["steps"]) == (4, 3)

    def test_a_task_that_outlives_a_hold_is_held_itself(self, world):
        async def by_hand(order):
            async with self.run.reserve(**CALL) as hold:
                await hold.settle(USAGE)
                later = asyncio.create_task(self.unguarded("Find it."))
            return await later

        world.script(LOOK_UP)
        self.play(world, by_hand)
        assert (len(world.calls), world.the_run["steps"]) == (3, 4)

    def test_a_tool_is_not_charged_for_arguments_that_never_reach_it(self, world):
        async def priced(order: int) -> str:
            """Find an order."""
            return "Shipped."

        async def main():
            async with world.async_run() as run:
                await self.agent(run, {}, priced, stream=False, prompt="Where is it?", guard={})

        world.script({"tool_calls": [{"name": "priced", "arguments": {"order": "soon"}}]}, PRICED)
        asyncio.run(main())
        assert world.tool_charges == [TOOL_PRICE]

    def test_a_prompt_whose_bytes_would_not_fit_is_counted_by_the_provider(self, world):
        self.play(world, prompt=PROSE)
        assert world.endings == [("settled", world.billed_for(world.calls[-1:]), False)]
        assert world.calls[0]["path"].endswith("/input_tokens")

    def test_a_cap_that_does_not_fit_is_lowered(self, world):
        self.play(world, max_usd="0.02")
        (cap,) = (value for name, value in world.calls[0]["body"].items() if name.startswith("max_"))
        assert 1024 <= cap < 2500 and Decimal(world.holds[0]["amount_usd"]) <= Decimal("0.02")

    def test_a_tenant_one_cent_from_its_limit_reaches_no_provider(self, world):
        with spendbrake.Client().reserve(**world.names, usd="9.99") as hold:
            hold.settle(usd="9.99")
        assert self.stopped(world).reason == "tenant_daily_limit"
        assert world.calls == []

    def test_a_tool_that_hangs_is_cancelled_at_the_timeout(self, world):
        async def hanging(order):
            await asyncio.Event().wait()

        world.script(**LOOK_UP)
        assert self.stopped(world, hanging, call_timeout_s=1).reason == "call_timeout"

    def test_a_stop_does_not_wait_for_a_sync_tool_that_hangs(self, world):
        let_go, returned = threading.Event(), threading.Event()

        def look_up(order: int) -> str:
            """Find an order."""
            world.stop(world.the_run["id"])
            let_go.wait(30)
            returned.set()
            return "Too late."

        async def main():
            with pytest.raises(spendbrake.Stopped, match="operator"):
                async with world.async_run() as run:
                    await self.agent(run, {}, look_up, stream=False, prompt="Where is it?", guard={})
            assert not returned.is_set()
            let_go.set()

        world.script(**LOOK_UP)
        asyncio.run(main())

    def test_a_switch_flipped_mid_run_refuses_the_next_step(self, world):
        async def flipping(order):
            world.switch()
            return "Shipped."

        world.script(**LOOK_UP)
        assert self.stopped(world, flipping).message == "Back soon."
        assert len(world.calls) == 1

    def test_a_switch_cuts_a_stream_in_flight(self, world, eventually, monkeypatch):
        async def flipping_first(hold, look=spendbrake._hold.BaseHold._look):
            if world.calls:
                world.switch()
            return await look(hold)

        monkeypatch.setattr("spendbrake._hold.BaseHold._look", flipping_first)
        world.script(hang_after=3)
        assert self.stopped(world, stream=True).reason == "kill_switch"
        assert [(state, estimated) for state, _, estimated in world.endings] == [("settled", True)]
        eventually(lambda: world.calls[0]["closed_early"])

    @both_ways
    def test_each_attempt_at_a_failing_call_has_its_own_hold(self, world, stream):
        at_once = {"headers": {"retry-after-ms": "1"}}
        world.script({"status": 429, **at_once}, {"status": 504, **at_once}, text="At last.")
        assert self.play(world, stream=stream) == "At last."
        endings = [(state, estimated) for state, _, estimated in world.endings]
        assert endings == [("released", False), ("settled", True), ("settled", False)]

    def test_a_stream_that_breaks_is_charged_an_estimate(self, world):
        world.script({"drop_after": 3}, status=400)
        with pytest.raises(Exception) as caught:
            self.play(world, stream=True)
        assert not isinstance(caught.value, spendbrake.SpendbrakeError)
        hold = world.holds[0]
        assert hold["estimated"] and 0 < Decimal(hold["cost_usd"]) < Decimal(hold["amount_usd"]) / 2

    def test_a_downgrade_changes_the_model_that_is_called(self, world):
        world.limit_feature(on_limit="downgrade", fallback_model=CHEAP_MODEL)
        self.play(world, max_usd="0.01")
        assert [call["body"]["model"] for call in world.calls] == [CHEAP_MODEL]

    def test_the_hold_covers_the_input_and_tightens_once_it_has_been_billed(self, world):
        world.script(LOOK_UP)
        self.play(world, prompt="ü" * 20_000, default_output_tokens=100)
        first, _, second = world.holds
        for hold in (first, second):
            assert Decimal(hold["cost_usd"]) < Decimal(hold["amount_usd"])
        assert Decimal(second["amount_usd"]) < Decimal(first["amount_usd"]) / 3

    @both_ways
    def test_a_client_that_points_at_the_gateway_is_not_counted_twice(self, world, stream):
        world.script(**LOOK_UP)
        assert self.stopped(world, gateway=True, stream=stream, max_steps=2).reason == "step_cap"
        assert [hold["gateway"] for hold in world.holds if hold["model"]] == [True, True]
        assert Decimal(world.the_run["spent_usd"]) == world.billed

    def test_an_image_is_held_as_an_image_and_a_file_as_counted_or_as_allowed_for(self, world):
        self.play(world, prompt=self.with_attachment("image/png", b"x" * 500_000))
        assert len(world.calls) == 1
        document = self.with_attachment("application/pdf", b"%PDF")
        self.play(world, prompt=document)
        self.play(world, prompt=document, guard={"unseen_tokens": 50_000})
        counted, allowed_for = (Decimal(hold["amount_usd"]) for hold in world.holds[-2:])
        assert counted < Decimal("0.15") < allowed_for
