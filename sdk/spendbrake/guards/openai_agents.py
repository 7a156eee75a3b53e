"""The guard for the OpenAI Agents SDK: `with Guard(run): await Runner.run(agent, ...)`.

That SDK's public hooks miss failed calls, cannot change or cancel a call, and do not reach agents that run as tools or
guardrails. So importing this module wraps the two functions through which its runner gets every model and calls every
function tool. Outside a Guard's block they behave as before.
"""

import copy
import dataclasses
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from contextvars import ContextVar
from typing import Any, Self

import agents
from agents import AgentsException, FunctionTool, Model, ModelBehaviorError, ModelResponse, ModelSettings
from agents.items import TResponseStreamEvent
from agents.models._retry_runtime import provider_managed_retries_disabled, should_disable_provider_managed_retries
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest, ModelRetryNormalizedError
from agents.run_internal import run_loop, tool_execution

from spendbrake import AsyncRun, BadRequest, Run, SpendbrakeError
from spendbrake.guards._meter import Ask, Meter, ModelHold, cap_in, is_gateway, raised_as
from spendbrake.guards._prompt import Bounds, Prompt, content_block

__all__ = ["Guard"]

USUAL_RETRIES = 2
_HOSTED_TOOLS = (
    agents.CodeInterpreterTool,
    agents.FileSearchTool,
    agents.HostedMCPTool,
    agents.ImageGenerationTool,
    agents.WebSearchTool,
)
_POSITIONAL = ("system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs", "tracing")
_STORED_INPUT = ("conversation_id", "prompt")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
# Of the blocks that this task or thread is in. The innermost governs.
_meters: ContextVar[tuple[Meter, ...]] = ContextVar("spendbrake_meters", default=())


class Guard:
    """Governs every agent that is run inside its block, with their handoffs, sub-agents and guardrails."""

    def __init__(
        self, run: Run | AsyncRun, *, count_tokens: Callable[[str], int] | None = None, unseen_tokens: int | None = None
    ) -> None:
        self._meter = Meter.on_loop(run, Bounds(count_tokens, unseen_tokens))

    def __enter__(self) -> Self:
        _meters.set((*_meters.get(), self._meter))
        return self

    def __exit__(self, *_: object) -> None:
        _meters.set(_meters.get()[:-1])

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


