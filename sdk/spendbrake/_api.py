"""Requests to Spendbrake, and the one place where they are retried."""

import copy
import json
import logging
import os
import random
import time
from collections import deque
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2

from spendbrake._errors import BadRequest, Stopped, Unavailable, from_problem
from spendbrake._records import Budget, read_budget
from spendbrake._transport import BlockingTransport, ThreadTransport, Transport

log = logging.getLogger("spendbrake")

Json = dict[str, Any]
CONNECT_TIMEOUT_S = 3.0
REPLY_TIMEOUT_S = 10.0
FIRST_PAUSE_S = 0.05
LONGEST_PAUSE_S = 2.0
SETTLE_PATIENCE = 3  # Times `retry_s`: the provider has already charged.


class Ending(NamedTuple):
    """A settle or a release."""

    path: str
    key: str
    body: Json


class Api:
    def __init__(self, url: str, transport: Transport, retry_s: float) -> None:
        self.url, self.transport, self.retry_s = url, transport, retry_s
        # Bounded by the holds that were open when the server went away: every reserve first empties this.
        self._undelivered: deque[Ending] = deque()

    def for_loop(self) -> Api:
        """The same server, for code that must not block its event loop."""
        twin = copy.copy(self)
        if isinstance(self.transport, BlockingTransport):
            twin.transport = ThreadTransport(self.transport)
        return twin

    def for_threads(self) -> Api:
        """The same server, for sync code."""
        twin = copy.copy(self)
        if self.transport.on_loop:
            twin.transport = BlockingTransport(self.url)
        return twin

    async def request(
        self,
        method: str,
        path: str,
        key: str,
        body: Json | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        wait_s: float = 0,
        retry_s: float | None = None,
    ) -> Json:
        """Every request is safe to repeat: it either carries an idempotency key or is idempotent in itself."""
        headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        if idempotency_key:
            headers["idempotency-key"] = quote(idempotency_key, safe=":/")
        timeout = httpx2.Timeout(REPLY_TIMEOUT_S, connect=CONNECT_TIMEOUT_S, read=REPLY_TIMEOUT_S + wait_s)
        request = httpx2.Request(
            method,
            f"{self.url}/api/v1{path}",
            params=query,
            headers=headers,
            content=None if body is None else encode(body),
            extensions={"timeout": timeout.as_dict()},
        )
        give_up_at, pause_s = None, FIRST_PAUSE_S
        while True:
            try:
                return await self._attempt(request)
            except Unavailable:
                give_up_at = give_up_at or time.monotonic() + (self.retry_s if retry_s is None else retry_s)
                if (left_s := give_up_at - time.monotonic()) <= 0:
                    raise
            await self.transport.sleep(min(random.uniform(pause_s / 2, pause_s), left_s))
            pause_s = min(pause_s * 2, LONGEST_PAUSE_S)

    async def _attempt(self, request: httpx2.Request) -> Json:
        try:
            response = await self.transport.send(request)
        except httpx2.RequestError as error:
            raise Unavailable(f"Spendbrake at {self.url} did not answer: {error!r}") from error
        try:
            body = json.loads(response.content)
        except ValueError:
            body = None
        status = response.status_code
        if isinstance(body, dict):
            if response.is_success:
                return body
            if "code" in body and "detail" in body:
                if status >= 500:
                    raise Unavailable(f"Spendbrake at {self.url} is unavailable: {body['detail']}")
                raise from_problem(status, body)
        if status >= 500 or status in (408, 429):  # From a proxy on the way.
            raise Unavailable(f"Spendbrake at {self.url} is unavailable: status {status}.")
        raise BadRequest(f"The reply of {self.url} (status {status}) is not Spendbrake's. Check the URL.", "wrong_url")

    async def budgets(self, key: str, tenant: str, user: str | None = None) -> list[Budget]:
        body = await self.request("GET", f"/tenants/{quote(tenant, safe='')}/budgets", key, query=given(user=user))
        return [read_budget(each) for each in body["results"]]

    async def end_hold(self, ending: Ending) -> Json | None:
        """None when the server is away. The ending is then kept for `catch_up`."""
        try:
            return await self._deliver(ending, self.retry_s * SETTLE_PATIENCE)
        except Unavailable as error:
            log.warning("%s %s will be sent again before the next reserve.", error, ending.path)
            self._undelivered.append(ending)
            return None

    async def catch_up(self, retry_s: float | None = None) -> None:
        while True:
            try:
                ending = self._undelivered.popleft()  # Taken out, so that no other thread or task sends it too.
            except IndexError:
                return
            try:
                await self._deliver(ending, retry_s)
            except (BadRequest, Stopped) as error:
                log.warning("%s was rejected: %s", ending.path, error)
            except BaseException:
                self._undelivered.append(ending)
                raise

    async def _deliver(self, ending: Ending, retry_s: float | None) -> Json:
        try:
            return await self.request("POST", *ending, retry_s=retry_s)
        except BadRequest as error:
            if error.code not in ("invalid", "too_large") or not ending.body:
                raise
            log.warning("%s could not be read, so the hold is charged in full: %s", ending.path, error)
            return await self.request("POST", ending.path, ending.key, {"usage": None}, retry_s=retry_s)


def new_idempotency_key() -> str:
    return os.urandom(16).hex()


def run_path(run_id: str, action: str = "") -> str:
    return f"/runs/{quote(str(run_id), safe='')}{action}"


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def encode(body: Json) -> bytes:
    try:
        return _encoder.encode(body).encode(errors="backslashreplace")
    except (TypeError, ValueError, RecursionError) as error:
        raise BadRequest(f"This cannot be sent as JSON: {error}") from error


def _lossless(value: Any) -> Any:
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    raise TypeError(f"it holds a {type(value).__name__}.")


_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_lossless)
