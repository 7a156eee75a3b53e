"""Models whose requests a guard cannot read, such as Gemini's and Bedrock's. Their holds come from the framework."""

import asyncio
import json
from contextlib import closing
from decimal import Decimal

import httpx2
import pytest
import spendbrake
from agents import Agent as OpenAIAgent
from agents import Runner, ShellTool
from agents.realtime import RealtimeAgent, RealtimeRunner
from agents.testing import ScriptedModel, assistant_message
from agents.usage import Usage
from anthropic import AsyncAnthropicVertex
from langchain.agents import create_agent
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel, FakeListChatModel, FakeListLLM
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.test import TestModel as StandIn
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.providers.google import GoogleProvider
from spendbrake.guards import langchain, openai_agents, pydantic_ai

from tests.sdk.guards import PROSE, both_ways
from tests.sdk.test_pydantic_ai import run_agent
from tests.sdk.world import COST, MODEL, USAGE
from tests.support import clients

EXACT = [("settled", COST, False)]


def usage(read, written):
    return {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}


class Chat(BaseChatModel):
    model: str = MODEL
    max_tokens: int | None = None
    running: bool = False
    _llm_type = "test"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        reply = AIMessage(f"At most {self.max_tokens}.", usage_metadata=usage(1000, 100))
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for n in range(1, 11):
            counts = usage(1000, 10 * n) if self.running else usage(1000 * (n == 1), 10)
            yield ChatGenerationChunk(message=AIMessageChunk("bla ", usage_metadata=counts))


def test_a_langchain_model_is_capped_and_a_large_prompt_is_estimated(world):
    with world.run() as run:
        assert langchain.Guard(run).model(Chat()).invoke(PROSE).text == "At most 4096."
    assert world.endings == EXACT


@pytest.mark.parametrize("running", [False, True], ids=["increments", "running totals"])
def test_a_streams_usage_is_counted_once(world, running):
    async def read(chat):
        return [chunk async for chunk in chat.astream("Hi")]

    with world.run() as run:
        chat = langchain.Guard(run).model(Chat(running=running))
        assert len(list(chat.stream("Hi"))) == len(asyncio.run(read(chat))) == 11
    assert world.endings == EXACT * 2


def test_a_stream_that_is_abandoned_is_charged_what_it_showed(world):
    async def words(*_):
        while True:
            yield "bla " * 750

    async def abandon():
        async with model_request_stream(FunctionModel(stream_function=words, model_name=MODEL), []) as stream:
            await anext(aiter(stream))

    with world.run() as run, pydantic_ai.Guard(run):
        with closing(langchain.Guard(run).model(Chat()).stream("Hi")) as chunks:
            next(chunks)
        asyncio.run(abandon())
    first, second = world.holds
    assert first["estimated"] and second["estimated"]
    assert 200 < first["output_tokens"] < 1200 < second["output_tokens"] < 4096


def test_a_file_that_is_only_named_and_cannot_be_held_is_an_error_that_stops_no_run(world):
    linked = HumanMessage([{"type": "file", "url": "https://example.com/a.pdf"}])
    with world.run() as run:
        chat = langchain.Guard(run).model(Chat())
        with pytest.raises(spendbrake.BadRequest, match="unseen_tokens"):
            chat.invoke([linked])
        chat.invoke([HumanMessage([{"type": "file", "base64": "AAAA", "mime_type": "application/pdf"}])])
    assert world.endings == EXACT


def test_a_subclass_that_makes_its_requests_its_own_way_is_charged(world):
    class OwnWay(ChatOpenAI):
        def _generate(self, *args, **kwargs):
            return Chat._generate(self, *args, **kwargs)

    class Logged(ChatOpenAI):
        def _generate(self, *args, **kwargs):
            return super()._generate(*args, **kwargs)

    world.script(usage=USAGE)
    with world.run() as run, httpx2.Client(verify=False) as http, langchain.Guard(run):
        for kind in (OwnWay, Logged):
            kind(model=MODEL, http_client=http).invoke("Hi")
    assert world.endings == EXACT * 2 and len(world.calls) == 1


