import asyncio
from decimal import Decimal

import pytest
import spendbrake
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai import Agent, BinaryContent, ModelRetry
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from spendbrake.guards.pydantic_ai import Guard

from tests.sdk.guards import GuardContract, both_ways
from tests.sdk.world import CHEAP_MODEL, MODEL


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


def test_a_stream_that_its_reader_abandons_is_charged_its_hold(world):
    async def main():
        async with world.async_run() as run, AsyncOpenAI() as client:
            agent = Agent(OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client)))
            async with agent.run_stream("Hi", capabilities=[Guard(run)]):
                pass

    world.script(hang_after=3)
    asyncio.run(main())
    assert [(state, estimated) for state, _, estimated in world.endings] == [("settled", True)]
