import asyncio
import base64
import contextlib
from decimal import Decimal
from unittest.mock import create_autospec

import httpx2
import pytest
import spendbrake
from agents import (
    Agent,
    ApplyPatchTool,
    Computer,
    ComputerTool,
    CustomTool,
    FileSearchTool,
    GuardrailFunctionOutput,
    ModelBehaviorError,
    ModelRetrySettings,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    ShellTool,
    SQLiteSession,
    function_tool,
    input_guardrail,
)
from agents.memory import OpenAIResponsesCompactionSession
from openai import AsyncOpenAI
from spendbrake.guards.openai_agents import Guard

from tests.sdk.guards import LOOK_UP, GuardContract, answer, both_ways, searched
from tests.sdk.world import COST, FILE_SEARCH_FEE, MODEL, TOOL_PRICE

USAGE_OF_A_RESPONSE = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}


async def run_agent(agent, client, prompt, *, stream=False, **options):
    config = RunConfig(model_provider=OpenAIProvider(openai_client=client), tracing_disabled=True)
    if not stream:
        return (await Runner.run(agent, prompt, run_config=config, max_turns=100, **options)).final_output
    result = Runner.run_streamed(agent, prompt, run_config=config, max_turns=100, **options)
    async for _ in result.stream_events():
        pass
    return result.final_output


class TestGuard(GuardContract):
    async def agent(self, run, client, tool, *, stream, prompt, guard):
        async with AsyncOpenAI(**client) as official, Guard(run, **guard):
            agent = Agent(name="support", model=MODEL, tools=[function_tool(tool)])
            return await run_agent(agent, official, prompt, stream=stream)

    async def unguarded(self, prompt):
        async with AsyncOpenAI() as client:
            agent = Agent(name="clerk", model=MODEL, tools=[function_tool(answer, name_override="look_up")])
            return await run_agent(agent, client, prompt)

    def fail_in_a_tool(self, text):
        raise OSError(text)

    def with_attachment(self, media_type, data):
        url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
        image = {"type": "input_image", "image_url": url}
        block = image if "image" in media_type else {"type": "input_file", "file_data": url, "filename": "a.pdf"}
        return [{"role": "user", "content": [block]}]


def play(world, build, *, limits=None, **options):
    async def main():
        async with world.async_run(limits=limits) as run, AsyncOpenAI() as client, Guard(run):
            return await run_agent(build(client), client, "Hi", **options)

    return asyncio.run(main())


def test_handoffs_agents_as_tools_and_guardrails_are_all_governed(world):
    def build(client):
        @input_guardrail(run_in_parallel=False)
        async def screen(context, agent, given):
            await run_agent(Agent(name="screen", model=MODEL), client, "Is this fine?")
            return GuardrailFunctionOutput(None, tripwire_triggered=False)

        model = OpenAIChatCompletionsModel(MODEL, client)
        clerk = Agent(name="clerk", model=model, tools=[function_tool(answer, name_override="look_up")])
        billing = Agent(name="billing", model=MODEL, tools=[clerk.as_tool("ask_clerk", "Ask the clerk.")])
        return Agent(name="triage", model=MODEL, handoffs=[billing], input_guardrails=[screen])

    ask_clerk = {"tool_calls": [{"name": "ask_clerk", "arguments": {"input": "Order 7?"}}]}
    world.script({}, {"tool_calls": [{"name": "transfer_to_billing"}]}, ask_clerk, LOOK_UP)
    play(world, build)
    assert world.the_run["steps"] == len(world.calls) == 6
    assert [hold["tool"] for hold in world.holds if hold["tool"]] == ["ask_clerk", "look_up"]
    assert Decimal(world.the_run["spent_usd"]) == world.billed


def test_a_retry_policy_never_sees_a_refusal(world):
    seen = []
    retry = ModelRetrySettings(max_retries=5, policy=lambda context: seen.append(context) or True)
    with pytest.raises(spendbrake.Stopped, match="run_budget"):
        agent = Agent(name="support", model=MODEL, model_settings=ModelSettings(retry=retry))
        play(world, lambda client: agent, limits={"max_usd": "0.001"})
    assert seen == []


