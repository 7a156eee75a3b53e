"""What the three guards share: a hold around each attempt at a model call, and around each tool call."""

import functools
import itertools
import random
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Any

from spendbrake import _scope
from spendbrake._api import Api
from spendbrake._errors import BadRequest, SpendbrakeError, Stopped
from spendbrake._failures import retry_after_s
from spendbrake._run import AsyncRun, Run
from spendbrake.guards import _botocore
from spendbrake.guards._errors import unbounded
from spendbrake.guards._holds import CAP_NAMES, Ask, ModelHold, ToolCall, ToolHold
from spendbrake.guards._intercept import is_a
from spendbrake.guards._prompt import Bounds, Prompt, only_text
from spendbrake.guards._streams import Work, each_within

FIRST_PAUSE_S = 0.5
LONGEST_PAUSE_S = 60
OUR_KEYS = ("sb_run_", "sb_agent_", "sb_service_")
OPENAI_EMBEDDERS = ("OpenAIEmbeddings", "OpenAIEmbeddingModel")  # Their requests are metered as they leave.
LOCAL_EMBEDDERS = (
    *("SentenceTransformerEmbeddingModel", "TestEmbeddingModel"),
    *("FastEmbedEmbeddings", "GPT4AllEmbeddings", "HuggingFaceBgeEmbeddings", "HuggingFaceEmbeddings"),
    *("LlamaCppEmbeddings", "OllamaEmbeddings", "OpenVINOEmbeddings", "SpacyEmbeddings"),
)


class Meter:
    def __init__(self, run: Run | AsyncRun, api: Api, bounds: Bounds) -> None:
        self._run, self._api, self.bounds = run, api, bounds

    @asynccontextmanager
    async def model[T](
        self, ask: Ask, start: Callable[[ModelHold], Awaitable[T]]
    ) -> AsyncIterator[tuple[ModelHold, T]]:
        """`start` makes the call, or opens its stream. The block then settles."""
        for attempt in itertools.count():
            hold = ModelHold(self._api, self._run._live(), ask, self.bounds, self._run.info.limits)
            try:
                async with hold.held():
                    result = await hold.within_limits(functools.partial(start, hold))
                    hold.answered = True
                    yield hold, result
                return
            except SpendbrakeError:
                raise
            except Exception as error:
                least_s = retry_after_s(error)
                if hold.answered or attempt >= ask.retries or least_s is None or least_s > LONGEST_PAUSE_S:
                    raise
            pause_s = min(FIRST_PAUSE_S * 2**attempt, LONGEST_PAUSE_S)
            await self._api.transport.sleep(least_s + random.uniform(pause_s / 2, pause_s))

    @asynccontextmanager
    async def model_stream[T](
        self, ask: Ask, open_stream: Callable[[ModelHold], AsyncIterator[T]], output_of: Callable[[T], Any]
    ) -> AsyncIterator[tuple[ModelHold, AsyncIterator[T]]]:
        """For a stream that sends its request when it is first read."""

        async def start(hold: ModelHold) -> tuple[list[T], AsyncIterator[T]]:
            rest = await stack.enter_async_context(aclosing(hold.watched(open_stream(hold), output_of)))
            async for event in rest:
                return [event], rest
            return [], rest

        async def whole(first: list[T], rest: AsyncIterator[T]) -> AsyncGenerator[T]:
            for event in first:
                yield event
            async for event in rest:
                yield event

        async with AsyncExitStack() as stack, self.model(ask, start) as (hold, parts):
            yield hold, await stack.enter_async_context(aclosing(whole(*parts)))

    async def has_price(self, model: str) -> bool:
        if model not in self.bounds.priced:
            order = {"model": model, "input_tokens": 0, "max_output_tokens": 0, "dry_run": True}
            try:
                await self._run._live().reserve(self._api, order)
                self.bounds.priced[model] = True
            except (BadRequest, Stopped) as error:  # The call's own reserve will meet any other refusal.
                if getattr(error, "code", None) != "unknown_model":
                    return True
                self.bounds.priced[model] = False
        return self.bounds.priced[model]

    async def embedding[T](
        self, embedder: Any, model: str, texts: Any, work: Work[T], tokens_of: Callable[[T], int | None]
    ) -> T:
        if is_covered() or is_gateway(embedder, *(getattr(embedder, name, None) for name in ("client", "_client"))):
            return await work()
        if is_a(embedder, *OPENAI_EMBEDDERS):
            return await self.passed_on(work, to_gateway=False)
        if is_a(embedder, *LOCAL_EMBEDDERS) and not await self.has_price(model):
            return await work()
        ask = Ask(Prompt(model, texts, (), only_text), 0, {"cache_write": "none"})
        async with self.model(ask, lambda _: work()) as (hold, result):
            tokens = tokens_of(result)
            await hold.settle_reply({"prompt_tokens": tokens, "total_tokens": tokens} if tokens else None)
        return result

    async def tool[T](
        self, call: ToolCall, work: Callable[[ToolHold], Awaitable[T]], result_of: Callable[[T], Any]
    ) -> T:
        if isinstance(outer := _scope.hold(), ToolHold) and outer.key == call.key:
            return await work(outer)
        hold = ToolHold(self._api, self._run._live(), call)
        if outer and not isinstance(outer, ToolHold) and outer.tool == call.name:  # The caller has held it by hand.
            return await work(hold)
        async with hold.held():
            result = await hold.within_limits(functools.partial(work, hold))
            await hold.end(result_of(result))
        return result

    async def passed_on[T](self, work: Work[T], *, to_gateway: bool, **sender: Any) -> T:
        """For a model whose requests are metered as they leave, or by the gateway.

        The gateway's refusal arrives as the provider client's error, and leaves as ours.
        """
        try:
            with _scope.entered(_scope.changed(sender=_scope.Sender(**sender))):
                return await work()
        except SpendbrakeError, StopAsyncIteration:
            raise
        except Exception as error:
            if to_gateway and (stop := await self._run._live().look(self._api)):
                raise self._run._live().tell(stop) from error
            raise

    def stream_passed_on[T](self, stream: AsyncIterator[T], **sender: Any) -> AsyncGenerator[T]:
        return each_within(stream, functools.partial(self.passed_on, **sender))


