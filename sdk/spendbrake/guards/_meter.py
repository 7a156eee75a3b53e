"""What the three guards share: a hold around each attempt at a model call, and around each tool call."""

import functools
import itertools
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, NamedTuple, TypeVar

from spendbrake._api import Api
from spendbrake._errors import SpendbrakeError
from spendbrake._failures import retry_after_s
from spendbrake._hold import BaseHold, Order
from spendbrake._run import AsyncRun, Run
from spendbrake._spender import Spender
from spendbrake._usage import settle_body, total_tokens
from spendbrake.guards._prompt import Bounds, Prompt

T = TypeVar("T")
FIRST_PAUSE_S = 0.5
LONGEST_PAUSE_S = 60
CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


class Ask(NamedTuple):
    model: str
    prompt: Prompt
    max_output_tokens: int | None
    service_tier: str | None
    retries: int  # Taken over from the provider's client, so that each attempt has a hold of its own.


class GuardHold(BaseHold):
    settle = BaseHold._settle

    async def within_limits(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self._interruptible():
            return await work()

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        await self._open()
        try:
            yield
        except BaseException as error:
            await self._close(error)
            raise
        await self._close(None)


class ModelHold(GuardHold):
    def __init__(self, api: Api, spender: Spender, ask: Ask, bounds: Bounds) -> None:
        order = Order(model=ask.model, input_tokens=bounds.input_tokens(ask.prompt, ask.model))
        order |= {"max_output_tokens": ask.max_output_tokens, "service_tier": ask.service_tier}
        super().__init__(api, spender, order)
        self._asked, self._bounds = ask, bounds

    async def settle_reply(self, reply: Any, *, reply_id: str | None = None, failed: bool = False) -> None:
        body = settle_body(reply)
        if self._asked.service_tier:
            body.setdefault("service_tier", self._asked.service_tier)
        if tokens := total_tokens(body["usage"]):
            self._bounds.remember(self._asked.prompt, self._asked.model, reply_id, tokens)
        await self._end("settle", body | {"failed": failed})

    async def events(self, stream: AsyncIterator[T]) -> AsyncIterator[T]:
        while True:
            try:
                event = await self.within_limits(stream.__anext__)
            except StopAsyncIteration:
                return
            yield event


class Meter:
    def __init__(self, run: Run | AsyncRun, api: Api, bounds: Bounds) -> None:
        self._run, self._api, self._bounds = run, api, bounds

    @classmethod
    def on_loop(cls, run: Run | AsyncRun, bounds: Bounds) -> "Meter":
        return cls(run, run._api.for_loop(), bounds)

    @classmethod
    def blocking(cls, run: Run | AsyncRun, bounds: Bounds) -> "Meter":
        if isinstance(run, AsyncRun):
            raise TypeError("A sync call needs a run from spendbrake.Client. With AsyncClient, use the async call.")
        return cls(run, run._api, bounds)

    @asynccontextmanager
    async def model(self, ask: Ask, start: Callable[[ModelHold], Awaitable[T]]) -> AsyncIterator[tuple[ModelHold, T]]:
        """`start` makes the call, or opens its stream. The block then settles."""
        for attempt in itertools.count():
            call, started = ModelHold(self._api, self._run._live(), ask, self._bounds), False
            try:
                async with call.held():
                    result = await call.within_limits(functools.partial(start, call))
                    started = True
                    yield call, result
                return
            except SpendbrakeError:
                raise
            except Exception as error:
                least_s = retry_after_s(error)
                if started or attempt >= ask.retries or least_s is None or least_s > LONGEST_PAUSE_S:
                    raise
            pause_s = min(FIRST_PAUSE_S * 2**attempt, LONGEST_PAUSE_S)
            await self._api.transport.sleep(least_s + random.uniform(pause_s / 2, pause_s))

    async def tool(
        self, name: str, arguments: Any, work: Callable[[], Awaitable[T]], result_of: Callable[[T], Any] | None = None
    ) -> T:
        call = GuardHold(self._api, self._run._live(), Order(tool=name, arguments=arguments))
        async with call.held():
            result = await call.within_limits(work)
            await call.settle(result=result_of(result) if result_of else result)
        return result

    @asynccontextmanager
    async def through_gateway(self) -> AsyncIterator[None]:
        """The gateway reserves and settles. Its refusal arrives as the provider client's error, and leaves as ours."""
        try:
            yield
        except Exception as error:
            spender = self._run._live()
            if stop := await spender.look(self._api):
                raise spender.tell(stop) from error
            raise


def cap_in(parameters: Any) -> int | None:
    """The output cap among a request's parameters, under any of its names."""
    return next(filter(None, map(parameters.get, CAP_NAMES)), None) if isinstance(parameters, dict) else None


def is_gateway(client: Any) -> bool:
    """Whether an official client has one of our credentials for its key."""
    keys = (str(getattr(client, name, "")) for name in ("api_key", "auth_token"))
    return any(key.startswith(("sb_run_", "sb_agent_")) for key in keys)


@contextmanager
def raised_as(base: type) -> Iterator[None]:
    """Makes our errors also a kind that the framework passes on, instead of wrapping, retrying or swallowing it."""
    try:
        yield
    except SpendbrakeError as error:
        if isinstance(error, base):
            raise
        kind: type = type(error)
        raise _mixed(kind, base)(*error.args).with_traceback(error.__traceback__) from error.__cause__


@functools.cache
def _mixed(ours: type, theirs: type) -> type[Exception]:
    members = {"__module__": "spendbrake", "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)
