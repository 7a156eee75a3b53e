"""The guard for the OpenAI Agents SDK: `with Guard(run): await Runner.run(agent, ...)`.

That SDK's hooks miss failed calls, cannot change or cancel a call, and do not reach agents that run as tools or
guardrails. So importing this module wraps its models' methods, and the functions through which it calls tools.
"""

import copy
import dataclasses
import importlib
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

import agents
from agents import AgentsException, Model, ModelBehaviorError, ModelResponse, ModelSettings
from agents.agent_tool_state import _questions_to_offer, get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.items import ToolApprovalItem
from agents.models._retry_runtime import provider_managed_retries_disabled, should_disable_provider_managed_retries
from agents.realtime.model import RealtimeModel
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest, ModelRetryNormalizedError
from agents.run_internal import tool_actions, tool_execution

from spendbrake import BadRequest, SpendbrakeError, _scope
from spendbrake._api import Json
from spendbrake.guards._blocks import content_block
from spendbrake.guards._errors import raised_as
from spendbrake.guards._guard import BaseGuard, watch_framework
from spendbrake.guards._holds import Ask, ModelHold, ToolCall, ToolHold
from spendbrake.guards._http import is_metered_here
from spendbrake.guards._http.replies import LAST_EVENTS
from spendbrake.guards._intercept import Handler, intercept, is_a, wrap
from spendbrake.guards._meter import cap_in, is_gateway, is_held, meters, refusing
from spendbrake.guards._prompt import Prompt
from spendbrake.guards._tools import hidden_tokens, hosted
from spendbrake.guards._turns import after_person, turn_of

__all__ = ["Guard"]

USUAL_RETRIES = 2
_HOSTED_TOOLS = (
    agents.CodeInterpreterTool,
    agents.FileSearchTool,
    agents.HostedMCPTool,
    agents.ImageGenerationTool,
    agents.ProgrammaticToolCallingTool,
    agents.WebSearchTool,
)
_POSITIONAL = ("system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs", "tracing")
_DESCRIBED_BY = ("name", "description", "params_json_schema", "format")
_STORED_INPUT = ("conversation_id", "prompt")
_LOCAL_ACTIONS = ("ApplyPatchAction", "ComputerAction", "CustomToolAction", "LocalShellAction", "ShellAction")


class Guard(BaseGuard):
    """Governs every agent that is run inside its block, with their handoffs, sub-agents and guardrails."""


async def _get_response(plain: Handler, model: Model, /, *args: Any, **request: Any) -> Any:
    request |= dict(zip(_POSITIONAL, args, strict=False))
    if is_held():
        return await plain(model, **request)

    async def start(hold: ModelHold) -> ModelResponse:
        granted_model, granted = _granted(model, hold, request)
        try:
            with provider_managed_retries_disabled(True):
                response: ModelResponse = await plain(granted_model, **granted)
                return response
        except ModelBehaviorError as error:  # A reply cut off at the output cap, for one.
            if usage := getattr(error, "_terminal_usage", None):
                await hold.settle_reply(usage, failed=True)
            raise

    meter = meters().on_loop
    with raised_as(AgentsException):
        if _is_metered_on_its_way(plain, model):
            return await meter.passed_on(lambda: plain(model, **request), **_sender(model))
        async with meter.model(_ask(model, request), start) as (hold, response):
            reply = {"usage": response.raw_usage or response.usage, "output": response.output}
            await hold.settle_reply(reply, reply_id=response.response_id)
        return response


def _stream_response(plain: Handler, model: Model, /, *args: Any, **request: Any) -> Any:
    request |= dict(zip(_POSITIONAL, args, strict=False))
    if is_held():
        return plain(model, **request)
    meter = meters().on_loop

    async def open_stream(hold: ModelHold) -> AsyncIterator[Any]:
        granted_model, granted = _granted(model, hold, request)
        async with aclosing(plain(granted_model, **granted)) as stream:
            with provider_managed_retries_disabled(True):
                first = await anext(stream)
            yield first
            async for event in stream:
                yield event

    async def governed() -> AsyncIterator[Any]:
        with raised_as(AgentsException):
            if _is_metered_on_its_way(plain, model):
                async with aclosing(meter.stream_passed_on(plain(model, **request), **_sender(model))) as stream:
                    async for event in stream:
                        yield event
                return
            async with meter.model_stream(_ask(model, request), open_stream, _output_of) as (hold, events):
                async for event in events:
                    if event.type in LAST_EVENTS:  # Before it goes on, since the runner may never ask for another.
                        failed = event.type == "response.failed"
                        await hold.settle_reply(event.response, reply_id=event.response.id, failed=failed)
                    yield event

    return governed()


def _output_of(event: Any) -> Any:
    return getattr(event, "delta", None)


def _get_retry_advice(plain: Handler, model: Model, request: ModelRetryAdviceRequest) -> Any:
    if isinstance(request.error, SpendbrakeError):
        return ModelRetryAdvice(suggested=False, normalized=ModelRetryNormalizedError(is_abort=True))
    return plain(model, request)


def _client(model: Model) -> Any:
    return getattr(model, "_client", None)


def _is_gateway(model: Model) -> bool:
    return is_gateway(model, _client(model))


def _sender(model: Model) -> Json:
    return {"to_gateway": _is_gateway(model), "model": getattr(model, "model", None)}


def _is_metered_on_its_way(method: Handler, model: Model) -> bool:
    if _is_gateway(model):
        return True
    official = isinstance(model, agents.OpenAIResponsesModel | agents.OpenAIChatCompletionsModel)
    on_a_socket = is_a(model, "OpenAIResponsesWSModel", "OpenAIHostedMultiAgentModel")
    return official and not on_a_socket and is_metered_here(method, *filter(None, [_client(model)]))