class Meters:
    """One guard's, for async and for sync calls. A sync tool of an async agent makes the second kind."""

    def __init__(self, run: Run | AsyncRun, bounds: Bounds) -> None:
        self.run, self._bounds = run, bounds
        self.on_loop = Meter(run, run._api.for_loop(), bounds)

    @functools.cached_property
    def blocking(self) -> Meter:
        return Meter(self.run, self.run._api.for_threads(), self._bounds)


def meters() -> Meters:
    """Those of the guard that governs the caller."""
    scope = _scope.current.get()
    assert scope
    found: Meters = scope.meters
    return found


def is_held() -> bool:
    """Whether the caller runs inside a hold for a model call, which then covers it."""
    hold = _scope.hold()
    return bool(hold and hold.model)


def is_paid_for() -> bool:
    """Whether it runs inside any hold that is not free, such as a priced tool's."""
    hold = _scope.hold()
    return bool(hold and hold.amount_usd)


def is_covered() -> bool:
    """Whether a call on the side, such as an embedding, is in a hold that its caller took by hand."""
    return is_held() or (is_paid_for() and not isinstance(_scope.hold(), ToolHold))


def refuse_unless_paid_for(what: str) -> None:
    if not is_paid_for():
        raise unbounded(what, "Make that call in a tool that has a price, or inside `run.reserve(usd=...)`.")


def refusing(what: str) -> Callable[..., Any]:
    """A handler for a method that spends money in a way that no usage shows."""

    def handler(plain: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        refuse_unless_paid_for(what)
        return plain(*args, **kwargs)

    return handler


def cap_in(parameters: Any) -> int | None:
    """The output cap among a request's parameters, under any of its names."""
    return next(filter(None, map(parameters.get, CAP_NAMES)), None) if isinstance(parameters, dict) else None


def is_gateway(*clients: Any) -> bool:
    """Whether one of these clients or models has a credential of ours for its key, or for Bedrock, our address."""
    addresses = filter(None, map(_botocore.address_of, clients))
    if any(address.startswith(f"{meters().run._api.url}/") for address in addresses):
        return True
    clients += tuple(getattr(client, "_api_client", None) for client in clients)  # Google's keeps its key there.
    keys = (getattr(client, name, "") for client in clients for name in ("api_key", "auth_token", "google_api_key"))
    revealed = (key.get_secret_value() if hasattr(key, "get_secret_value") else key for key in keys)
    return any(str(key).startswith(OUR_KEYS) for key in revealed)
