"""A guard's hold around one attempt at a model call, or around one tool call."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spendbrake import _scope
from spendbrake._api import Api, Json, given
from spendbrake._errors import Stopped
from spendbrake._failures import turned_away
from spendbrake._hold import BaseHold
from spendbrake._spender import Spender
from spendbrake._usage import settle_body, total_tokens
from spendbrake.guards._errors import unbounded
from spendbrake.guards._prompt import Bounds, Prompt
from spendbrake.guards._streams import Work, each_within
from spendbrake.guards._thinking import with_budget_under

LARGE_GUESS_TOKENS = 8000  # A smaller one is not worth a request to find out whether it is in the way.
CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
NOT_ABOUT_SIZE = ("kill_switch", "deadline", "step_cap", "repeated_tool_call", "no_progress")


@dataclass
class Ask:
    """What a model call can take at most."""

    prompt: Prompt
    max_output_tokens: int | None
    terms: Json = field(default_factory=dict)  # Further fields of the reservation, such as the tier.
    open_ended: list[str] = field(default_factory=list)  # Hosted tools that nothing in the request bounds.
    after_person: bool = False
    least_output_tokens: int = 1  # The provider rejects this request with a lower cap.
    retries: int = 0  # Taken over from the provider's client, so that each attempt has a hold of its own.
    count: Callable[[], Awaitable[int | None]] | None = None  # Asks the provider for the size of the input.


class ToolCall(NamedTuple):
    name: str
    arguments: Any
    key: Any  # Equal in each layer of the framework that the call passes through, so that it is held once.


class GuardHold(BaseHold):
    async def within_limits[T](self, work: Work[T]) -> T:
        async with self._interruptible():
            with _scope.entered(_scope.changed(hold=self)):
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

    release = BaseHold._release


class ToolHold(GuardHold):
    ran = True  # False where the framework turned the call away, as for arguments that do not validate.
    failed = False  # The framework made a result of its error.
    paused = False  # It waits for a person or a result, and is made again afterwards.

    def __init__(self, api: Api, spender: Spender, call: ToolCall) -> None:
        super().__init__(api, spender, {"tool": call.name, "arguments": call.arguments})
        self.key = call.key

    async def end(self, result: Any) -> None:
        if self.paused:
            await self._release()
        else:
            await self._settle(result=result, usd=None if self.ran else 0, failed=self.failed or not self.ran)

    async def _end_unsettled(self, error: BaseException | None) -> None:
        self.failed = True
        await self.end(error)


class ModelHold(GuardHold):
    answered = False  # The provider has begun to.

    def __init__(self, api: Api, spender: Spender, ask: Ask, bounds: Bounds, limits: Mapping[str, Any]) -> None:
        super().__init__(api, spender, {"model": ask.prompt.model, "max_output_tokens": ask.max_output_tokens})
        self.asked, self._bounds, self._limits = ask, bounds, limits
        if ask.open_ended and limits["unbounded_call_usd"] is not None:
            self._order["unbounded"] = ask.open_ended[0]
        elif ask.open_ended and bounds.unseen_tokens is None:
            remedy = (
                "Have an admin set the feature's `unbounded_call_usd`, "
                "or give the guard `unseen_tokens`, the most input that it may add."
            )
            raise unbounded(f"what the provider does for {ask.open_ended[0]}", remedy)
        self._input = bounds.input_of(ask.prompt, more_unseen=bool(ask.open_ended))
        self._order |= given(**ask.terms, input_tokens=self._input.tokens(bounds.most_tokens))
        if ask.prompt.unseen:  # It may have cache markers of its own.
            self._order["cache_write"] = "any"
        if ask.max_output_tokens != 0:
            # What a tool says to a model of its own is the agent's doing, and no person's.
            self._order["after_person"] = ask.after_person and not _scope.is_in_a_tool()
            self._order["min_output_tokens"] = max(limits["min_output_tokens"], ask.least_output_tokens)

    @property
    def max_tool_uses(self) -> int | None:
        uses: int | None = self._grant.get("max_tool_uses")
        return uses

    @property
    def input_tokens(self) -> int:
        return int(self._order["input_tokens"])

    @property
    def guessed_tokens(self) -> int:
        return self.input_tokens - self._input.billed_tokens - self._input.allowed_tokens

    def capped(self, parameters: Any) -> Any:
        """A request's parameters, with any output cap among them lowered to the grant."""
        if not isinstance(parameters, dict):
            return parameters
        return parameters | {
            name: min(cap, self.max_output_tokens) for name in CAP_NAMES if (cap := parameters.get(name))
        }

    def thinking_within(self, thinking: Any) -> Any:
        return with_budget_under(thinking, self.max_output_tokens, self.asked.max_output_tokens)

    async def _reserve(self) -> None:
        """A refusal would stop the run, so bytes give way to a count before they can cause one."""
        if (self.guessed_tokens > LARGE_GUESS_TOKENS or "passes" in self._order) and await self._is_squeezed():
            counted = await self.asked.count() if self.asked.count else None
            likely = counted + self._input.allowed_tokens if counted else self._input.tokens(self._bounds.likely_tokens)
            self._order["input_tokens"] = min(self.input_tokens, likely)
        await super()._reserve()

    async def _is_squeezed(self) -> bool:
        """Whether the call would be refused, downgraded, or given less output or fewer tool uses than is usual."""
        try:
            offer = await self._spender.reserve(self._api, self._order | {"dry_run": True})
        except Stopped as stop:
            return stop.requested is not None and stop.reason not in NOT_ABOUT_SIZE
        usual = self._limits["default_output_tokens"]
        wanted = min(self._order.get("max_output_tokens", usual), usual)
        is_lowered = offer["max_output_tokens"] < wanted or offer["max_tool_uses"] is not None
        return bool(is_lowered or offer["model"] != self._order["model"])

    async def settle_reply(
        self, reply: Any, *, reply_id: str | None = None, failed: bool = False, estimated: bool = False
    ) -> None:
        body = settle_body(reply)
        if tier := self.asked.terms.get("service_tier"):
            body.setdefault("service_tier", tier)
        if estimated:
            body["estimated"] = True
        elif tokens := total_tokens(body["usage"]):
            in_one_pass = not (self.asked.open_ended or "passes" in self._order)
            self._bounds.remember(self.asked.prompt, reply_id, tokens, in_one_pass=in_one_pass)
        await self._end("settle", body | {"failed": failed})

    async def _end_unsettled(self, error: BaseException | None) -> None:
        if error and not self.answered and turned_away(error):
            await self._release()
        else:
            await self._settle(failed=error is not None)

    def events[T](self, stream: AsyncIterator[T]) -> AsyncGenerator[T]:
        async def read(work: Work[T]) -> T:
            if not self.ended and time.monotonic() > self._due_at:  # Nothing else ends a sync stream that trickles.
                raise TimeoutError
            return await self.within_limits(work)

        return each_within(stream, read)