def _ask(model: Model, request: Json) -> Ask:
    name = getattr(model, "model", None)
    if not isinstance(name, str):
        raise BadRequest(f"{type(model).__name__} has no `model` to look up a price by.", "unknown_model")
    settings: ModelSettings = request["model_settings"]
    schema, given, tools = request["output_schema"], request["input"], request["tools"]
    setting = (
        request["system_instructions"],
        [[getattr(tool, part, None) for part in _DESCRIBED_BY] for tool in tools],
        [(each.tool_name, each.tool_description, each.input_json_schema) for each in request["handoffs"]],
        schema and not schema.is_plain_text() and schema.json_schema(),
    )
    messages = [{"content": given, "role": "user"}] if isinstance(given, str) else given
    prompt = Prompt(name, setting, messages, content_block, hidden_tokens([*tools, *request["handoffs"]]))
    prompt.unseen += [f"a `{field}`" for field in _STORED_INPUT if request.get(field)]
    prompt.follows = request.get("previous_response_id")
    extras = _extras(settings)
    ask = Ask(prompt, cap_in(extras) or settings.max_tokens, {"service_tier": extras.get("service_tier")})
    ask.open_ended = [tool.name for tool in tools if _is_hosted(tool)]
    ask.after_person = after_person(map(turn_of, messages), is_agent=bool(tools or prompt.follows))
    if is_a(model, "OpenAIHostedMultiAgentModel"):
        ask.open_ended.append("multi_agent")
    if not should_disable_provider_managed_retries():
        ask.retries = getattr(_client(model), "max_retries", USUAL_RETRIES)
    return ask


def _is_hosted(tool: agents.Tool) -> bool:
    if isinstance(tool, agents.ShellTool):
        return bool(hosted([{"type": "shell", "environment": tool.environment}]))
    return isinstance(tool, _HOSTED_TOOLS)


def _granted(model: Any, hold: ModelHold, request: Json) -> tuple[Model, Json]:
    if hold.model != model.model:
        model = copy.copy(model)
        model.model = hold.model
    settings = dataclasses.replace(request["model_settings"], include_usage=True, preserve_raw_usage=True)
    if cap_in(_extras(settings)):  # Providers reject a request with two caps.
        settings.extra_args, settings.extra_body = hold.capped(settings.extra_args), hold.capped(settings.extra_body)
    else:
        settings.max_tokens = hold.max_output_tokens
    return model, request | {"model_settings": settings}


def _extras(settings: ModelSettings) -> Json:
    return (settings.extra_args or {}) | (settings.extra_body if isinstance(settings.extra_body, dict) else {})


async def _invoke_tool(plain: Handler, **call: Any) -> Any:
    context, name = call["context"], call["function_tool"].name

    async def invoke(hold: ToolHold) -> Any:
        invocation = await plain(**call)
        if context.tool_call:  # An agent that runs as a tool may be waiting for an approval.
            nested = peek_agent_tool_run_result(context.tool_call, scope_id=get_agent_tool_state_scope(context))
            hold.paused = bool(_questions_to_offer(nested))
        return invocation

    with raised_as(AgentsException):
        return await meters().on_loop.tool(ToolCall(name, call["arguments"], id(context)), invoke, _output)


async def _on_tool_error(plain: Handler, *, error: BaseException, **rest: Any) -> Any:
    """The SDK shows a tool's error to the model, unless this returns None."""
    hold = _scope.hold()
    if isinstance(hold, ToolHold):
        hold.failed, hold.ran = True, not str(error).startswith(f"Invalid JSON input for tool {hold.tool}")
    return None if isinstance(error, SpendbrakeError) else await plain(error=error, **rest)


class _StartNoted:
    """The run's hooks, which hear of a tool only if it is approved and runs."""

    def __init__(self, hooks: Any, hold: ToolHold) -> None:
        self._hooks, self._hold = hooks, hold

    def __getattr__(self, name: str) -> Any:
        return getattr(self._hooks, name)

    async def on_tool_start(self, *args: Any) -> None:
        self._hold.ran = True
        await self._hooks.on_tool_start(*args)


async def _execute_action(plain: Handler, kind: type, /, *, hooks: Any, **rest: Any) -> Any:
    """Shell, computer, patch and custom tools."""
    planned = rest.get("call") or rest["action"]
    tool = next(value for name, value in vars(planned).items() if name.endswith("_tool"))
    call = planned.tool_call if isinstance(planned.tool_call, dict) else vars(planned.tool_call)
    arguments = next(filter(None, map(call.get, ("input", "action", "actions", "operation"))), None)

    async def execute(hold: ToolHold) -> Any:
        hold.ran = False
        item = await plain(kind, hooks=_StartNoted(hooks, hold), **rest)
        hold.paused = isinstance(item, ToolApprovalItem)
        return item

    with raised_as(AgentsException):
        return await meters().on_loop.tool(ToolCall(tool.name, arguments, id(planned)), execute, _output)


def _output(done: Any) -> Any:
    return getattr(done, "output", None)


watch_framework("agents")
intercept(Model, get_response=_get_response, stream_response=_stream_response, get_retry_advice=_get_retry_advice)
intercept(RealtimeModel, connect=refusing("a realtime session"))
with suppress(ImportError):  # It needs the extra `voice`.
    intercept(importlib.import_module("agents.voice").STTModel, create_session=refusing("a streamed transcription"))
wrap(tool_execution, "_invoke_function_tool_with_metadata", _invoke_tool)
wrap(agents.tool, "maybe_invoke_function_tool_failure_error_function", _on_tool_error)
for _action in _LOCAL_ACTIONS:
    wrap(getattr(tool_actions, _action), "execute", _execute_action)
