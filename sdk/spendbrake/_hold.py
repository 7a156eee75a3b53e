"""A hold, from its grant to its end."""

import random
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from decimal import Decimal
from types import TracebackType
from typing import Any, Literal, Self, TypedDict

from spendbrake import _scope
from spendbrake._api import Api, Ending, Json, given
from spendbrake._errors import Stopped
from spendbrake._failures import certainly_unbilled
from spendbrake._records import Money, Remaining, read_remaining
from spendbrake._results import result_body
from spendbrake._spender import Spender
from spendbrake._transport import blocking, run_now
from spendbrake._usage import settle_body
from spendbrake._values import arguments_digest
from spendbrake._watch import Watch

HELD_WAIT_S = 150.0  # By default, the holds in the way have expired by then.
CLOCK_SLACK_S = 0.01  # Timers may fire this early.
LATE_S = 2.0  # The server gives a call this long past its timeout.


class Order(TypedDict, total=False):
    """One of: `model` with `input_tokens`; `tool`; or a plain `usd`."""

    model: str
    input_tokens: int
    max_output_tokens: int | None
    min_output_tokens: int | None
    provider: str | None
    cache_write: Literal["none", "5m", "1h", "any"] | None
    service_tier: str | None
    speed: str | None
    inference_geo: str | None
    searches: int | None
    file_searches: int | None
    unbounded: str | None
    after_person: bool | None
    tool: str
    arguments: Any
    usd: Money | None
    ttl_s: float | None


