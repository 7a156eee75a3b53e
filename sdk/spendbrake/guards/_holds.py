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
from spendbrake.guards import _cuts
from spendbrake.guards._errors import unbounded
from spendbrake.guards._prompt import Bounds, Prompt
from spendbrake.guards._streams import Work, each_within
from spendbrake.guards._thinking import with_budget_under

LARGE_GUESS_TOKENS = 8000  # A smaller one is not worth a request to find out whether it is in the way.
PAGE_TOKENS = 15_000  # What a fetched page is cut to, when a whole context window for each does not fit.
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
    cuts_pages = False  # The request must limit each page that the provider fetches.
    _has_open_input = False  # Only the feature's `unbounded_call_usd` covers some of it.
    _shown: _cuts.Shown | None = None  # Of a stream that only its framework reports on.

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
        if self._input.files:
            self._order["unseen"] = self._input.files[0].what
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
        order, has_files = self._order, bool(self._input.files)
        is_loose = self.guessed_tokens > LARGE_GUESS_TOKENS or "passes" in order
        if has_files or (is_loose and await self._is_squeezed()):
            counted = await self.asked.count() if self.asked.count else None
            likely = counted + self._input.allowed_tokens if counted else self._input.tokens(self._bounds.likely_tokens)
            order["input_tokens"] = likely if has_files else min(self.input_tokens, likely)
            if counted:
                order.pop("unseen", None)
        if ("unseen" in order or "fills_context" in order.get("passes", ())) and await self._is_too_large():
            await self._do_without_windows()
        await super()._reserve()

    async def _do_without_windows(self) -> None:
        """Puts allowances in place of whole context windows, for a call that would otherwise be refused."""
        order, passes = self._order, dict(self._order.get("passes", {}))
        if passes.pop("fills_context", None):
            order["passes"] = passes | {"result_tokens": max(passes["result_tokens"], PAGE_TOKENS)}
            self.cuts_pages = True
        if not (what := order.pop("unseen", None)):
            return
        was_too_large, allowances = await self._is_too_large(), [file.allowance for file in self._input.files]
        remedy = "Give it `unseen_tokens`, the most that such input may add, or raise the limit."
        error = unbounded(f"this call, since it has {what} that the provider did not count", remedy)
        if all(allowances):
            order["input_tokens"] += sum(filter(None, allowances))
        elif self._limits["unbounded_call_usd"] is not None:
            order.setdefault("unbounded", what)
            self._has_open_input = True
        else:
            raise error
        if not was_too_large and await self._is_too_large():  # A guess stops no run.
            raise error

    async def _offer(self) -> Json | Stopped:
        try:
            return await self._spender.reserve(self._api, self._order | {"dry_run": True})
        except Stopped as stop:
            return stop

    async def _is_too_large(self) -> bool:
        """Whether the call would be refused for its size, even once the run's other calls have ended."""
        offer = await self._offer()
        return isinstance(offer, Stopped) and _is_about_size(offer) and offer.reason != "budget_held"

    async def _is_squeezed(self) -> bool:
        """Whether the call would be refused, downgraded, or given less output or fewer tool uses than is usual."""
        if isinstance(offer := await self._offer(), Stopped):
            return _is_about_size(offer)
        usual = self._limits["default_output_tokens"]
        wanted = min(self._order.get("max_output_tokens", usual), usual)
        is_lowered = offer["max_output_tokens"] < wanted or offer["max_tool_uses"] is not None
        return bool(is_lowered or offer["model"] != self._order["model"])

    def can_estimate(self, shown: _cuts.Shown) -> bool:
        knows_input = not (self._has_open_input or "unseen" in self._order)
        return knows_input and _cuts.can_estimate(self._order, shown, is_open_ended=bool(self.asked.open_ended))

    async def settle_cut(self, shown: _cuts.Shown, so_far: Json, counted: int | None, *, failed: bool) -> None:
        """For a stream with no final usage. `counted` is the provider's later count of the input."""
        input_tokens = min(self.input_tokens, counted or self.input_tokens)
        reply = _cuts.estimate(self._order, shown, so_far, input_tokens=input_tokens, cap=self.max_output_tokens)
        await self.settle_reply(reply, failed=failed, estimated=True)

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
        elif self._shown and not self.asked.open_ended and self.can_estimate(self._shown):
            await self.settle_cut(self._shown, {"usage": {}}, None, failed=error is not None)
        else:
            await self._settle(failed=error is not None)

    def watched[T](self, stream: AsyncIterator[T], output_of: Callable[[T], Any]) -> AsyncGenerator[T]:
        """As `events`, for a stream that only its framework reports on. If it is cut, its output so far is charged."""
        shown = self._shown = _cuts.Shown(may_reason_with_no_sign=True)

        async def read(work: Work[T]) -> T:
            shown.show(output_of(event := await work()))
            return event

        return self.events(each_within(stream, read))

    def events[T](self, stream: AsyncIterator[T]) -> AsyncGenerator[T]:
        async def read(work: Work[T]) -> T:
            if not self.ended and time.monotonic() > self._due_at:  # Nothing else ends a sync stream that trickles.
                raise TimeoutError
            return await self.within_limits(work)

        return each_within(stream, read)


def _is_about_size(stop: Stopped) -> bool:
    return stop.requested is not None and stop.reason not in NOT_ABOUT_SIZE
