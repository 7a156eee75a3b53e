"""The guard for pydantic-ai: `agent.run(..., capabilities=[Guard(run)])`.

A capability does not reach the agents that a run starts. So importing this module wraps the methods of the
framework's models and toolsets, and the capability only says which run they are working for.
"""

import copy
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, cast

from pydantic_ai import ApprovalRequired, CallDeferred, RunContext, ToolReturn
from pydantic_ai._utils import abandon_threads_on_cancel
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.embeddings import EmbeddingModel, WrapperEmbeddingModel
from pydantic_ai.images.base import ImageGenerationModel
from pydantic_ai.messages import BinaryContent, FileUrl, ImageUrl, ModelMessage, ModelResponse, UploadedFile
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.realtime.model import RealtimeModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_ai.transcription.base import TranscriptionModel

from spendbrake import _scope
from spendbrake._api import Json, log
from spendbrake.guards import _botocore
from spendbrake.guards._blocks import file, image_tokens
from spendbrake.guards._guard import BaseGuard, watch_framework
from spendbrake.guards._holds import Ask, ModelHold, ToolCall, ToolHold
from spendbrake.guards._http import is_metered_here
from spendbrake.guards._intercept import Handler, intercept, is_a
from spendbrake.guards._meter import cap_in, is_gateway, is_held, meters, refusing
from spendbrake.guards._prompt import File, Prompt
from spendbrake.guards._thinking import least_cap
from spendbrake.guards._tools import hidden_tokens
from spendbrake.guards._turns import Turn, after_person

__all__ = ["Guard"]

_STORED_INPUT = ("openai_conversation_id",)
_NOT_SENT = ("timestamp", "metadata")
_LOCAL_NATIVE_TOOLS = ("memory", "computer_use")
_TURNS = {"user-prompt": Turn.PERSON, "text": Turn.MODEL, "tool-return": Turn.RESULT, "retry-prompt": Turn.RESULT}
_OFFICIAL_MODELS = ("OpenAIChatModel", "OpenAIResponsesModel", "AnthropicModel")
_GOOGLES_USUAL_ATTEMPTS = 5  # Once it has been given retry options.


class Guard(BaseGuard, AbstractCapability[Any]):
    """Governs the agent run that it is given to, and whatever that starts."""

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """Around the others, which may call models of their own."""
        return CapabilityOrdering(position="outermost")

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        with self._governing():
            return await handler()


