import asyncio
import base64
from decimal import Decimal
from typing import Annotated

import httpx2
import pytest
import spendbrake
from langchain.agents import create_agent
from langchain.agents.middleware import (
    LLMToolEmulator,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
)
from langchain_anthropic import ChatAnthropic
from langchain_core.caches import InMemoryCache
from langchain_core.tools import tool as as_tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from spendbrake.guards.langchain import Guard

from tests.sdk.guards import LOOK_UP, PRICED, GuardContract, both_ways, searched
from tests.sdk.world import CHEAP_MODEL, MODEL, SEARCH_FEE, TOOL_PRICE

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

    async def unguarded(self, prompt):
        async with httpx2.AsyncClient(verify=False) as http:
            agent = create_agent(ChatOpenAI(model=MODEL, http_async_client=http), [look_up])
            return (await agent.ainvoke({"messages": [("user", prompt)]}))["messages"][-1].text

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
        with pytest.raises(spendbrake.Stopped, match="no_progress"):
            graph.compile().invoke(QUESTION)
    assert Decimal(world.the_run["spent_usd"]) == world.billed


def test_a_sync_call_on_an_async_run_is_explained(world, model):
    async def main():
        async with world.async_run() as run:
            Guard(run).model(model()).invoke("Hi")

    with pytest.raises(TypeError, match=r"spendbrake\.Client"):
        asyncio.run(main())


def test_each_attempt_of_middleware_after_the_guard_has_its_own_hold(world, model):
    world.script({"status": 504})
    with world.run() as run:
        middleware = [Guard(run), ModelRetryMiddleware(initial_delay=0)]
        create_agent(model(max_retries=0), middleware=middleware).invoke(QUESTION)
    assert [estimated for _, _, estimated in world.endings] == [True, False]


def test_a_summary_that_other_middleware_asks_for_is_charged(world, model):
    history = [("user", "Hi"), ("ai", "Hello."), ("user", "Where is it?")]
    with world.run() as run:
        summarising = SummarizationMiddleware(model(), trigger=("messages", 2), keep=("messages", 1))
        result = create_agent(model(), middleware=[summarising, Guard(run)]).invoke({"messages": history})
    assert list(result) == ["messages"]
    assert len(world.holds) == 2 and Decimal(world.the_run["spent_usd"]) == world.billed


def test_a_sync_tool_of_an_async_agent_is_charged_for_its_model_and_embeddings(world, model):
    def look_up(order: int) -> str:
        """Find an order."""
        with httpx2.Client(verify=False) as http:
            OpenAIEmbeddings(model=MODEL, http_client=http, check_embedding_ctx_length=False).embed_query("Order 7")
        return "".join(chunk.text for chunk in model().stream("Find it."))

    async def main():
        async with world.async_run() as run:
            await TestGuard().agent(run, {}, look_up, stream=False, prompt="Where is it?", guard={})

    world.script(LOOK_UP)
    asyncio.run(main())
    assert len(world.calls) == 4 and Decimal(world.the_run["spent_usd"]) == world.billed


def test_a_reply_from_the_cache_is_no_step_and_costs_nothing(world, model):
    with world.run() as run:
        agent = create_agent(model(cache=InMemoryCache()), middleware=[Guard(run)])
        assert agent.invoke(QUESTION)["messages"][-1].text == agent.invoke(QUESTION)["messages"][-1].text
    assert len(world.calls) == 1 and world.endings == [("settled", world.billed, False)]


def priced(order: int) -> str:
    """Find an order."""
    return interrupt("May I?")


def test_a_tool_that_pauses_is_charged_once_when_it_has_run(world, model):
    world.script(PRICED)
    with world.run() as run:
        agent = create_agent(model(), [priced], middleware=[Guard(run)], checkpointer=InMemorySaver())
        thread = {"configurable": {"thread_id": "1"}}
        agent.invoke(QUESTION, thread)
        assert world.tool_charges == []
        agent.invoke(Command(resume="Yes."), thread)
    assert world.tool_charges == [TOOL_PRICE]