def test_a_model_with_no_name_or_cap_is_an_error(world):
    with world.run() as run, pytest.raises(spendbrake.BadRequest, match="cannot bound FakeListChatModel"):
        create_agent(FakeListChatModel(responses=["Hi"]), middleware=[langchain.Guard(run)]).invoke({"messages": "Hi"})


def test_embeddings_are_charged_their_bound_and_need_a_price_unless_they_are_local(world):
    class Embedder(Embeddings):
        def __init__(self, model):
            self.model = model

        def embed_documents(self, texts):
            return [[0, 1] for _ in texts]

        def embed_query(self, text):
            return self.embed_documents([text])[0]

    with world.run() as run, langchain.Guard(run):
        assert len(asyncio.run(Embedder(MODEL).aembed_query("Hi"))) == 2
        assert len(type("OllamaEmbeddings", (Embedder,), {})("not-priced").embed_query("Hi")) == 2
        with pytest.raises(spendbrake.BadRequest, match="unknown_model"):
            Embedder("not-priced").embed_query("Hi")
    assert [estimated for _, _, estimated in world.endings] == [True]


def test_a_tool_may_use_its_frameworks_stand_ins_for_a_model(world):
    def hello(*_):
        return ModelResponse([TextPart("Hi")])

    with world.run() as run, langchain.Guard(run), run.tool("look_up"):
        assert FakeListChatModel(responses=["Hi"]).invoke("?").text == FakeListLLM(responses=["Hi"]).invoke("?")
        for model in (StandIn(), FunctionModel(hello), function_model()):
            asyncio.run(model_request(model, []))
        with pytest.raises(spendbrake.BadRequest, match="unknown_model"):
            asyncio.run(model_request(FunctionModel(hello, model_name="not-priced"), []))
    assert world.endings[1:] == EXACT


def test_a_realtime_session_and_a_batch_are_refused(world):
    async def talk():
        address = {"url": world.installation.provider_url.replace("http", "ws"), "api_key": "real"}
        async with await RealtimeRunner(RealtimeAgent(name="a")).run(model_config=address):
            pass

    with world.run() as run, openai_agents.Guard(run):
        with pytest.raises(spendbrake.BadRequest, match="a realtime session"):
            asyncio.run(talk())
        with pytest.raises(spendbrake.BadRequest, match="a batch of requests"):
            asyncio.run(AnthropicModel(MODEL).batch_create([]))


def native_model(maker, url, key):
    if maker == "gemini":
        http = httpx2.AsyncClient(verify=False, limits=httpx2.Limits(max_keepalive_connections=0))
        client = clients.gemini(url, key, retry_options={"attempts": 3}, httpx_async_client=http)
        return GoogleModel(MODEL, provider=GoogleProvider(client=client))
    client = clients.bedrock(url, key, attempts=3)
    client.meta.events.register(
        "before-send", lambda request, **_: request.headers.update(authorization=f"Bearer {key}")
    )
    return BedrockConverseModel(MODEL, provider=BedrockProvider(bedrock_client=client))


@pytest.mark.parametrize("maker", ["gemini", "bedrock"])
def test_each_attempt_of_googles_and_amazons_clients_has_its_own_hold(world, maker, monkeypatch):
    monkeypatch.setattr("spendbrake.guards._meter.FIRST_PAUSE_S", 0)
    world.script({"status": 429}, {"status": 504})
    with world.run() as run:
        agent = Agent(native_model(maker, world.installation.provider_url, "real"))
        asyncio.run(agent.run("Hi", capabilities=[pydantic_ai.Guard(run)]))
    endings = [(state, estimated) for state, _, estimated in world.endings]
    assert endings == [("released", False), ("settled", True), ("settled", False)] and len(world.calls) == 3


