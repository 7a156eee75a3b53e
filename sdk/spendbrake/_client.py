"""The way in."""

import math
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Self, Unpack

import httpx2

from spendbrake._api import Api, Json, given, run_path
from spendbrake._errors import BadRequest, Unavailable
from spendbrake._hold import AsyncHold, BaseHold, Hold, Order
from spendbrake._records import Budget, Flags, RunInfo, read_run
from spendbrake._run import AsyncRun, BaseRun, Run, run_id_of
from spendbrake._spender import Spender
from spendbrake._transport import AsyncTransport, BlockingTransport, Transport, blocking, run_now

DEFAULT_URL = "http://127.0.0.1:8000"
LONG_POLL_S = 25  # Under the idle timeouts of common proxies.


class BaseClient[R: BaseRun[Any], H: BaseHold, T: Transport]:
    _new_transport: Callable[[str], T]
    _new_run: Callable[[Api, str, Json, str | None, str | None], R]
    _new_hold: Callable[[Api, Spender, Order], H]

    def __init__(self, url: str | None = None, key: str | None = None, *, retry_s: float = 10) -> None:
        """`key` is a service key or a run's credential. A request that fails is retried for `retry_s`."""
        self.url = _checked_url(url or os.environ.get("SPENDBRAKE_URL") or DEFAULT_URL)
        self._key = (key or os.environ.get("SPENDBRAKE_KEY", "")).strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            detail = "Set SPENDBRAKE_KEY to a key, as printed by `spendbrake create-key --role service`."
            raise BadRequest(detail, "invalid_credential")
        self._transport = self._new_transport(self.url)
        self._api = Api(self.url, self._transport, retry_s)

    def run(
        self,
        *,
        tenant: str | None = None,
        feature: str | None = None,
        user: str | None = None,
        limits: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> R:
        """One task, to be used in a `with` block. If the client's key is a run's credential, this joins that run.

        With the same `idempotency_key`, a job that is delivered again gets the same run, budget and checkpoint.
        """
        asked = given(tenant=tenant, feature=feature, user=user, limits=limits or None, metadata=metadata)
        return self._new_run(self._api, self._key, asked, None, idempotency_key and str(idempotency_key))

    def claim(self, run_id: str, *, idempotency_key: str | None = None) -> R:
        """Take over a run that someone has resumed. One claim wins; the others raise BadRequest."""
        return self._new_run(self._api, self._key, {}, run_id, idempotency_key and str(idempotency_key))

    def reserve(
        self, *, tenant: str | None = None, feature: str | None = None, user: str | None = None, **order: Unpack[Order]
    ) -> H:
        """A hold with no run, so that only switches and budgets apply."""
        spender = Spender(self._key, run_id_of(self._key), given(tenant=tenant, feature=feature, user=user))
        return self._new_hold(self._api, spender, order)

    async def _flags(self, *, tenant: str | None = None, feature: str | None = None, model: str | None = None) -> Flags:
        """Whether a switch would stop such a call, for greying out a button. A reserve checks for itself."""
        query = given(tenant=tenant, feature=feature, model=model)
        body = await self._api.request("GET", "/flags", self._key, query=query)
        return Flags(body["paused"], body["message"], body["switches"])

    async def _budgets(self, tenant: str, *, user: str | None = None) -> list[Budget]:
        """Those that apply to a tenant now, and to one of its users, for showing what is left."""
        return await self._api.budgets(self._key, tenant, user)

    async def _read_run(self, run_id: str) -> RunInfo:
        return read_run(await self._api.request("GET", run_path(run_id), self._key))

    async def _wait_for_decision(self, run_id: str, *, timeout_s: float | None = None) -> RunInfo:
        """Wait while the run is stopped. It comes back `resumable` or `discarded`, or still `stopped` on a timeout."""
        give_up_at = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while True:
            wait_s = round(min(max(give_up_at - time.monotonic(), 0), LONG_POLL_S), 3)
            query = {"wait": wait_s, "state": "stopped"}
            body = await self._api.request("GET", run_path(run_id), self._key, query=query, wait_s=wait_s)
            if body["state"] != "stopped" or time.monotonic() >= give_up_at:
                return read_run(body)

    async def _last_try(self) -> None:
        with suppress(Unavailable):  # Logged when the settle first failed.
            await self._api.catch_up(retry_s=0)


def _checked_url(url: str) -> str:
    with suppress(httpx2.InvalidURL):
        parsed = httpx2.URL(url := url.strip().rstrip("/").removesuffix("/api/v1"))
        if parsed.scheme in ("http", "https") and parsed.host:
            return url
    raise BadRequest(f"SPENDBRAKE_URL must look like {DEFAULT_URL}, and is {url!r}.", "wrong_url")


class Client(BaseClient[Run, Hold, BlockingTransport]):
    """Safe to share between threads and across a fork. Closing it is optional."""

    _new_transport, _new_run, _new_hold = BlockingTransport, Run, Hold
    budgets = blocking(BaseClient._budgets)
    flags = blocking(BaseClient._flags)
    read_run = blocking(BaseClient._read_run)
    wait_for_decision = blocking(BaseClient._wait_for_decision)

    def close(self) -> None:
        run_now(self._last_try())
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(BaseClient[AsyncRun, AsyncHold, AsyncTransport]):
    """For asyncio. It has connections only inside an `async with`: its own, a run's or a hold's."""

    _new_transport, _new_run, _new_hold = AsyncTransport, AsyncRun, AsyncHold
    budgets = BaseClient._budgets
    flags = BaseClient._flags
    read_run = BaseClient._read_run
    wait_for_decision = BaseClient._wait_for_decision

    async def __aenter__(self) -> Self:
        self._transport.retain()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._last_try()
        finally:
            await self._transport.let_go()
