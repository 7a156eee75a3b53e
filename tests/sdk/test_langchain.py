import asyncio
import base64
from decimal import Decimal

import httpx2
import pytest
import spendbrake
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware, ToolRetryMiddleware
from langchain_core.tools import tool as as_tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel
from spendbrake.guards.langchain import Guard

from tests.sdk.guards import LOOK_UP, GuardContract
from tests.sdk.world import CHEAP_MODEL, MODEL

QUESTION = {"messages": [{"role": "user", "content": "Where is it?"}]}


class TestGuard(GuardContract):
    async def agent(self, run, client, tool, *, stream, prompt, guard):
        # LangChain's own client is cached for the process, and would outlive this loop.
        async with httpx2.AsyncClient(verify=False) as http:
            model = ChatOpenAI(model=MODEL, http_async_client=http, **client)
            swallowing = ToolRetryMiddleware(max_retries=0)
            agent = create_agent(model, [tool], middleware=[swallowing, Guard(run, **guard)])
            question = {"messages": [{"role": "user", "content": prompt}]}
            if not stream:
                return (await agent.ainvoke(question))["messages"][-1].text
            events = [event async for event in agent.astream(question, stream_mode=["messages", "values"])]
            return events[-1][1]["messages"][-1].text

    def fail_in_a_tool(self, text):
        raise OSError(text)

    def with_attachment(self, media_type, data):
        kind = "image" if "image" in media_type else "file"
        return [{"type": kind, "base64": base64.b64encode(data).decode(), "mime_type": media_type, "filename": "a"}]


@as_tool
def look_up(order: int) -> str:
    """Find an order."""
    return "Shipped."


@pytest.fixture
def model(world):
    with httpx2.Client(verify=False) as http:
        yield lambda name=MODEL, **options: ChatOpenAI(model=name, http_client=http, **options)


def test_retries_and_fallbacks_neither_repeat_nor_swallow_a_refusal(world, flaky, model):
    world.script(**LOOK_UP)
    with spendbrake.Client(flaky.url).run(**world.names, limits={"max_steps": 1}) as run:
        outer = [ModelRetryMiddleware(), ModelFallbackMiddleware(model(CHEAP_MODEL))]
        agent = create_agent(model(), [look_up], middleware=[*outer, Guard(run)])
        with pytest.raises(spendbrake.Stopped, match="step_cap"):
            agent.invoke(QUESTION)
    assert flaky.paths.count("/reservations") == 3


def test_an_outage_is_not_swallowed_either(world, flaky, model):
    with spendbrake.Client(flaky.url, retry_s=0).run(**world.names) as run:
        flaky.fail("/reservations", 503)
        with pytest.raises(spendbrake.Unavailable):
            create_agent(model(), middleware=[ModelRetryMiddleware(), Guard(run)]).invoke(QUESTION)
    assert world.calls == []


def test_a_sync_call_is_handed_the_timeout(world, model):
    world.script(hang=True)
    with pytest.raises(spendbrake.Stopped, match="call_timeout"), world.run(limits={"call_timeout_s": 1}) as run:
        create_agent(model(), middleware=[Guard(run)]).invoke(QUESTION)
    assert len(world.calls) == 1


def test_the_models_own_cap_and_a_structured_answer_are_kept(world, model):
    class Answer(BaseModel):
        days: int

    world.script(tool_calls=[{"name": "Answer", "arguments": {"days": 2}}])
    with world.run() as run:
        chat = model(max_tokens=77, use_responses_api=True)
        agent = create_agent(chat, response_format=Answer, middleware=[Guard(run)])
        assert agent.invoke(QUESTION)["structured_response"] == Answer(days=2)
    assert world.calls[0]["body"]["max_output_tokens"] == 77
    assert world.endings == [("settled", world.billed, False)]


def test_a_graph_of_your_own_is_governed(world, model):
    world.script(**LOOK_UP)
    with world.run() as run:
        guard = Guard(run)
        chat = guard.model(model().bind_tools([look_up]))
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [chat.invoke(state["messages"])]})
        graph.add_node("tools", ToolNode([look_up], handle_tool_errors=True, wrap_tool_call=guard.wrap_tool_call))
        graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
        with pytest.raises(spendbrake.Stopped, match="repeated_tool_call"):
            graph.compile().invoke(QUESTION)
    assert len(world.calls) == 3 and Decimal(world.the_run["spent_usd"]) == world.billed


def test_a_sync_call_on_an_async_run_is_explained(world, model):
    async def main():
        async with world.async_run() as run:
            Guard(run).model(model()).invoke("Hi")

    with pytest.raises(TypeError, match=r"spendbrake\.Client"):
        asyncio.run(main())


@pytest.mark.parametrize("retrying", ["retry", "fallback"])
def test_middleware_after_the_guard_cannot_make_a_second_call_in_its_hold(world, retrying):
    inner = ModelRetryMiddleware(initial_delay=0) if retrying == "retry" else ModelFallbackMiddleware(f"openai:{MODEL}")
    world.script({"status": 504})
    with world.run() as run, pytest.raises(spendbrake.BadRequest, match="Put the guard last"):
        create_agent(f"openai:{MODEL}", middleware=[Guard(run), inner]).invoke({"messages": [("user", "Hi")]})
    assert len(world.calls) == 1 and [estimated for _, _, estimated in world.endings] == [True]
