"""The guard for LangChain and LangGraph: `create_agent(..., middleware=[Guard(run)])`."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp

from spendbrake import AsyncRun, BadRequest, Run
from spendbrake._transport import run_now
from spendbrake.guards._meter import CAP_NAMES, Ask, Meter, ModelHold, cap_in, is_gateway, raised_as
from spendbrake.guards._prompt import Bounds, Prompt, content_block

__all__ = ["Guard"]

T = TypeVar("T")
Settings = dict[str, Any]
# Each integration has its own names for these.
_NAME_FIELDS = ("model_name", "model", "model_id")
_TIMEOUT_FIELDS = ("request_timeout", "default_request_timeout", "timeout")
_CLIENTS = ("root_client", "root_async_client", "_client", "_async_client")
_LOCAL_TOOL_TYPES = ("function", "custom", "bash", "text_editor", "memory", "computer")


class _OneCall(BaseCallbackHandler):
    """Middleware after the guard runs inside its hold, where a second call would be neither held nor charged."""

    raise_error = run_inline = True
    _made = False

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        if self._made:
            detail = "Middleware after the guard tried a second model call in one hold. Put the guard last in the list."
            with raised_as(GraphBubbleUp):
                raise BadRequest(detail, "unbounded")
        self._made = True


_one_call: ContextVar[_OneCall | None] = ContextVar("spendbrake_one_call", default=None)
register_configure_hook(_one_call, inheritable=False)


class Guard(AgentMiddleware[Any, Any, Any]):
    """Put it last in the list, inside whatever retries or falls back, so that it sees each attempt."""

    def __init__(
        self, run: Run | AsyncRun, *, count_tokens: Callable[[str], int] | None = None, unseen_tokens: int | None = None
    ) -> None:
        self._run, self._bounds = run, Bounds(count_tokens, unseen_tokens)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return run_now(_agent_call(Meter.blocking(self._run, self._bounds), request, _awaitable(handler)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await _agent_call(Meter.on_loop(self._run, self._bounds), request, handler)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]) -> T:
        return run_now(_tool_call(Meter.blocking(self._run, self._bounds), request, _awaitable(handler)))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]) -> T:
        return await _tool_call(Meter.on_loop(self._run, self._bounds), request, handler)

    def model(self, model: Runnable[LanguageModelInput, AIMessage]) -> Runnable[LanguageModelInput, AIMessage]:
        """For a graph of your own: a chat model, with or without bound tools, whose every call is governed."""
        chat, bound = _unbound(model, {})

        async def call(meter: Meter, given: LanguageModelInput, invoke: Callable[..., Awaitable[Any]]) -> AIMessage:
            messages = chat._convert_input(given).to_messages()

            async def send(chat: BaseChatModel, settings: Settings) -> ModelResponse[Any]:
                return ModelResponse([await invoke(chat, messages, settings)])

            setting = bound.get("response_format")
            response = await _model_call(meter, chat, bound, messages, bound.get("tools", ()), setting, send)
            assert isinstance(response.result[0], AIMessage)
            return response.result[0]

        def invoke(given: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            send = _awaitable(lambda chat, messages, settings: chat.invoke(messages, config, **settings))
            return run_now(call(Meter.blocking(self._run, self._bounds), given, send))

        async def ainvoke(given: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            meter = Meter.on_loop(self._run, self._bounds)
            return await call(meter, given, lambda chat, messages, settings: chat.ainvoke(messages, config, **settings))

        return RunnableLambda(invoke, ainvoke, name="spendbrake")


def _awaitable(function: Callable[..., T]) -> Callable[..., Awaitable[T]]:
    async def call(*args: Any) -> T:
        return function(*args)

    return call


async def _tool_call(meter: Meter, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]) -> T:
    call = request.tool_call
    with raised_as(GraphBubbleUp):
        return await meter.tool(call["name"], call["args"], lambda: handler(request), _tool_result)


def _tool_result(result: Any) -> Any:
    """Without the call's id, which would make every result look new."""
    if isinstance(result, ToolMessage):
        return result.content
    if isinstance(update := getattr(result, "update", None), dict):  # A Command.
        return update | {"messages": [_tool_result(message) for message in update.get("messages", ())]}
    return result


async def _agent_call(
    meter: Meter, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
) -> ModelResponse[Any]:
    def send(model: BaseChatModel, settings: Settings) -> Awaitable[ModelResponse[Any]]:
        return handler(request.override(model=model, model_settings=settings))

    messages = [*filter(None, [request.system_message]), *request.messages]
    with raised_as(GraphBubbleUp):
        model, settings = _unbound(request.model, request.model_settings)
    return await _model_call(meter, model, settings, messages, request.tools, request.response_format, send)