class BaseHold:
    cost_usd: Decimal | None = None  # Once the server has recorded the settle or the release.
    estimated = False

    def __init__(self, api: Api, spender: Spender, order: Order) -> None:
        self._api, self._spender, self._order = api, spender, given(**order)
        if "tool" in self._order:  # Arguments of any size or type can be compared so, and never leave the process.
            self._order["arguments"] = arguments_digest(order.get("arguments"))
        self._granted: Json | None = None
        self._watch: Watch | None = None
        self._due_at = 0.0
        self._late_s: float | None = None  # Set when the call ends. Negative if it was in time.

    @property
    def id(self) -> str:
        return str(self._grant["id"])

    @property
    def model(self) -> str:
        """The one to call: it differs from the one asked for after a downgrade. Empty unless a model was reserved."""
        return str(self._grant["model"] or "")

    @property
    def tool(self) -> str:
        """Empty unless a tool was reserved."""
        return str(self._order.get("tool", ""))

    @property
    def max_output_tokens(self) -> int:
        return int(self._grant["max_output_tokens"] or 0)

    @property
    def timeout_s(self) -> float:
        """The call timeout, or what is left until the run's deadline if that is less."""
        return float(self._grant["timeout_s"])

    @property
    def amount_usd(self) -> Decimal:
        return Decimal(self._grant["amount_usd"])

    @property
    def last_step(self) -> bool:
        """Another call like this one would not fit, so have the agent write up what it has."""
        return bool(self._grant["last_step"])

    @property
    def remaining(self) -> Remaining:
        return read_remaining(self._grant["remaining"])

    @property
    def ended(self) -> bool:
        """It has been settled or released."""
        return self._late_s is not None

    @property
    def _grant(self) -> Json:
        if self._granted is None:
            raise RuntimeError("Nothing is reserved yet. Write `with run.reserve(...) as hold:`.")
        return self._granted

    async def _open(self) -> None:
        if self._granted:
            raise RuntimeError("A hold covers one call. Reserve again for the next.")
        self._api.transport.retain()
        try:
            await self._reserve()
        except BaseException:
            try:
                if self._granted:  # Cancelled while the grant was on its way, so the call certainly did not happen.
                    await self._release()
            finally:
                await self._api.transport.let_go()
            raise
        self._due_at = time.monotonic() + self.timeout_s
        if self._api.transport.on_loop:
            self._watch = Watch(self.timeout_s, self._look)

    def _enclose(self) -> None:
        """Tells a guard that the block has a hold already, so that its call is not charged twice."""
        self._outer = _scope.current.get()
        _scope.current.set(_scope.changed(hold=self))

    async def _reserve(self) -> None:
        give_up_at = time.monotonic() + HELD_WAIT_S
        while True:
            try:
                return await self._api.transport.uninterrupted(self._ask())
            except Stopped as stop:
                if stop.reason != "budget_held" or time.monotonic() > give_up_at:
                    raise self._spender.tell(stop) from None
            await self._api.transport.sleep(random.uniform(1, 1.5))

    async def _ask(self) -> None:
        await self._api.catch_up()
        self._granted = await self._spender.reserve(self._api, self._order)

    async def _look(self) -> Stopped | None:
        return await self._api.transport.uninterrupted(self._spender.look(self._api, self.model))

    def _interruptible(self) -> AbstractAsyncContextManager[None]:
        return self._watch.scope() if self._watch else nullcontext()

    async def _settle(
        self,
        usage: Any = None,
        *,
        usd: Money | None = None,
        result: Any = None,
        model: str | None = None,
        service_tier: str | None = None,
        failed: bool = False,
    ) -> None:
        """Charge the real cost, from the provider's usage, its whole reply, or `usd`.

        For a tool, give what it returned: a result that differs from the last one is progress, not a repeat.
        """
        body = given(usd=usd, model=model, service_tier=service_tier, failed=failed or None)
        if "tool" in self._order:
            body |= result_body(usage if result is None else result, failed=failed)
        elif usd is None:
            body = settle_body(usage) | body
        await self._end("settle", body)

    async def _release(self) -> None:
        """Give the hold back. Only for a call that certainly did not happen."""
        await self._end("release", {})

    async def _end(self, action: str, body: Json) -> None:
        ending = Ending(f"/reservations/{self.id}/{action}", self._spender.key, body)
        if self._late_s is None:
            self._late_s = time.monotonic() - self._due_at
        if self._watch:
            self._watch.disarm()
        if charge := await self._api.transport.uninterrupted(self._api.end_hold(ending)):
            self.cost_usd, self.estimated = Decimal(charge["cost_usd"] or 0), charge["estimated"]

    async def _close(self, error: BaseException | None) -> None:
        """Ends the hold if the caller has not. Raises Stopped if a stop or the timeout is why the call failed."""
        transport = self._api.transport
        try:
            if self._late_s is None:
                await self._end_unsettled(error)
            assert self._late_s is not None
            failed = isinstance(error, Exception) and not isinstance(error, Stopped)
            stop = self._watch.stop if self._watch else None
            # A late reply is kept, since it is paid for. The run is stopped all the same, and its next reserve says so.
            if not stop and self._late_s > (-CLOCK_SLACK_S if failed else LATE_S):
                stop = await transport.uninterrupted(self._spender.time_out(self._api, self.timeout_s))
            if stop and failed:
                raise self._spender.tell(stop) from error
        finally:
            try:
                if self._watch:
                    await self._watch.wait_closed()
            finally:
                await transport.let_go()

    async def _end_unsettled(self, error: BaseException | None) -> None:
        if error is None:
            await self._settle()
        elif "tool" in self._order:
            await self._settle(result=error, failed=True)
        elif self.model and certainly_unbilled(error, self.model):
            await self._release()
        else:
            await self._settle(failed=True)


class Hold(BaseHold):
    """Entering it reserves. Leaving it with no settle charges the whole hold, unless the call cannot have happened."""

    settle = blocking(BaseHold._settle)
    release = blocking(BaseHold._release)

    def __enter__(self) -> Self:
        run_now(self._open())
        self._enclose()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        _scope.current.set(self._outer)
        run_now(self._close(error))


class AsyncHold(BaseHold):
    """As Hold. The timeout, a stop or a switch also cancels the block, which then raises Stopped."""

    settle = BaseHold._settle
    release = BaseHold._release

    async def __aenter__(self) -> Self:
        await self._open()
        self._limited = self._interruptible()
        try:
            await self._limited.__aenter__()
        except TimeoutError as error:  # Granted at the very deadline.
            await self._release()
            await self._close(error)
            raise
        self._enclose()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        _scope.current.set(self._outer)
        try:
            await self._limited.__aexit__(kind, error, traceback)
        except TimeoutError as cut:
            await self._close(cut)
            raise
        await self._close(error)