def test_an_emulated_tool_is_charged_for_its_model_and_not_its_price(world, model):
    world.script(PRICED)
    with world.run() as run:
        create_agent(model(), [priced], middleware=[Guard(run), LLMToolEmulator(model=model())]).invoke(QUESTION)
    assert len(world.calls) == 3 and Decimal(world.the_run["spent_usd"]) == world.billed


@pytest.mark.filterwarnings("ignore:Pydantic serializer")  # Of ChatOpenAI, with or without a guard.
@pytest.mark.parametrize("guard_first", [False, True])
def test_structured_output_works_in_either_order(world, model, guard_first):
    class Answer(BaseModel):
        days: int

    world.script(text='{"days": 2}')
    with world.run() as run:
        if guard_first:
            chat = Guard(run).model(model()).with_structured_output(Answer)
        else:
            chat = Guard(run).model(model().with_structured_output(Answer))
        assert chat.invoke("When?") == list(chat.stream("When?"))[-1] == chat.batch(["When?"])[0] == Answer(days=2)
    assert len(world.holds) == 3 and Decimal(world.the_run["spent_usd"]) == world.billed


def test_a_reply_that_cannot_be_parsed_is_still_charged_exactly(world, model):
    class Answer(BaseModel):
        days: int

    with world.run() as run, pytest.raises(ValueError):
        Guard(run).model(model()).with_structured_output(Answer).invoke("When?")
    assert world.endings == [("settled", world.billed, False)]


@both_ways
@pytest.mark.parametrize("guard", [{}, {"unseen_tokens": 10_000}])
def test_hosted_searches_are_charged_their_fees(world, model, stream, guard):
    world.script(extra=searched(*["search"] * 4, "open_page"))
    with world.run() as run:
        chat = Guard(run, **guard).model(model(streaming=stream).bind_tools([{"type": "web_search"}]))
        chat.invoke("What is new?")
    assert world.endings == [("settled", world.billed + 4 * SEARCH_FEE, False)]
    assert world.calls[0]["body"].get("max_tool_calls") == (None if guard else 3)


@both_ways
def test_anthropics_cap_and_thinking_budget_are_lowered_together(world, stream):
    thinking = {"type": "enabled", "budget_tokens": 16_000}
    with world.run(limits={"max_usd": "0.05"}) as run, httpx2.Client(verify=False) as http:
        chat = ChatAnthropic(model=MODEL, max_tokens=20_000, thinking=thinking, streaming=stream, http_client=http)
        create_agent(chat, middleware=[Guard(run)]).invoke(QUESTION)
        world.switch()
        with pytest.raises(spendbrake.Stopped, match="kill_switch"):
            create_agent(chat, middleware=[ModelRetryMiddleware(), Guard(run)]).invoke(QUESTION)
    (sent,) = (call["body"] for call in world.calls)
    assert (sent["max_tokens"], sent["thinking"]["budget_tokens"]) == (4096, 3276)
    assert world.endings == [("settled", world.billed, False)]


def test_a_sync_stream_that_trickles_past_its_timeout_is_cut(world, model):
    world.script(output_tokens=100, chunks=100, chunk_delay_s=0.1)
    with pytest.raises(spendbrake.Stopped, match="call_timeout"), world.run(limits={"call_timeout_s": 1}) as run:
        list(Guard(run).model(model()).stream("Hi"))


def test_a_tool_is_known_by_the_models_arguments_however_it_is_called(world):
    @as_tool
    def priced(order: int, state: Annotated[dict, InjectedState]) -> str:
        """Find an order."""
        return "Shipped."

    with world.run(limits={"repeat_limit": 2}) as run, Guard(run):
        priced.invoke({"order": 7, "state": {"turn": 1}})
        priced.run({"order": 7, "state": {"turn": 2}})
        with pytest.raises(spendbrake.Stopped, match="repeated_tool_call"):
            asyncio.run(priced.ainvoke({"order": 7, "state": {"turn": 3}}))
    assert world.tool_charges == [TOOL_PRICE] * 2


def test_a_model_that_keeps_calling_a_tool_that_does_not_exist_makes_no_progress(world, model):
    world.script(**PRICED)
    with pytest.raises(spendbrake.Stopped, match="no_progress"), world.run() as run:
        create_agent(model(), [look_up], middleware=[Guard(run)]).invoke(QUESTION)
    assert world.tool_charges == []
