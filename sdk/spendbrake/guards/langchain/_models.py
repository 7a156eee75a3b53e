"""A hold around each call that a LangChain model really makes: beneath its cache, its rate limiter and any retries."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import Any

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import AIMessageChunk, merge_content
from langchain_core.messages.ai import add_usage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk
from langgraph.errors import GraphBubbleUp

from spendbrake import _scope
from spendbrake._api import Json
from spendbrake._transport import run_now
from spendbrake.guards import _botocore
from spendbrake.guards._blocks import content_block, objects
from spendbrake.guards._errors import raised_as, unbounded
from spendbrake.guards._holds import CAP_NAMES, Ask, ModelHold
from spendbrake.guards._http import is_metered_here
from spendbrake.guards._intercept import Handler, intercept, is_a
from spendbrake.guards._meter import Meter, cap_in, is_gateway, is_held, meters, refuse_unless_paid_for
from spendbrake.guards._prompt import Prompt
from spendbrake.guards._streams import as_async, as_sync, awaitable
from spendbrake.guards._thinking import least_cap
from spendbrake.guards._tools import hidden_tokens, hosted, kind_of
from spendbrake.guards._turns import Turn, after_person

# Each integration has its own names for these.
_NAME_FIELDS = ("model_name", "model", "model_id")
_TIMEOUT_FIELDS = ("request_timeout", "default_request_timeout", "timeout")
_CLIENTS = ("root_client", "root_async_client", "_client", "_async_client")
_GOOGLE_TOOLS = (
    "google_search",
    "google_search_retrieval",
    "google_maps",
    "url_context",
    "code_execution",
    "file_search",
)
_GRANTED = ("model", "timeout", *CAP_NAMES)
_TURNS = {"human": Turn.PERSON, "ai": Turn.MODEL, "tool": Turn.RESULT}


def install() -> None:
    intercept(BaseChatModel, _generate=_generate, _agenerate=_agenerate, _stream=_stream, _astream=_astream)
    intercept(BaseLLM, **dict.fromkeys(("_generate", "_agenerate", "_stream", "_astream"), _complete))
    intercept(Embeddings, embed_documents=_embed, embed_query=_embed, aembed_documents=_aembed, aembed_query=_aembed)


def _is_passed_over(model: Any) -> bool:
    """LangChain's fake models spend nothing, so a tool may call one that has no name to look up a price by."""
    is_fake = any(kind.__module__.startswith("langchain_core.language_models.fake") for kind in type(model).__mro__)
    return is_held() or (is_fake and _scope.is_in_a_tool() and not _name_of(model))


def _name_of(model: Any) -> str | None:
    return next((name for field in _NAME_FIELDS if isinstance(name := getattr(model, field, None), str)), None)


def _generate(plain: Handler, /, *args: Any, **kwargs: Any) -> Any:
    if _is_passed_over(args[0]):
        return plain(*args, **kwargs)
    return run_now(_ChatRequest(meters().blocking, plain, *args, **kwargs).made_by(awaitable(plain)))


async def _agenerate(plain: Handler, /, *args: Any, **kwargs: Any) -> Any:
    if _is_passed_over(args[0]):
        return await plain(*args, **kwargs)
    return await _ChatRequest(meters().on_loop, plain, *args, **kwargs).made_by(plain)


def _stream(plain: Handler, /, *args: Any, **kwargs: Any) -> Any:
    if _is_passed_over(args[0]):
        return plain(*args, **kwargs)
    request = _ChatRequest(meters().blocking, plain, *args, **kwargs)
    return as_sync(request.streamed_by(lambda *args, **kwargs: as_async(plain(*args, **kwargs))))


def _astream(plain: Handler, /, *args: Any, **kwargs: Any) -> Any:
    if _is_passed_over(args[0]):
        return plain(*args, **kwargs)
    return _ChatRequest(meters().on_loop, plain, *args, **kwargs).streamed_by(plain)


