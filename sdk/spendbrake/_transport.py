"""The only code that differs between sync and async.

All logic is written once, as coroutines over a transport. The blocking transport never suspends, so `run_now` can
take such a coroutine to its end with no event loop.
"""

import asyncio
import functools
import os
import ssl
import time
import weakref
from collections.abc import Callable, Coroutine
from typing import Any

import httpx2

type Work[T] = Coroutine[Any, Any, T]
CONNECTIONS = 20  # Kept open, and for async code the most in use at once.


def run_now[T](work: Work[T]) -> T:
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("The blocking transport never suspends.")


def blocking[**P, T](method: Callable[P, Work[T]]) -> Callable[P, T]:
    @functools.wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_now(method(*args, **kwargs))

    return call


class Transport:
    """The defaults suit an event loop."""

    on_loop = True

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        raise NotImplementedError

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def uninterrupted[T](self, work: Work[T]) -> T:
        """Puts off a cancellation until `work` is done, so that no grant or settle is left in doubt."""
        task, cancellation = asyncio.create_task(work), None
        while not task.done():
            try:
                await asyncio.wait((task,))
            except asyncio.CancelledError as error:
                cancellation = error
        if cancellation:
            raise cancellation from task.exception()
        return task.result()

    def retain(self) -> None:
        """Keeps connections open until the matching `let_go`."""

    async def let_go(self) -> None:
        pass


class BlockingTransport(Transport):
    on_loop = False

    def __init__(self, url: str) -> None:
        self._url = url
        self._connect()

    def _connect(self) -> None:
        self._http, self._pid = httpx2.Client(**_options(self._url)), os.getpid()
        self._close = weakref.finalize(self, self._http.close)

    def send_now(self, request: httpx2.Request) -> httpx2.Response:
        if self._pid != os.getpid() or self._http.is_closed:  # A forked worker must not share its parent's sockets.
            self._connect()
        return self._http.send(request)

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        return self.send_now(request)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def uninterrupted[T](self, work: Work[T]) -> T:
        return await work

    def close(self) -> None:
        self._close()


class ThreadTransport(Transport):
    """Lets async code, such as a framework behind its `run_sync`, use a sync run."""

    def __init__(self, inner: BlockingTransport) -> None:
        self._inner = inner

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        return await asyncio.to_thread(self._inner.send_now, request)


class _Pool:
    """httpx2 goes through all its requests whenever one starts or ends, so a burst waits its turn outside it."""

    def __init__(self, url: str) -> None:
        self.http, self.users = httpx2.AsyncClient(**_options(url)), 0
        self._turns = asyncio.Semaphore(CONNECTIONS)

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        if b"wait=" in request.url.query:  # A long poll must not keep a settle waiting.
            return await self.http.send(request)
        try:
            async with asyncio.timeout(request.extensions["timeout"]["pool"]):
                await self._turns.acquire()
        except TimeoutError:
            raise httpx2.PoolTimeout("Earlier requests are still waiting.") from None
        try:
            return await self.http.send(request)
        finally:
            self._turns.release()


class AsyncTransport(Transport):
    """A pool cannot outlive its loop or be closed by the garbage collector, so it lasts only while it is retained."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._pools: dict[asyncio.AbstractEventLoop, _Pool] = {}

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        self.retain()
        try:
            return await self._pools[asyncio.get_running_loop()].send(request)
        finally:
            await self.let_go()

    def retain(self) -> None:
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            self._pools[loop] = _Pool(self._url)
        self._pools[loop].users += 1

    async def let_go(self) -> None:
        loop = asyncio.get_running_loop()
        self._pools[loop].users -= 1
        if not self._pools[loop].users:
            await self.uninterrupted(self._pools.pop(loop).http.aclose())


def _options(url: str) -> dict[str, Any]:
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=CONNECTIONS)
    return {"verify": _tls(url.lower().startswith("https:")), "limits": limits}


@functools.cache
def _tls(needed: bool) -> ssl.SSLContext:
    """Loading the certificate store takes longer than many steps."""
    return httpx2.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
