"""Django on a fixed number of threads, with a bounded queue and a deadline.

Django's own ASGI handler takes a thread and a connection for every request that is waiting.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from a2wsgi import WSGIMiddleware
from django.db import InterfaceError, OperationalError, close_old_connections

from governance import transport
from governance.api import problems
from tenants.errors import OVERLOADED, Problem, unavailable

T = TypeVar("T")
MAX_WAITING = 512
MAX_WAITING_BYTES = 128 * 2**20


class ThreadLane:
    def __init__(self, wsgi: Any, *, threads: int, deadline_s: float, body_limit: int) -> None:
        self._app: Any = WSGIMiddleware(wsgi, workers=threads)
        self._free = asyncio.Semaphore(threads)
        self._deadline_s, self._body_limit = deadline_s, body_limit
        self._waiting = self._waiting_bytes = 0
        self._working: set[asyncio.Task[Any]] = set()

    async def __call__(self, scope: transport.Scope, receive: transport.Receive, send: transport.Send) -> None:
        started, given_up = asyncio.get_running_loop().create_future(), False

        async def relay(message: dict[str, Any]) -> None:
            if not given_up:
                if not started.done():
                    started.set_result(None)
                await send(message)

        try:
            # Read here, so that a slow upload takes no thread.
            headers = dict(scope["headers"])
            body = await transport.read_body(receive, headers.get(b"content-length"), self._body_limit)
            scope["headers"] = [pair for pair in scope["headers"] if pair[0] != b"content-length"]
            scope["headers"].append((b"content-length", b"%d" % len(body)))

            async def replay() -> dict[str, Any]:
                return {"type": "http.request", "body": body}

            work = await self._start(lambda: self._app(scope, replay, relay), len(body), started)
        except Problem as problem:
            given_up = True
            return await problems.send(send, problem)
        await asyncio.shield(work)
        return None

    async def call(self, read: Callable[[], T]) -> T:
        """Run a function that uses the ORM."""

        def guarded() -> T:
            try:
                return read()
            except (OperationalError, InterfaceError):
                raise unavailable() from None
            finally:
                close_old_connections()

        async def in_thread() -> T:
            return await asyncio.get_running_loop().run_in_executor(self._app.executor, guarded)

        return await (await self._start(in_thread, 0))

    async def _start(
        self, job: Callable[[], Coroutine[Any, Any, T]], size: int, *enough: asyncio.Future[None]
    ) -> asyncio.Task[T]:
        """Returns once the job has ended or begun its reply. A thread cannot be interrupted, so it keeps its place."""
        if self._waiting >= MAX_WAITING or self._waiting_bytes + size > MAX_WAITING_BYTES:
            raise unavailable(OVERLOADED)
        self._waiting, self._waiting_bytes = self._waiting + 1, self._waiting_bytes + size
        try:
            async with asyncio.timeout(self._deadline_s):
                await self._free.acquire()
                work = asyncio.create_task(job())
                self._working.add(work)
                work.add_done_callback(self._done)
                awaited: list[asyncio.Future[Any]] = [work, *enough]
                await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        except TimeoutError:
            raise unavailable() from None
        finally:
            self._waiting, self._waiting_bytes = self._waiting - 1, self._waiting_bytes - size
        return work

    def _done(self, work: asyncio.Task[Any]) -> None:
        self._working.discard(work)
        self._free.release()