@pytest.mark.parametrize("maker", ["gemini", "bedrock"])
def test_those_clients_are_not_counted_twice_at_the_gateway(world, maker):
    provider = {"slug": maker, "protocol": maker, "base_url": world.installation.provider_url, "api_key": "real"}
    world.installation.create("/providers", **provider)
    with world.run() as run:
        agent = Agent(native_model(maker, *run.gateway(maker, protocol=maker).values()))
        asyncio.run(agent.run("Hi", capabilities=[pydantic_ai.Guard(run)]))
    assert [hold["gateway"] for hold in world.holds] == [True]


def function_model():
    def reply(messages, info):
        assert info.model_settings["max_tokens"] == 4096
        return ModelResponse([TextPart("Hello.")], usage=RequestUsage(input_tokens=1000, output_tokens=100))

    return FunctionModel(reply, model_name=MODEL)


def test_a_direct_request_inside_a_guards_block_is_charged(world):
    with world.run() as run, pydantic_ai.Guard(run):
        asyncio.run(model_request(function_model(), []))
    assert world.endings == EXACT


@both_ways
def test_claude_on_vertex_is_retried_with_a_hold_for_each_attempt(world, stream, monkeypatch):
    async def forward(request):
        body = json.loads(request.content) | {"model": MODEL}
        reply = world.installation.provider.post("/v1/messages", json=body, headers={"x-api-key": "real"})
        return httpx2.Response(reply.status_code, headers=reply.headers, content=reply.content)

    async def main():
        http = httpx2.AsyncClient(transport=httpx2.MockTransport(forward))
        async with world.async_run() as run, http:
            client = AsyncAnthropicVertex(region="us", project_id="p", access_token="t", http_client=http)
            agent = Agent(AnthropicModel(MODEL, provider=AnthropicProvider(anthropic_client=client)))
            await run_agent(agent, "Hi", pydantic_ai.Guard(run), stream=stream)

    monkeypatch.setattr("spendbrake.guards._meter.FIRST_PAUSE_S", 0)
    world.script({"status": 529}, usage={"input_tokens": 1000, "output_tokens": 100})
    asyncio.run(main())
    assert world.endings == [("released", 0, False), *EXACT]


@both_ways
def test_an_agents_sdk_model_of_your_own_is_charged_and_its_hosted_shell_refused(world, stream):
    async def ask(**options):
        model = ScriptedModel([[assistant_message("Hello.")]], default_usage=Usage(requests=1, **usage(1000, 100)))
        model.model = MODEL
        agent = OpenAIAgent(name="a", model=model, **options)
        if not stream:
            return await Runner.run(agent, "Hi")
        return [event async for event in Runner.run_streamed(agent, "Hi").stream_events()]

    with world.run() as run, openai_agents.Guard(run):
        asyncio.run(ask())
        with pytest.raises(spendbrake.BadRequest, match="unbounded_call_usd"):
            asyncio.run(ask(tools=[ShellTool(environment={"type": "container_auto"})]))
    assert [cost for _, cost, _ in world.endings] == [COST]


@pytest.mark.parametrize(
    ("about", "details", "cost"),
    [
        ({"speed": "fast"}, {}, "0.06"),
        ({"inference_geo": "us"}, {}, "0.033"),
        ({}, {"advisor_iterations": 1, "advisor_input_tokens": 5000, "advisor_output_tokens": 2000}, "0.105"),
    ],
)
def test_a_pydantic_ai_response_that_is_settled_by_hand_keeps_what_changes_its_price(world, about, details, cost):
    counts = RequestUsage(input_tokens=1000, output_tokens=1000, details=details)
    with world.run() as run, run.reserve(model="claude-opus-5", input_tokens=1000) as hold:
        hold.settle(ModelResponse([], usage=counts, provider_details=about))
    assert hold.cost_usd == Decimal(cost)
