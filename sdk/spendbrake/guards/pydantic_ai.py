"""The guard for pydantic-ai: `agent.run(..., capabilities=[Guard(run)])`."""

import copy
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, cast

from pydantic_ai import RunContext
from pydantic_ai._utils import abandon_threads_on_cancel
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import (
    BinaryContent,
    FileUrl,
    ImageUrl,
    ModelMessage,
    ModelResponse,
    ToolCallPart,
    UploadedFile,
)
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from spendbrake import AsyncRun, Run
from spendbrake.guards._meter import Ask, Meter, ModelHold, cap_in, is_gateway
from spendbrake.guards._prompt import IMAGE, Bounds, Prompt

__all__ = ["Guard"]

_STORED_INPUT = ("openai_conversation_id",)
_NOT_SENT = ("timestamp", "metadata")


class Guard(AbstractCapability[Any]):
    """Governs the model and tool calls of the agent run that it is given to."""

    def __init__(
        self, run: Run | AsyncRun, *, count_tokens: Callable[[str], int] | None = None, unseen_tokens: int | None = None
    ) -> None:
        super().__init__()
        self._meter = Meter.on_loop(run, Bounds(count_tokens, unseen_tokens))

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """Inside whatever retries or falls back, so that each attempt is seen."""
        return CapabilityOrdering(position="innermost")

    def get_wrapper_model(self, model: Model) -> Model:
        return _GuardedModel(model, self._meter)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        with abandon_threads_on_cancel():  # Or a sync tool that hangs would hold up its own cancellation.
            return await self._meter.tool(call.tool_name, call.args, lambda: handler(args))


class _GuardedModel(WrapperModel):
    def __init__(self, wrapped: Model, meter: Meter) -> None:
        super().__init__(wrapped)
        self._meter = meter

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        def send(model: Model, settings: ModelSettings | None) -> Awaitable[ModelResponse]:
            return model.request(messages, settings, model_request_parameters)

        return await self._request(send, messages, model_settings, model_request_parameters)

    async def compact_messages(
        self, request_context: ModelRequestContext, *, instructions: str | None = None
    ) -> ModelResponse:
        def send(model: Model, settings: ModelSettings | None) -> Awaitable[ModelResponse]:
            granted = copy.copy(request_context)
            granted.model_settings = settings
            return model.compact_messages(granted, instructions=instructions)

        asked = request_context
        return await self._request(send, asked.messages, asked.model_settings, asked.model_request_parameters)

    async def _request(
        self,
        send: Callable[[Model, ModelSettings | None], Awaitable[ModelResponse]],
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> ModelResponse:
        if composite := self._guarded_inside():
            response = await send(composite, settings)
        elif is_gateway(self._official_client):
            async with self._meter.through_gateway():
                response = await send(self.wrapped, settings)
        else:
            ask = self._ask(messages, settings, parameters)
            async with self._meter.model(ask, lambda call: send(*self._granted(call, settings))) as (call, response):
                await call.settle_reply(response, reply_id=response.provider_response_id)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        async def open_stream(model: Model, settings: ModelSettings | None) -> StreamedResponse:
            opening = model.request_stream(messages, settings, model_request_parameters, run_context)
            return await stack.enter_async_context(opening)

        async with AsyncExitStack() as metering, AsyncExitStack() as stack:
            if composite := self._guarded_inside():
                yield await open_stream(composite, model_settings)
            elif is_gateway(self._official_client):
                await metering.enter_async_context(self._meter.through_gateway())
                yield await open_stream(self.wrapped, model_settings)
            else:
                ask = self._ask(messages, model_settings, model_request_parameters)
                call, stream = await metering.enter_async_context(
                    self._meter.model(ask, lambda call: open_stream(*self._granted(call, model_settings)))
                )
                _meter_events(stream, call)
                yield stream

    def _guarded_inside(self) -> Model | None:
        """A model made of others gets its guards around each of those, which have the names and the prices."""
        model = self.wrapped
        if isinstance(model, FallbackModel):
            model = copy.copy(model)
            model.models = [_GuardedModel(each, self._meter) for each in model.models]
        elif isinstance(model, WrapperModel):
            model = copy.copy(model)
            model.wrapped = _GuardedModel(model.wrapped, self._meter)
        else:
            return None
        return model

    @property
    def _official_client(self) -> Any:
        return getattr(self.wrapped, "client", None)

    def _ask(
        self, messages: list[ModelMessage], given: ModelSettings | None, parameters: ModelRequestParameters
    ) -> Ask:
        settings: dict[str, Any] = {**(self.wrapped.settings or {}), **(given or {})}
        tools = [*parameters.function_tools, *parameters.output_tools]
        setting = (
            [getattr(message, "instructions", None) for message in messages if message.kind == "request"][-1:],
            [(tool.name, tool.description, tool.parameters_json_schema) for tool in tools],
            parameters.output_object,
        )
        unseen = [f"the native tool {tool.kind}" for tool in parameters.native_tools]
        unseen += [f"an `{name}`" for name in _STORED_INPUT if settings.get(name)]
        prompt = Prompt(setting, (_sent(part) for message in messages for part in message.parts), _media, unseen)
        if (follows := settings.get("openai_previous_response_id")) != "auto":  # With "auto", the history is all here.
            prompt.follows = follows
        tier = settings.get("openai_service_tier") or settings.get("service_tier")
        retries = settings.get("max_retries", getattr(self._official_client, "max_retries", 0))
        cap = cap_in(settings.get("extra_body")) or settings.get("max_tokens")
        return Ask(self.wrapped.model_name, prompt, cap, tier, retries)

    def _granted(self, call: ModelHold, settings: ModelSettings | None) -> tuple[Model, ModelSettings]:
        model = self.wrapped
        if call.model != model.model_name:
            model = cast("Any", type(model))(call.model, provider=model.provider, settings=model.settings)
        granted = ModelSettings(max_tokens=call.max_output_tokens)
        if hasattr(self._official_client, "max_retries"):
            granted["max_retries"] = 0
        return model, (settings or ModelSettings()) | granted


def _meter_events(stream: StreamedResponse, call: ModelHold) -> None:
    """The stream must stay the object that its model made, so only its source of events is replaced."""
    source = stream._get_event_iterator

    async def events() -> AsyncIterator[Any]:
        async for event in call.events(source()):
            yield event
        await call.settle_reply(stream.get(), reply_id=stream.provider_response_id)

    vars(stream)["_get_event_iterator"] = events


def _sent(part: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if value is not None and name not in _NOT_SENT}


def _media(value: Any) -> str | None:
    if isinstance(value, ImageUrl) or (isinstance(value, BinaryContent) and value.is_image):
        return IMAGE
    return f"a file ({type(value).__name__})" if isinstance(value, BinaryContent | FileUrl | UploadedFile) else None