class _ChatRequest:
    def __init__(
        self, meter: Meter, method: Handler, model: BaseChatModel, /, messages: Any, *args: Any, **kwargs: Any
    ) -> None:
        self._meter, self._model, self._arguments, self._settings = meter, model, (messages, *args), kwargs
        found: Json = {name: getattr(model, name, None) for name in _CLIENTS}
        self._clients = {name: client for name, client in found.items() if hasattr(client, "with_options")}
        self._to_gateway = is_gateway(model, getattr(model, "client", None), *self._clients.values())
        official = is_a(model, "BaseChatOpenAI", "ChatAnthropic") and is_metered_here(method, *self._clients.values())
        self._is_metered_on_its_way = self._to_gateway or (official and bool(self._clients))

    async def made_by(self, send: Callable[..., Awaitable[Any]]) -> Any:
        with raised_as(GraphBubbleUp):
            if self._is_metered_on_its_way:
                return await self._meter.passed_on(lambda: self._as_asked(send), to_gateway=self._to_gateway)
            async with self._meter.model(self._ask(), lambda hold: self._as_granted(send, hold)) as (hold, result):
                await _settle(hold, result.generations[0], result.llm_output or {})
            return result

    async def streamed_by(self, send: Callable[..., AsyncIterator[Any]]) -> AsyncGenerator[ChatGenerationChunk]:
        with raised_as(GraphBubbleUp):
            if self._is_metered_on_its_way:
                passed_on = self._meter.stream_passed_on(self._as_asked(send), to_gateway=self._to_gateway)
                async with aclosing(passed_on):
                    async for chunk in passed_on:
                        yield chunk
                return
            chunks = []
            opening = self._meter.model_stream(self._ask(), lambda hold: self._as_granted(send, hold), _output_of)
            async with opening as (hold, stream):
                async for chunk in stream:
                    chunks.append(chunk)
                    yield chunk
                await _settle(hold, ChatGeneration(message=_joined(chunks)), {})

    def _as_asked(self, send: Callable[..., Any]) -> Any:
        return send(self._model, *self._arguments, **self._settings)

    def _field(self, names: tuple[str, ...]) -> str:
        return next((name for name in names if name in type(self._model).model_fields), "")

    def _ask(self) -> Ask:
        model, settings = self._model, self._settings
        if not (self._field(_NAME_FIELDS) and self._field(CAP_NAMES)):
            raise unbounded(type(model).__name__, "It needs a chat model with fields for its name and output cap.")
        values = {**vars(model), **(getattr(model, "model_kwargs", None) or {}), **settings}
        if (values.get("n") or 1) > 1:
            raise unbounded(f"several replies of {type(model).__name__}", "Set `n` to 1, or use the gateway.")
        tools = values.get("tools") or []
        # As text, since a tool's arguments may look like content blocks.
        sent = ((each.type, each.content, str(getattr(each, "tool_calls", ""))) for each in self._arguments[0])
        name = settings.get("model") or values[self._field(_NAME_FIELDS)]
        setting = [_schema(value) for field, value in settings.items() if field != "run_manager"]
        prompt = Prompt(name, setting, sent, content_block, hidden_tokens(tools))
        prompt.follows = settings.get("previous_response_id")
        cap = cap_in(values.get("extra_body")) or cap_in(settings) or cap_in(values)
        ask = Ask(prompt, cap, {term: values.get(term) for term in ("service_tier", "speed", "inference_geo")})
        ask.open_ended = [kind_of(tool) for tool in hosted(tools)]
        ask.open_ended += [kind for tool in objects(tools) for kind in _GOOGLE_TOOLS if tool.get(kind) is not None]
        ask.after_person = after_person((_TURNS.get(each.type) for each in self._arguments[0]), is_agent=bool(tools))
        ask.least_output_tokens = least_cap(values.get("thinking"))
        retries = [client.max_retries for client in self._clients.values()]
        ask.retries = max([*retries, _botocore.take_over_retries(getattr(model, "client", None))])
        return ask

    def _as_granted(self, send: Callable[..., Any], hold: ModelHold) -> Any:
        """With a copy of the model, since it may be serving other runs."""
        fields = {_NAME_FIELDS: hold.model, CAP_NAMES: hold.max_output_tokens, _TIMEOUT_FIELDS: hold.timeout_s}
        update: Json = {self._field(names): value for names, value in fields.items() if self._field(names)}
        if self._field(("stream_usage",)):
            update["stream_usage"] = True
        for name, client in self._clients.items():
            update[name] = client.with_options(max_retries=0, timeout=hold.timeout_s)
            if name.startswith("root_"):  # ChatOpenAI keeps this resource beside each client.
                update[name.removeprefix("root_")] = update[name].chat.completions
        settings = {name: value for name, value in self._settings.items() if name not in _GRANTED}
        for changed, values in ((update, vars(self._model)), (settings, self._settings)):
            changed |= {name: hold.capped(values[name]) for name in ("extra_body", "model_kwargs") if values.get(name)}
            if thinking := values.get("thinking"):
                changed["thinking"] = hold.thinking_within(thinking)
        return send(self._model.model_copy(update=update), *self._arguments, **settings)