@both_ways
def test_a_reply_cut_off_at_the_cap_is_charged_exactly(world, stream):
    world.script(output_tokens=500)
    with pytest.raises(ModelBehaviorError):
        play(world, lambda client: Agent(name="a", model=MODEL), limits={"default_output_tokens": 20}, stream=stream)
    assert world.endings == [("settled", world.billed, False)]


def test_a_chat_completions_stream_reports_its_usage(world):
    play(world, lambda client: Agent(name="a", model=OpenAIChatCompletionsModel(MODEL, client)), stream=True)
    assert world.endings == [("settled", world.billed, False)]


def test_a_cap_among_the_extra_arguments_is_the_one_that_is_held_and_lowered(world):
    settings = ModelSettings(extra_body={"max_output_tokens": 100_000})
    play(world, lambda client: Agent(name="a", model=MODEL, model_settings=settings))
    assert 4096 < world.calls[0]["body"]["max_output_tokens"] < Decimal(world.holds[0]["amount_usd"]) * 10**6 / 8


def test_a_chain_of_stored_responses_is_bounded_only_from_its_start(world):
    def build(client):
        return Agent(name="a", model=MODEL, tools=[function_tool(answer, name_override="look_up")])

    world.script(LOOK_UP)
    play(world, build, auto_previous_response_id=True)
    with pytest.raises(spendbrake.BadRequest, match="earlier response"):
        play(world, build, previous_response_id=world.calls[1]["body"]["previous_response_id"])


def test_outside_its_block_the_guard_does_nothing(world):
    async def main():
        async with AsyncOpenAI() as client:
            with world.run() as run, Guard(run):
                await run_agent(Agent(name="a", model=MODEL), client, "Hi")
            await run_agent(Agent(name="a", model=MODEL), client, "Hi")

    asyncio.run(main())
    assert (len(world.calls), len(world.holds)) == (2, 1)


def test_guards_side_by_side_govern_only_their_own_tasks(world):
    agent = Agent(name="shared", model=MODEL, tools=[function_tool(answer, name_override="look_up")])

    async def work(guard, client, together):
        with guard:
            await together.wait()
            await run_agent(agent, client, "Hi")

    async def main():
        async with AsyncOpenAI() as client, world.async_run() as one, world.async_run() as other:
            guards = [*[Guard(one)] * 2, Guard(other), contextlib.nullcontext()]
            together = asyncio.Barrier(len(guards))
            await asyncio.gather(*(work(guard, client, together) for guard in guards))
        return one.info.steps, other.info.steps

    assert (asyncio.run(main()), len(world.calls)) == ((2, 1), 4)


