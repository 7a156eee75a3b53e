"""Django on a fixed number of threads, with a share of them for each tenant, and a deadline.

Django's own ASGI handler takes a thread and a connection for every request that is waiting.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from a2wsgi import WSGIMiddleware
from django.db import InterfaceError, OperationalError, close_old_connections

from governance import transport
from governance.api import problems, uploads
from governance.database import outages
from governance.ledger.access.callers import Identify
from governance.ledger.access.credentials import read_authorization
from governance.ledger.engine.writer import Writer
from governance.shares import Turns
from tenants.errors import Problem, unavailable

MAX_WAITING = 512  # Of one share.
THREADS_OF_A_TENANT = 2


class Threads:
    def __init__(self, count: int, *, deadline_s: float) -> None:
        self._turns = Turns(per_share=max(count - 1, THREADS_OF_A_TENANT), most=MAX_WAITING, in_all=count)
        self._executor, self._deadline_s = ThreadPoolExecutor(count), deadline_s
        self._working: set[asyncio.Task[Any]] = set()

    async def call[T](self, share: Hashable, job: Callable[[], T]) -> T:
        """Run a function that uses the ORM."""

        def guarded() -> T:
            try:
                return job()
            except (OperationalError, InterfaceError) as error:
                raise unavailable(outages.cause(error)) from None
            finally:
                close_old_connections()

        loop = asyncio.get_running_loop()
        return await (await self.start(share, lambda: loop.run_in_executor(self._executor, guarded)))

    async def start[T](
        self, share: Hashable, job: Callable[[], Awaitable[T]], *enough: asyncio.Future[None]
    ) -> asyncio.Task[T]:
        """Returns once the job has ended or begun its reply. A thread cannot be interrupted, so it keeps its place."""

        async def in_turn() -> T:
            places = THREADS_OF_A_TENANT if isinstance(share, str) else None
            async with self._turns.turn(share, within_s=self._deadline_s, places=places):
                return await job()

        work = asyncio.create_task(in_turn())
        self._working.add(work)
        work.add_done_callback(self._done)
        awaited: list[asyncio.Future[Any]] = [work, *enough]
        done, _ = await asyncio.wait(awaited, timeout=self._deadline_s, return_when=asyncio.FIRST_COMPLETED)
        if not done:
            raise unavailable()
        return work

    def _done(self, work: asyncio.Task[Any]) -> None:
        self._working.discard(work)
        if not work.cancelled():
            work.exception()  # Marks it as seen: past the deadline, nobody waits for it.


class ThreadLane:
    """Django's WSGI handler, as an ASGI application."""

    def __init__(self, wsgi: Any, writer: Writer, *, threads: int, deadline_s: float, body_limit: int) -> None:
        self._app: Any = WSGIMiddleware(wsgi, workers=threads)
        self._threads, self._uploads = Threads(threads, deadline_s=deadline_s), uploads.Uploads()
        self._writer, self._body_limit = writer, body_limit

    async def __call__(self, scope: transport.Scope, receive: transport.Receive, send: transport.Send) -> None:
        started, given_up = asyncio.get_running_loop().create_future(), False

        async def relay(message: dict[str, Any]) -> None:
            if not given_up:
                if not started.done():
                    started.set_result(None)
                await send(message)

        try:
            headers = dict(scope["headers"])
            share = await self._share(scope, headers)
            # Read here, so that a slow upload takes no thread.
            async with self._uploads.body(share, headers, receive, self._body_limit) as body:
                scope["headers"] = [pair for pair in scope["headers"] if pair[0] != b"content-length"]
                scope["headers"].append((b"content-length", b"%d" % len(body)))

                async def replay() -> dict[str, Any]:
                    return {"type": "http.request", "body": body}

                work = await self._threads.start(share, lambda: self._app(scope, replay, relay), started)
            await asyncio.shield(work)
        except Problem as problem:
            given_up = True
            await problems.send(send, problem)

    async def _share(self, scope: transport.Scope, headers: dict[bytes, bytes]) -> Hashable:
        """Django checks the credential itself. Here it is checked only to find its tenant, or before a large body."""
        must_count = scope["path"].startswith("/api/") and uploads.is_larger(headers)
        try:
            bearer = read_authorization(headers.get(b"authorization", b"").decode("latin-1"))
            if must_count or not self._writer.shares.knows(bearer):
                await self._writer.submit(Identify(bearer=bearer))
        except Problem as problem:
            if must_count:
                raise
            if problem.status == 401:
                return "visitor", (scope["client"] or ("",))[0], b"cookie" in headers
        return self._writer.shares.of(bearer)