def _schema(value: Any) -> Any:
    return value.model_json_schema() if isinstance(value, type) and hasattr(value, "model_json_schema") else value


async def _settle(hold: ModelHold, generation: ChatGeneration, about: Json) -> None:
    message = generation.message
    about = about | (generation.generation_info or {}) | message.response_metadata
    usage = getattr(message, "usage_metadata", None) or about.get("token_usage")
    reply = {"usage": usage, "response_metadata": about, "content": message.content}
    await hold.settle_reply(reply, reply_id=about.get("id"))


def _output_of(chunk: ChatGenerationChunk) -> Any:
    return [chunk.message.content, getattr(chunk.message, "tool_call_chunks", None)]


def _joined(chunks: list[ChatGenerationChunk]) -> AIMessageChunk:
    """Chunks should carry what each adds to the usage. One that repeats the input carries the total so far."""
    usage = None
    about: Json = {}
    for chunk in chunks:
        told = (chunk.generation_info or {}) | chunk.message.response_metadata
        about |= {name: value for name, value in told.items() if value}
        if part := getattr(chunk.message, "usage_metadata", None):
            usage = part if usage and 0 < usage["input_tokens"] <= part["input_tokens"] else add_usage(usage, part)
    content = merge_content("", *(chunk.message.content for chunk in chunks))
    return AIMessageChunk(content=content, usage_metadata=usage, response_metadata=about)


def _complete(plain: Handler, model: BaseLLM, /, *args: Any, **kwargs: Any) -> Any:
    if not (is_a(model, "BaseOpenAI") or _is_passed_over(model)):
        with raised_as(GraphBubbleUp):
            refuse_unless_paid_for(f"{type(model).__name__}, which is no chat model")
    return plain(model, *args, **kwargs)


def _embed(plain: Handler, model: Embeddings, /, *args: Any, **kwargs: Any) -> Any:
    return run_now(_embedded(meters().blocking, awaitable(plain), model, args, kwargs))


async def _aembed(plain: Handler, model: Embeddings, /, *args: Any, **kwargs: Any) -> Any:
    return await _embedded(meters().on_loop, plain, model, args, kwargs)


async def _embedded(meter: Meter, plain: Handler, model: Embeddings, args: tuple[Any, ...], kwargs: Json) -> Any:
    """One with no model's name is a cache or another wrapper. LangChain gives no usage, so the hold is charged."""
    with raised_as(GraphBubbleUp):
        if (name := _name_of(model)) is None:
            return await plain(model, *args, **kwargs)
        return await meter.embedding(model, name, (args, kwargs), lambda: plain(model, *args, **kwargs), lambda _: None)
