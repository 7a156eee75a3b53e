"""A run, from its start to its end."""

from collections.abc import Callable
from types import TracebackType
from typing import Any, Literal, Self, Unpack

from spendbrake._api import Api, Json, given, log, new_idempotency_key, run_path
from spendbrake._errors import BadRequest, SpendbrakeError, Stopped, Unavailable, ended
from spendbrake._hold import AsyncHold, BaseHold, Hold, Order
from spendbrake._records import Budget, Gateway, Money, RunInfo, read_run
from spendbrake._spender import Spender
from spendbrake._transport import blocking, run_now

Protocol = Literal["openai", "anthropic", "gemini", "bedrock"]
CREDENTIAL_PREFIX = "sb_run_"


def run_id_of(key: str) -> str | None:
    if not key.startswith(CREDENTIAL_PREFIX):
        return None
    digits = key.removeprefix(CREDENTIAL_PREFIX)
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}"


class BaseRun[H: BaseHold]:
    _new_hold: Callable[[Api, Spender, Order], H]

    def __init__(self, api: Api, key: str, asked: Json, claiming: str | None, idempotency_key: str | None) -> None:
        self._api, self._key, self._asked, self._claiming = api, key, asked, claiming
        self._idempotency_key = idempotency_key
        self._joining = None if claiming else run_id_of(key)
        self._spender = Spender(key)
        self._info: RunInfo | None = None

    @property
    def info(self) -> RunInfo:
        """As of the run's start, its end or the last `refresh`."""
        if self._info is None:
            raise RuntimeError("The run has not started. Write `with client.run(...) as run:`, or call `start`.")
        return self._info

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def checkpoint(self) -> Any:
        """The partial work that was saved last, or None."""
        return self.info.checkpoint

    @property
    def credential(self) -> str:
        """Acts for this run alone. Hand it to the agent, and to sub-agents, in place of your key."""
        return self._live().key

    def gateway(self, provider: str = "openai", *, protocol: Protocol | None = None) -> Gateway:
        """As in `OpenAI(**run.gateway())` or `Anthropic(**run.gateway("anthropic"))`."""
        speaks_openai = protocol == "openai" if protocol else provider != "anthropic"
        version = "/v1" if speaks_openai else ""  # The other clients add their own.
        return Gateway(base_url=f"{self._api.url}/{provider}{version}", api_key=self.credential)

    def reserve(self, **order: Unpack[Order]) -> H:
        """A hold for one call, to be used in a `with` block."""
        return self._new_hold(self._api, self._live(), order)

    def tool(self, name: str, arguments: Any = None, *, usd: Money | None = None) -> H:
        """A hold for one call of a tool. It is no step, but the same call with no new result stops the run."""
        return self.reserve(tool=name, arguments=arguments, usd=usd)

    def _live(self) -> Spender:
        """A run that came back already finished has no credential, and the service key must not stand in for one."""
        if self.info.state != "running" and self._spender.run_id is None:
            raise ended(self.id, self.info.state)
        return self._spender

    async def _start(self) -> Self:
        """For a run that outlives any one block. End it with `finish` or `stop`."""
        if self._info is not None:
            return self
        body = await self._begin()
        info = read_run(body)
        if self._joining:
            self._check_joined(info)
        self._info = info
        if credential := self._key if self._joining else body.get("credential"):
            # If this worker dies, its hold must expire quietly rather than time the run out under its successor.
            defaults = {"ttl_s": info.limits["call_timeout_s"] + 1} if self._idempotency_key else {}
            self._spender = Spender(credential, info.id, defaults)
        if info.state not in ("running", "finished"):
            raise info.stop if info.stop and info.state != "discarded" else ended(info.id, info.state)
        return self

    async def _begin(self) -> Json:
        if self._joining:
            return await self._api.request("GET", run_path(self._joining), self._key)
        once, run_id = self._idempotency_key or new_idempotency_key(), self._claiming
        if run_id is None:
            body = await self._api.request("POST", "/runs", self._key, self._asked, idempotency_key=once)
            if body["state"] != "resumable":
                return body
            run_id = body["id"]
        return await self._api.request("POST", run_path(run_id, "/claim"), self._key, idempotency_key=once)

    def _check_joined(self, info: RunInfo) -> None:
        for name, actual in (("tenant", info.tenant), ("feature", info.feature)):
            if self._asked.get(name, actual) != actual:
                raise BadRequest(f"The key is the credential of a run whose {name} is {actual!r}.")
        if "limits" in self._asked:
            raise BadRequest("The key is the credential of a run that has started, so its limits cannot be set.")

    async def _refresh(self, retry_s: float | None = None) -> RunInfo:
        """Read the run's state and totals from the server."""
        return await self._act("GET", "", None, retry_s)

    async def _budgets(self) -> list[Budget]:
        """Those that apply now to the run's tenant, user and key."""
        return await self._api.budgets(self.credential, self.info.tenant)

    async def _save_checkpoint(self, data: Any) -> None:
        """Keep partial work: any JSON up to 1 MiB. This still works after a stop, until someone decides."""
        await self._api.request("PUT", run_path(self.id, "/checkpoint"), self.credential, {"data": data})
        self._info = self.info._replace(checkpoint=data)

    async def _finish(self) -> RunInfo:
        """End the run as done, which revokes its credential."""
        await self._api.catch_up()
        return await self._act("POST", "/finish")

    async def _stop(self, note: str | None = None) -> RunInfo:
        """Stop the run, so that it waits for a decision."""
        info = await self._act("POST", "/stop", given(reason="agent", note=note))
        self._spender.has_heard = True
        return info

    async def _act(self, method: str, action: str, body: Json | None = None, retry_s: float | None = None) -> RunInfo:
        path = run_path(self.id, action)
        self._info = read_run(await self._api.request(method, path, self._spender.key, body, retry_s=retry_s))
        return self._info

    async def _enter(self) -> Self:
        self._api.transport.retain()
        try:
            return await self._start()
        except BaseException:
            await self._api.transport.let_go()
            raise

    async def _exit(self, error: BaseException | None) -> None:
        try:
            stop = await self._api.transport.uninterrupted(self._wind_up(error))
        finally:
            await self._api.transport.let_go()
        if isinstance(error, ExceptionGroup) and error.split(Stopped)[1] is None:  # Parallel calls, all stopped.
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            raise error
        # No stop is silent: not one that came during the last call, nor one that the gateway gave a provider's client.
        if stop and not self._spender.has_heard and (error is None or not _speaks_for_itself(error)):
            raise self._spender.tell(stop) from error

    async def _wind_up(self, error: BaseException | None) -> Stopped | None:
        """Returns the run's stop, unless that is our own doing."""
        if self.info.state == "finished":
            return None
        retry_s = 0 if isinstance(error, Unavailable) else None
        try:
            await self._api.catch_up(retry_s)
            if error is None and not self._joining:
                await self._finish()
                return None
            if self._joining or self._idempotency_key:  # Its owner, or the next delivery, will carry on.
                return (await self._refresh(retry_s)).stop
            note = f"The run's block raised {type(error).__name__}."  # Its text might quote a prompt.
            stop = (await self._act("POST", "/stop", {"reason": "agent", "note": note}, retry_s)).stop
            return None if stop is None or stop.numbers.get("note") == note else stop
        except Stopped as stop:
            await self._refresh_quietly()
            return stop
        except SpendbrakeError as trouble:
            log.warning("Run %s could not be ended: %s", self.id, trouble)
            return None

    async def _refresh_quietly(self) -> None:
        try:
            await self._refresh(retry_s=0)
        except SpendbrakeError as trouble:
            log.warning("Run %s could not be read: %s", self.id, trouble)


def _speaks_for_itself(error: BaseException) -> bool:
    return isinstance(error, Stopped) or not isinstance(error, Exception)


class Run(BaseRun[Hold]):
    """Entering it starts the run, and leaving it normally finishes it."""

    _new_hold = Hold
    budgets = blocking(BaseRun._budgets)
    refresh = blocking(BaseRun._refresh)
    save_checkpoint = blocking(BaseRun._save_checkpoint)
    finish = blocking(BaseRun._finish)
    stop = blocking(BaseRun._stop)

    def start(self) -> Self:
        return run_now(self._start())

    def __enter__(self) -> Self:
        return run_now(self._enter())

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        run_now(self._exit(error))


class AsyncRun(BaseRun[AsyncHold]):
    """As Run, with `async with` and `await`."""

    _new_hold = AsyncHold
    budgets = BaseRun._budgets
    refresh = BaseRun._refresh
    save_checkpoint = BaseRun._save_checkpoint
    finish = BaseRun._finish
    stop = BaseRun._stop

    async def start(self) -> Self:
        return await self._start()

    async def __aenter__(self) -> Self:
        return await self._enter()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        await self._exit(error)
