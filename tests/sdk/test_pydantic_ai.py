import asyncio
from decimal import Decimal

import pytest
import spendbrake
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    Tool,
)
from pydantic_ai.capabilities import Hooks
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.images.test import TestImageGenerationModel as ImageModel
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from spendbrake.guards.pydantic_ai import Guard

from tests.sdk.guards import PRICED, GuardContract, answer, both_ways
from tests.sdk.world import CHEAP_MODEL, MODEL, TOOL_PRICE


async def run_agent(agent, prompt, guard, *, stream):
    if not stream:
        return (await agent.run(prompt, capabilities=[guard])).output

    async def drain(context, events):
        async for _ in events:
            pass

    return (await agent.run(prompt, capabilities=[guard], event_stream_handler=drain)).output


class TestGuard(GuardContract):
    async def agent(self, run, client, tool, *, stream, prompt, guard):
        async with AsyncOpenAI(**client) as official:
            model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=official))
            return await run_agent(Agent(model, tools=[tool], retries=100), prompt, Guard(run, **guard), stream=stream)

    async def unguarded(self, prompt):
        async with AsyncOpenAI() as client:
            model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client))
            return (await Agent(model, tools=[Tool(answer, name="look_up")]).run(prompt)).output

    def fail_in_a_tool(self, text):
        raise ModelRetry(text)

    def with_attachment(self, media_type, data):
        return ["What is this?", BinaryContent(data, media_type=media_type)]


@both_ways
def test_each_model_of_a_fallback_has_its_own_hold_and_a_refusal_does_not_fall_back(world, stream):
    async def main():
        async with world.async_run(limits={"max_steps": 2}) as run, AsyncOpenAI() as client:
            provider = OpenAIProvider(openai_client=client)
            agent = Agent(FallbackModel(*(OpenAIChatModel(name, provider=provider) for name in (MODEL, CHEAP_MODEL))))
            await run_agent(agent, "Hi", Guard(run), stream=stream)
            with pytest.raises(spendbrake.Stopped, match="step_cap"):
                await run_agent(agent, "Hi", Guard(run), stream=stream)

    world.script({"status": 404})
    asyncio.run(main())
    assert [(hold["model"], hold["state"]) for hold in world.holds] == [(MODEL, "released"), (CHEAP_MODEL, "settled")]


def test_anthropics_cache_is_priced_exactly_in_a_stream_on_a_sync_run(world):
    async def main(run):
        async with AsyncAnthropic() as client:
            agent = Agent(AnthropicModel(MODEL, provider=AnthropicProvider(anthropic_client=client)))
            async with agent.run_stream("Hi", capabilities=[Guard(run)]) as result:
                return await result.get_output()

    lifetimes = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 400}
    cache = {"cache_read_input_tokens": 500, "cache_creation_input_tokens": 400, "cache_creation": lifetimes}
    world.script(text="Hello.", usage={"input_tokens": 100, "output_tokens": 100, **cache})
    with world.run() as run:
        assert asyncio.run(main(run)) == "Hello."
    assert world.endings == [("settled", Decimal("0.00285"), False)]


def test_a_stream_that_its_reader_abandons_is_charged_an_estimate(world):
    async def main():
        async with world.async_run() as run, AsyncOpenAI() as client:
            agent = Agent(OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client)))
            async with agent.run_stream("Hi", capabilities=[Guard(run)]):
                pass

    world.script(hang_after=3)
    asyncio.run(main())
    assert [(state, estimated) for state, _, estimated in world.endings] == [("settled", True)]
    assert Decimal(world.holds[0]["cost_usd"]) < Decimal(world.holds[0]["amount_usd"]) / 2


ADVICE = {"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 5000, "output_tokens": 2000}
ADVICE |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}


@both_ways
@pytest.mark.parametrize(
    ("name", "usage", "cost"),
    [
        ("claude-opus-5", {"speed": "fast"}, "0.06"),
        ("claude-opus-5", {"inference_geo": "us"}, "0.033"),
        ("claude-sonnet-4-6", {"iterations": [ADVICE]}, "0.093"),
    ],
)
def test_anthropics_speed_region_and_advisor_are_charged(world, stream, name, usage, cost):
    async def main():
        async with world.async_run() as run, AsyncAnthropic() as client:
            agent = Agent(AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client)))
            await run_agent(agent, "Hi", Guard(run), stream=stream)

    world.script(usage={"input_tokens": 1000, "output_tokens": 1000, **usage})
    asyncio.run(main())
    assert world.endings == [("settled", Decimal(cost), False)]
    assert world.calls[0]["body"]["max_tokens"] == 4096


def play(world, work, **options):
    async def main():
        async with world.async_run() as run, AsyncOpenAI() as client:
            model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client))
            await work(Agent(model, capabilities=[Guard(run)], **options))

    asyncio.run(main())


def test_a_tool_that_waits_for_approval_is_charged_once_when_it_has_run(world):
    async def priced(context: RunContext, order: int) -> str:
        if not context.tool_call_approved:
            raise ApprovalRequired
        return "Shipped."

    async def work(agent):
        paused = await agent.run("Hi")
        assert world.tool_charges == []
        approved = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
        await agent.run(message_history=paused.all_messages(), deferred_tool_results=approved)

    world.script(PRICED)
    play(world, work, tools=[priced], output_type=[str, DeferredToolRequests])
    assert world.tool_charges == [TOOL_PRICE]


def test_a_tool_that_a_hook_answers_for_is_not_charged(world):
    async def cached(context, **_):
        raise SkipToolExecution("Shipped.")

    world.script(PRICED)
    hooks = Hooks(before_tool_execute=cached)
    play(world, lambda agent: agent.run("Hi", capabilities=[hooks]), tools=[Tool(answer, name="priced")])
    assert len(world.calls) == 2 and world.tool_charges == []


def test_what_has_no_usage_to_charge_is_an_error_unless_its_tool_has_a_price(world):
    async def draw(order: int) -> str:
        await ImageModel().generate("A parcel.")
        return "Drawn."

    world.script(PRICED)
    play(world, lambda agent: agent.run("Hi"), tools=[Tool(draw, name="priced")])
    world.script(tool_calls=[{"name": "draw", "arguments": {"order": 7}}])
    with pytest.raises(spendbrake.BadRequest, match="cannot bound image generation"):
        play(world, lambda agent: agent.run("Hi"), tools=[draw])


def test_the_guard_ends_with_the_agents_run(world):
    async def work(agent):
        await agent.run("Hi")
        await TestGuard().unguarded("Hi")

    play(world, work)
    assert (len(world.calls), len(world.holds)) == (2, 1)