class _GuardedModel(Model):
    def __init__(self, inner: Model, meter: Meter) -> None:
        self._inner, self._meter = inner, meter
        self._client = getattr(inner, "_client", None)

    async def get_response(self, *args: Any, **request: Any) -> ModelResponse:
        request |= dict(zip(_POSITIONAL, args, strict=False))

        async def start(call: ModelHold) -> ModelResponse:
            model, granted = self._granted(call, request)
            try:
                with provider_managed_retries_disabled(True):
                    return await model.get_response(**granted)
            except ModelBehaviorError as error:  # A reply cut off at the output cap, for one.
                if usage := getattr(error, "_terminal_usage", None):
                    await call.settle_reply(usage, failed=True)
                raise

        with raised_as(AgentsException):
            if is_gateway(self._client or self._inner):
                async with self._meter.through_gateway():
                    return await self._inner.get_response(**request)
            async with self._meter.model(self._ask(request), start) as (call, response):
                searches = sum(item.type == "web_search_call" for item in response.output)
                reply = {"usage": response.raw_usage or response.usage}
                await call.settle_reply(
                    reply | {"tool_usage": {"web_search": {"num_requests": searches}}}, reply_id=response.response_id
                )
            return response

    async def stream_response(self, *args: Any, **request: Any) -> AsyncIterator[TResponseStreamEvent]:
        request |= dict(zip(_POSITIONAL, args, strict=False))

        async def start(call: ModelHold) -> tuple[AsyncIterator[TResponseStreamEvent], TResponseStreamEvent]:
            model, granted = self._granted(call, request)
            stream = _closed_by(stack, model.stream_response(**granted))
            with provider_managed_retries_disabled(True):
                return stream, await anext(stream)

        with raised_as(AgentsException):
            async with AsyncExitStack() as stack:
                if is_gateway(self._client or self._inner):
                    async with self._meter.through_gateway():
                        async for event in _closed_by(stack, self._inner.stream_response(**request)):
                            yield event
                    return
                async with self._meter.model(self._ask(request), start) as (call, (stream, first)):
                    yield await _noted(call, first)
                    async for event in _closed_by(stack, call.events(stream)):
                        yield await _noted(call, event)

    def _ask(self, request: dict[str, Any]) -> Ask:
        name = getattr(self._inner, "model", None)
        if not isinstance(name, str):
            raise BadRequest(f"{type(self._inner).__name__} has no `model` to look up a price by.", "unknown_model")
        settings: ModelSettings = request["model_settings"]
        schema, given = request["output_schema"], request["input"]
        setting = (
            request["system_instructions"],
            [_described(tool) for tool in request["tools"]],
            [(each.tool_name, each.tool_description, each.input_json_schema) for each in request["handoffs"]],
            schema and not schema.is_plain_text() and schema.json_schema(),
        )
        unseen = [f"the hosted tool {tool.name}" for tool in request["tools"] if isinstance(tool, _HOSTED_TOOLS)]
        unseen += [f"a `{name}`" for name in _STORED_INPUT if request.get(name)]
        messages = [{"content": given, "role": "user"}] if isinstance(given, str) else given
        prompt = Prompt(setting, messages, content_block, unseen)
        prompt.follows = request.get("previous_response_id")
        extras = _extras(settings)
        retries = (
            0 if should_disable_provider_managed_retries() else getattr(self._client, "max_retries", USUAL_RETRIES)
        )
        return Ask(name, prompt, cap_in(extras) or settings.max_tokens, extras.get("service_tier"), retries)

    def _granted(self, call: ModelHold, request: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
        model: Any = self._inner
        if call.model != model.model:
            model = copy.copy(model)
            model.model = call.model
        settings = dataclasses.replace(request["model_settings"], include_usage=True, preserve_raw_usage=True)
        if not cap_in(_extras(settings)):  # Providers reject a request with two caps.
            settings.max_tokens = call.max_output_tokens
        return model, request | {"model_settings": settings}

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        if isinstance(request.error, SpendbrakeError):
            return ModelRetryAdvice(suggested=False, normalized=ModelRetryNormalizedError(is_abort=True))
        return self._inner.get_retry_advice(request)

    def __getattribute__(self, name: str) -> Any:
        """Whatever else the runner asks of a model, including its class for `isinstance`, is the inner one's."""
        if name in _OWN or (name.startswith("__") and name != "__class__"):
            return super().__getattribute__(name)
        return getattr(self._inner, name)


_OWN = frozenset({"_inner", "_meter", "_client", *vars(_GuardedModel)})


def _extras(settings: ModelSettings) -> dict[str, Any]:
    return (settings.extra_args or {}) | (settings.extra_body if isinstance(settings.extra_body, dict) else {})


def _described(tool: agents.Tool) -> Any:
    return [getattr(tool, name, None) for name in ("name", "description", "params_json_schema", "format")]


def _closed_by(stack: AsyncExitStack, stream: AsyncIterator[Any]) -> AsyncIterator[Any]:
    if close := getattr(stream, "aclose", None):
        stack.push_async_callback(close)
    return stream


async def _noted(call: ModelHold, event: Any) -> Any:
    """Settles before the last event goes on, since the runner may never ask for another."""
    if event.type in _LAST_EVENTS:
        await call.settle_reply(event.response, reply_id=event.response.id, failed=event.type == "response.failed")
    return event


def _get_model(*args: Any, **kwargs: Any) -> Model:
    model: Model = _plain_get_model(*args, **kwargs)
    meters = _meters.get()
    return _GuardedModel(model, meters[-1]) if meters else model


async def _invoke_tool(*, function_tool: FunctionTool, arguments: str, **rest: Any) -> Any:
    def invoke() -> Any:
        return _plain_invoke_tool(function_tool=function_tool, arguments=arguments, **rest)

    if not (meters := _meters.get()):
        return await invoke()
    with raised_as(AgentsException):
        return await meters[-1].tool(function_tool.name, arguments, invoke, lambda invocation: invocation.output)


_plain_get_model = vars(run_loop)["get_model"]
_plain_invoke_tool = vars(tool_execution)["_invoke_function_tool_with_metadata"]
vars(run_loop)["get_model"] = _get_model
vars(tool_execution)["_invoke_function_tool_with_metadata"] = _invoke_tool