def test_another_services_key_that_begins_like_ours_is_metered(world, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sb_secret_of_a_proxy")
    play(world, lambda client: Agent(name="a", model=MODEL))
    assert world.endings == [("settled", world.billed, False)]


@both_ways
def test_file_searches_are_charged_their_fees(world, stream):
    world.script(extra=searched(*["file"] * 4))
    play(world, lambda client: Agent(name="a", model=MODEL, tools=[FileSearchTool(["store"])]), stream=stream)
    assert world.endings == [("settled", world.billed + 4 * FILE_SEARCH_FEE, False)]


def test_a_shell_in_a_hosted_container_needs_the_features_allowance(world):
    agent = Agent(name="a", model=MODEL, tools=[ShellTool(environment={"type": "container_auto"})])
    with pytest.raises(spendbrake.BadRequest, match=r"unbounded_call_usd.*unseen_tokens"):
        play(world, lambda client: agent)
    world.limit_feature(unbounded_call_usd="0.25")
    play(world, lambda client: agent)
    assert len(world.calls) == 1 and Decimal(world.holds[0]["amount_usd"]) > Decimal("0.25")


def approve_and_go_on(world, agent):
    async def main():
        async with world.async_run() as run, AsyncOpenAI() as client, Guard(run):
            config = RunConfig(model_provider=OpenAIProvider(openai_client=client), tracing_disabled=True)
            paused = await Runner.run(agent, "Hi", run_config=config)
            assert world.tool_charges == []
            state = paused.to_state()
            state.approve(paused.interruptions[0])
            await Runner.run(agent, state, run_config=config)

    asyncio.run(main())


def test_an_agent_as_a_tool_that_waits_for_approval_is_charged_once(world):
    clerk = Agent(
        name="clerk", model=MODEL, tools=[function_tool(answer, name_override="look_up", needs_approval=True)]
    )
    world.script({"tool_calls": [{"name": "priced", "arguments": {"input": "Order 7?"}}]}, LOOK_UP)
    approve_and_go_on(world, Agent(name="a", model=MODEL, tools=[clerk.as_tool("priced", "Ask the clerk.")]))
    assert world.tool_charges == [TOOL_PRICE]


def test_a_custom_tool_is_charged_once_it_is_approved(world):
    tool = CustomTool(name="priced", description="", on_invoke_tool=lambda *_: "Shipped.", needs_approval=True)
    world.script({"extra": {"output": [{"type": "custom_tool_call", "call_id": "1", "name": "priced", "input": "7"}]}})
    approve_and_go_on(world, Agent(name="a", model=MODEL, tools=[tool]))
    assert world.tool_charges == [TOOL_PRICE]


class Editor:
    def delete_file(self, operation):
        return "Deleted."


def test_a_patch_is_held_once_it_is_approved(world):
    patch = {"type": "apply_patch_call", "id": "1", "call_id": "1", "status": "completed"}
    world.script({"extra": {"output": [patch | {"operation": {"type": "delete_file", "path": "a.txt"}}]}})
    approve_and_go_on(world, Agent(name="a", model=MODEL, tools=[ApplyPatchTool(Editor(), needs_approval=True)]))
    assert [hold["state"] for hold in world.holds if hold["tool"] == "apply_patch"] == ["released", "settled"]


def test_a_click_is_held(world):
    computer = create_autospec(Computer, instance=True, environment="browser", dimensions=(8, 8))
    computer.screenshot.return_value = "AAAA"
    click = {"type": "computer_call", "id": "1", "call_id": "1", "status": "completed", "pending_safety_checks": []}
    world.script({"extra": {"output": [click | {"action": {"type": "click", "button": "left", "x": 1, "y": 1}}]}})
    world.limit_feature(max_usd=5)
    play(world, lambda client: Agent(name="a", model=MODEL, tools=[ComputerTool(computer)]))
    assert computer.click.call_count == 1 and [bool(hold["tool"]) for hold in world.holds] == [False, True, False]


def test_a_sessions_compaction_is_charged(world):
    reply = {"id": "1", "output": [], "usage": USAGE_OF_A_RESPONSE}
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply)))

    async def main():
        async with world.async_run() as run, AsyncOpenAI(http_client=http) as client, Guard(run):
            with contextlib.closing(SQLiteSession("1")) as stored:
                await stored.add_items([{"role": "user", "content": "Hi"}])
                session = OpenAIResponsesCompactionSession("1", stored, client=client, model="gpt-6-luna")
                await session.run_compaction({"force": True, "compaction_mode": "input"})

    asyncio.run(main())
    assert [(hold["model"], hold["estimated"]) for hold in world.holds] == [("gpt-6-luna", False)]


def test_a_stored_prompt_keeps_its_own_model(world):
    reply = {"id": "1", "model": MODEL, "output": searched()["output"], "usage": USAGE_OF_A_RESPONSE}
    sent = []
    http = httpx2.AsyncClient(
        transport=httpx2.MockTransport(lambda r: sent.append(r) or httpx2.Response(200, json=reply))
    )

    async def main():
        async with world.async_run() as run, AsyncOpenAI(http_client=http) as client, Guard(run, unseen_tokens=1000):
            model = OpenAIResponsesModel(MODEL, client, model_is_explicit=False)
            await run_agent(Agent(name="a", model=model, prompt={"id": "pmpt_1"}), client, "Hi")

    asyncio.run(main())
    assert b'"model"' not in sent[0].content and world.endings == [("settled", COST, False)]