async def _model_call(
    meter: Meter,
    model: BaseChatModel,
    settings: Settings,
    messages: Sequence[BaseMessage],
    tools: Sequence[Any],
    response_format: Any,
    send: Callable[[BaseChatModel, Settings], Awaitable[ModelResponse[Any]]],
) -> ModelResponse[Any]:
    async def start(call: ModelHold) -> ModelResponse[Any]:
        token = _one_call.set(_OneCall())
        try:
            return await send(*_granted(model, settings, call))
        finally:
            _one_call.reset(token)

    with raised_as(GraphBubbleUp):
        if any(map(is_gateway, _clients(model).values())):
            async with meter.through_gateway():
                return await send(model, settings)
        ask = _ask(model, settings, _prompt(settings, messages, tools, response_format))
        async with meter.model(ask, start) as (call, response):
            reply = next((message for message in response.result if isinstance(message, AIMessage)), None)
            await call.settle_reply(reply, reply_id=reply.response_metadata.get("id") if reply else None)
        return response


def _unbound(model: Any, settings: Settings) -> tuple[BaseChatModel, Settings]:
    while isinstance(model, RunnableBinding):
        model, settings = model.bound, {**model.kwargs, **settings}
    if not (isinstance(model, BaseChatModel) and _field(model, _NAME_FIELDS) and _field(model, CAP_NAMES)):
        detail = f"The guard needs a chat model with fields for its name and output cap, not {type(model).__name__}."
        raise BadRequest(detail, "unbounded")
    return model, settings


def _field(model: BaseChatModel, names: tuple[str, ...]) -> str:
    return next((name for name in names if name in type(model).model_fields), "")


def _clients(model: BaseChatModel) -> dict[str, Any]:
    found = {name: getattr(model, name, None) for name in _CLIENTS}
    return {name: client for name, client in found.items() if hasattr(client, "with_options")}


def _prompt(settings: Settings, messages: Sequence[BaseMessage], tools: Sequence[Any], response_format: Any) -> Prompt:
    schemas = [convert_to_openai_tool(tool) if isinstance(tool, BaseTool) or callable(tool) else tool for tool in tools]
    kinds = (schema.get("type", "function") for schema in schemas if isinstance(schema, dict))
    unseen = [f"the hosted tool {kind}" for kind in kinds if not kind.startswith(_LOCAL_TOOL_TYPES)]
    schema = (
        response_format if isinstance(response_format, type) else getattr(response_format, "schema", response_format)
    )
    if isinstance(schema, type):
        schema = convert_to_openai_tool(schema)
    # As text, since a tool's arguments may look like content blocks.
    sent = ((each.type, each.content, str(getattr(each, "tool_calls", ""))) for each in messages)
    prompt = Prompt((schemas, schema), sent, content_block, unseen)
    prompt.follows = settings.get("previous_response_id")
    return prompt


def _ask(model: BaseChatModel, settings: Settings, prompt: Prompt) -> Ask:
    values = {**vars(model), **getattr(model, "model_kwargs", {}), **settings}
    name = settings.get("model") or values[_field(model, _NAME_FIELDS)]
    cap = cap_in(values.get("extra_body")) or cap_in(settings) or cap_in(values)
    if (values.get("n") or 1) > 1:
        raise BadRequest("The guard holds for one reply, and `n` asks for more. Use the gateway.", "unbounded")
    retries = max((client.max_retries for client in _clients(model).values()), default=0)
    return Ask(name, prompt, cap, values.get("service_tier"), retries)


def _granted(model: BaseChatModel, settings: Settings, call: ModelHold) -> tuple[BaseChatModel, Settings]:
    """A copy, since the model may be serving other runs."""
    fields = {_NAME_FIELDS: call.model, CAP_NAMES: call.max_output_tokens, _TIMEOUT_FIELDS: call.timeout_s}
    update: dict[str, Any] = {_field(model, names): value for names, value in fields.items() if _field(model, names)}
    if "stream_usage" in type(model).model_fields:
        update["stream_usage"] = True
    for name, client in _clients(model).items():
        update[name] = client.with_options(max_retries=0, timeout=call.timeout_s)
        if name.startswith("root_"):  # ChatOpenAI keeps this resource beside each client.
            update[name.removeprefix("root_")] = update[name].chat.completions
    rest = {name: value for name, value in settings.items() if name not in ("model", "timeout", *CAP_NAMES)}
    return model.model_copy(update=update), rest