class _ModelRequest:
    """One request of a model that is not made of others."""

    def __init__(
        self,
        model: Model,
        messages: list[ModelMessage],
        given: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> None:
        self.model, self.messages, self.given, self.parameters = model, messages, given, parameters
        self.settings: Json = {**(model.settings or {}), **(given or {})}
        self.client: Any = getattr(model, "client", None)
        self.to_gateway = is_gateway(self.client)

    def is_metered_on_its_way(self, method: Handler) -> bool:
        official = is_a(self.model, *_OFFICIAL_MODELS) and is_metered_here(method, self.client)
        return self.to_gateway or (official and self.settings.get("openai_transport") != "websocket")

    @property
    def cap(self) -> int | None:
        return cap_in(self.settings.get("extra_body")) or self.settings.get("max_tokens")

    @property
    def provider(self) -> str | None:
        """Those two stand for their protocols too, whoever serves them."""
        return None if self.model.system in ("openai", "anthropic") else self.model.system

    def passed_on(self, work: Callable[[], Awaitable[Any]]) -> Awaitable[Any]:
        return meters().on_loop.passed_on(
            work, to_gateway=self.to_gateway, uncapped=not self.cap, provider=self.provider
        )

    async def made_by(
        self, method: Handler, send: Callable[[Model, ModelSettings | None], Awaitable[ModelResponse]]
    ) -> Any:
        if self.is_metered_on_its_way(method):
            return await self.passed_on(lambda: send(self.model, self.given))
        async with meters().on_loop.model(self.ask(), lambda hold: send(*self.granted(hold))) as (hold, response):
            await self.settle(hold, response)
        return response

    def ask(self) -> Ask:
        settings, parameters = self.settings, self.parameters
        tools = [*parameters.function_tools, *parameters.output_tools]
        setting = (
            [getattr(message, "instructions", None) for message in self.messages if message.kind == "request"][-1:],
            [(tool.name, tool.description, tool.parameters_json_schema) for tool in tools],
            parameters.output_object,
        )
        parts = [part for message in self.messages for part in message.parts]
        hidden = hidden_tokens([*tools, *parameters.native_tools])
        prompt = Prompt(self.model.model_name, setting, map(_sent, parts), _media, hidden)
        prompt.unseen += [f"an `{name}`" for name in _STORED_INPUT if settings.get(name)]
        if (follows := settings.get("openai_previous_response_id")) != "auto":  # With "auto", the history is all here.
            prompt.follows = follows
        terms = {
            "provider": self.provider,
            "service_tier": settings.get("openai_service_tier") or settings.get("service_tier"),
            "speed": settings.get("anthropic_speed"),
            "inference_geo": settings.get("anthropic_inference_geo"),
        }
        ask = Ask(prompt, self.cap, terms, count=None if prompt.follows or prompt.unseen else self._count)
        ask.open_ended = [tool.kind for tool in parameters.native_tools if tool.kind not in _LOCAL_NATIVE_TOOLS]
        ask.after_person = after_person((_TURNS.get(part.part_kind) for part in parts), is_agent=bool(tools))
        ask.least_output_tokens = least_cap(settings.get("anthropic_thinking"))
        ask.retries = _botocore.take_over_retries(self.client) or self.retries
        return ask

    @property
    def retries(self) -> int:
        """Those that the setting `max_retries` turns off."""
        if _botocore.address_of(self.client):
            return 0
        of_client = getattr(self.client, "max_retries", 0)
        if is_a(self.model, "GoogleModel") and (options := self.client._api_client._http_options.retry_options):
            of_client = (_GOOGLES_USUAL_ATTEMPTS if options.attempts is None else max(options.attempts, 1)) - 1
        return int(self.settings.get("max_retries", of_client))

    async def _count(self) -> int | None:
        try:
            return (await self.model.count_tokens(self.messages, self.given, self.parameters)).input_tokens
        except Exception as error:  # Most models cannot, and each provider has errors of its own.
            log.info("%s did not count a prompt: %r", self.model.model_name, error)
            return None

    def granted(self, hold: ModelHold) -> tuple[Model, ModelSettings]:
        model = self.model
        if hold.model != model.model_name:
            model = cast("Any", type(model))(hold.model, provider=model.provider, settings=model.settings)
        changes: Json = {"max_tokens": hold.max_output_tokens}
        if extras := self.settings.get("extra_body"):
            changes["extra_body"] = hold.capped(extras)
        if thinking := self.settings.get("anthropic_thinking"):
            changes["anthropic_thinking"] = hold.thinking_within(thinking)
        if self.retries:
            changes["max_retries"] = 0
        return model, cast("ModelSettings", {**(self.given or {}), **changes})

    async def settle(self, hold: ModelHold, response: ModelResponse) -> None:
        advisors = [getattr(tool, "model", None) for tool in self.parameters.native_tools if tool.kind == "advisor"]
        if advisors:  # The response has its tokens, and only the request its name.
            response = copy.copy(response)
            response.provider_details = (response.provider_details or {}) | {"advisor_model": advisors[0]}
        await hold.settle_reply(response, reply_id=response.provider_response_id)


async def _is_passed_over(model: Model) -> bool:
    """A model made of others is metered in those, which have the names and the prices. A tool's stand-in is free."""
    if is_held() or isinstance(model, WrapperModel | FallbackModel):
        return True
    is_a_stand_in = is_a(model, "TestModel") or (
        is_a(model, "FunctionModel") and model.model_name.startswith("function:")
    )
    return is_a_stand_in and _scope.is_in_a_tool() and not await meters().on_loop.has_price(model.model_name)


async def _request(
    plain: Handler,
    model: Model,
    messages: list[ModelMessage],
    model_settings: ModelSettings | None,
    model_request_parameters: ModelRequestParameters,
) -> Any:
    def send(model: Model, settings: ModelSettings | None) -> Any:
        return plain(model, messages, settings, model_request_parameters)

    if await _is_passed_over(model):
        return await send(model, model_settings)
    return await _ModelRequest(model, messages, model_settings, model_request_parameters).made_by(plain, send)


async def _compact_messages(plain: Handler, model: Model, request_context: ModelRequestContext, **options: Any) -> Any:
    def send(model: Model, settings: ModelSettings | None) -> Any:
        granted = copy.copy(request_context)
        granted.model_settings = settings
        return plain(model, granted, **options)

    asked = request_context
    if await _is_passed_over(model) or plain is _CANNOT_COMPACT:
        return await plain(model, asked, **options)
    request = _ModelRequest(model, asked.messages, asked.model_settings, asked.model_request_parameters)
    return await request.made_by(plain, send)


@asynccontextmanager
async def _request_stream(
    plain: Handler,
    model: Model,
    messages: list[ModelMessage],
    model_settings: ModelSettings | None,
    model_request_parameters: ModelRequestParameters,
    run_context: RunContext[Any] | None = None,
) -> AsyncGenerator[StreamedResponse]:
    def open_stream(model: Model, settings: ModelSettings | None) -> Awaitable[StreamedResponse]:
        return stack.enter_async_context(plain(model, messages, settings, model_request_parameters, run_context))

    async with AsyncExitStack() as metering, AsyncExitStack() as stack:
        if await _is_passed_over(model):
            yield await open_stream(model, model_settings)
            return
        request, meter = _ModelRequest(model, messages, model_settings, model_request_parameters), meters().on_loop
        if request.is_metered_on_its_way(plain):
            stream = await request.passed_on(lambda: open_stream(model, model_settings))
            if request.to_gateway:
                _replace_events(stream, lambda events: meter.stream_passed_on(events, to_gateway=True))
        else:
            opening = meter.model(request.ask(), lambda hold: open_stream(*request.granted(hold)))
            hold, stream = await metering.enter_async_context(opening)

            async def metered(events: AsyncIterator[Any]) -> AsyncIterator[Any]:
                async for event in hold.watched(events, _output_of):
                    yield event
                await request.settle(hold, stream.get())

            _replace_events(stream, metered)
        yield stream


def _replace_events(stream: StreamedResponse, through: Callable[[AsyncIterator[Any]], AsyncIterator[Any]]) -> None:
    """The stream must stay the object that its model made, so only its source of events is replaced."""
    source = stream._get_event_iterator
    vars(stream)["_get_event_iterator"] = lambda: through(source())


def _output_of(event: Any) -> Any:
    part = getattr(event, "delta", None) or (event.part if event.event_kind == "part_start" else None)
    return [getattr(part, name, None) for name in ("content", "args", "content_delta", "args_delta")]


def _sent(part: Any) -> Json:
    return {name: value for name, value in vars(part).items() if value is not None and name not in _NOT_SENT}


def _media(value: Any, model: str) -> int | File | None:
    if isinstance(value, ImageUrl) or (isinstance(value, BinaryContent) and value.is_image):
        return image_tokens(model, (value.vendor_metadata or {}).get("detail"))
    if isinstance(value, BinaryContent):
        return file("a file", len(value.data) * 4 // 3, is_recording=value.is_audio or value.is_video)
    return file(f"a file ({type(value).__name__})") if isinstance(value, FileUrl | UploadedFile) else None


async def _embed(plain: Handler, model: EmbeddingModel, inputs: Any, **options: Any) -> Any:
    def embed() -> Any:
        return plain(model, inputs, **options)

    if isinstance(model, WrapperEmbeddingModel):
        return await embed()
    return await meters().on_loop.embedding(
        model, model.model_name, inputs, embed, lambda result: result.usage.input_tokens
    )


async def _call_tool(
    plain: Handler,
    toolset: AbstractToolset[Any],
    name: str,
    tool_args: Json,
    ctx: RunContext[Any],
    tool: ToolsetTool[Any],
) -> Any:
    async def call(hold: ToolHold) -> Any:
        try:
            return await plain(toolset, name, tool_args, ctx, tool)
        except ApprovalRequired, CallDeferred:
            hold.paused = True
            raise

    if tool.tool_def.kind == "output":
        return await plain(toolset, name, tool_args, ctx, tool)
    with abandon_threads_on_cancel():  # Or a sync tool that hangs would hold up its own cancellation.
        made = ToolCall(name, tool_args, (ctx.run_id, ctx.tool_call_id))
        return await meters().on_loop.tool(made, call, _returned)


def _returned(result: Any) -> Any:
    return (result.return_value, result.content) if isinstance(result, ToolReturn) else result


_CANNOT_COMPACT = Model.compact_messages
watch_framework("pydantic_ai")
intercept(Model, request=_request, request_stream=_request_stream, compact_messages=_compact_messages)
intercept(Model, batch_create=refusing("a batch of requests"))
intercept(AbstractToolset, call_tool=_call_tool)
intercept(EmbeddingModel, embed=_embed)
intercept(ImageGenerationModel, generate=refusing("image generation"))
intercept(TranscriptionModel, transcribe=refusing("a transcription"))
intercept(RealtimeModel, connect=refusing("a realtime session"))
