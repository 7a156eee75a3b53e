"""Real agent frameworks, and traffic like that of coding agents."""

import asyncio
import json

import agents
import openai
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.gateway.conftest import ok

MARK = {"cache_control": {"type": "ephemeral"}}
CONTEXT = "code" * 150_000
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
CALLS, EVERY_S = 60, 61


def weather(city: str) -> str:
    """The weather in a city."""
    return "Sunny"


async def with_openai_agents(client):
    model = agents.OpenAIResponsesModel("model-o", client)
    agent = agents.Agent(name="a", model=model, tools=[agents.function_tool(weather)])
    result = agents.Runner.run_streamed(agent, "Weather?", run_config=agents.RunConfig(tracing_disabled=True))
    async for _ in result.stream_events():
        pass
    return result.final_output


async def with_pydantic_ai(client):
    model = OpenAIResponsesModel("model-o", provider=OpenAIProvider(openai_client=client))
    return (await pydantic_ai.Agent(model, tools=[weather]).run("Weather?")).output


async def with_langchain(client):
    clients = {"async_client": client.chat.completions, "root_async_client": client}
    model = ChatOpenAI(model="model-o", base_url=str(client.base_url), api_key=client.api_key, **clients)
    return (await create_agent(model, [weather]).ainvoke({"messages": ["Weather?"]}))["messages"][-1].content


@pytest.mark.parametrize("framework", [with_openai_agents, with_pydantic_ai, with_langchain])
def test_a_framework_finishes_its_task_and_is_stopped_when_it_loops(new_agent, seen, framework):
    async def work(agent):
        async with openai.AsyncOpenAI(base_url=agent.openai.base_url, api_key=agent.key) as client:
            return await framework(client)

    asks = {"tool_calls": [{"name": "weather", "arguments": {"city": "Oslo"}}]}
    honest, looping = new_agent(feature="default"), new_agent(feature="default")
    seen.script(queue=[asks, {"text": "It is sunny."}], default=asks)
    assert asyncio.run(work(honest)) == "It is sunny."
    assert [(hold["state"], hold["estimated"]) for hold in honest.holds] == [("settled", None)] * 2
    with pytest.raises(Exception, match="nothing new"):
        asyncio.run(work(looping))
    assert (looping.run["stop_reason"], looping.run["steps"]) == ("no_progress", 6)


def like_claude_code():
    history = [{"role": "user", "content": CONTEXT}]
    for step in range(CALLS):
        thought = {"type": "thinking", "thinking": "hmm", "signature": "c2ln"}
        use = {"type": "tool_use", "id": f"toolu_{step}", "name": "Bash", "input": {"command": f"cat {step}.py"}}
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": f"line of file {step}\n" * 30}
        history.append({"role": "assistant", "content": [thought, use]})
        body = {"model": "claude-sonnet-5-6", "max_tokens": 32_000, "stream": True, "thinking": {"type": "adaptive"}}
        body["system"] = [{"type": "text", "text": "You write code.", **MARK}]
        body["tools"] = [{"name": "Bash", "input_schema": SCHEMA}]
        body["context_management"] = {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}
        body["messages"] = [*history, {"role": "user", "content": [result | MARK]}]
        yield "/anthropic/v1/messages?beta=true", body
        history.append({"role": "user", "content": [result]})


def like_codex():
    history = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": CONTEXT}]}]
    for step in range(CALLS):
        arguments = json.dumps({"command": f"cat {step}.py"})
        history += [
            {"type": "reasoning", "summary": [], "encrypted_content": "gAAA" * 50},
            {"type": "function_call", "call_id": f"call_{step}", "name": "shell", "arguments": arguments},
            {"type": "function_call_output", "call_id": f"call_{step}", "output": f"line of file {step}\n" * 30},
        ]
        body = {"model": "gpt-6.3-astra", "stream": True, "store": False, "instructions": "You write code."}
        body |= {"include": ["reasoning.encrypted_content"], "reasoning": {"effort": "high"}, "prompt_cache_key": "s"}
        body["tools"] = [{"type": "function", "name": "shell", "parameters": SCHEMA}, {"type": "web_search"}]
        yield "responses", body | {"input": history}


@pytest.mark.parametrize("program", [like_claude_code, like_codex])
def test_a_coding_agent_works_for_an_hour_on_a_large_cached_context(new_agent, gateway, seen, cleanup, program):
    agent = new_agent(feature="coding-agent", agent_key=True)
    cleanup.callback(gateway.clock.reset)
    for step, (path, body) in enumerate(program()):
        reply = agent.post(path, body, anthropic_beta="interleaved-thinking-2025-05-14")
        assert (reply.status_code, reply.headers.get("spendbrake-last-step")) == (200, "false"), reply.text
        if step % 5 == 0:
            gateway.clock.advance(5 * EVERY_S)
    (run,), holds = agent.runs, agent.holds
    assert (run["state"], run["steps"]) == ("running", CALLS)
    assert seen.report()["total"] <= CALLS + 1  # At most the first was counted.
    assert all(hold["input_tokens"] > 150_000 and hold["cost_usd"] <= hold["amount_usd"] for hold in holds)
    assert holds[-1]["cost_usd"] < holds[0]["cost_usd"] / 5 and holds[-1]["amount_usd"] <= holds[0]["amount_usd"] * 2
    assert ok(agent.admin.get(f"/tenants/{agent.tenant}"))["today"]["held_usd"] == "0.00"
