"""Cutting an async call short: at its timeout, or when its run is stopped from outside."""

import asyncio
import random
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from spendbrake._errors import Stopped

FIRST_LOOK_S = 0.25  # A shorter call costs no task and no request.
LOOK_EVERY_S = 1.0
LOOKS_PER_S = 100  # For the whole process, or a thousand calls in flight would leave its loop no time for work.
_polling: weakref.WeakSet[Watch] = weakref.WeakSet()


class Watch:
    def __init__(self, timeout_s: float, look: Callable[[], Awaitable[Stopped | None]]) -> None:
        self.stop: Stopped | None = None
        self._look, self._loop = look, asyncio.get_running_loop()
        self._ends_at: float | None = self._loop.time() + timeout_s
        self._timeout: asyncio.Timeout | None = None
        self._task: asyncio.Task[None] | None = None
        self._timer = self._loop.call_later(FIRST_LOOK_S, self._begin)

    @asynccontextmanager
    async def scope(self) -> AsyncIterator[None]:
        """Cancels its body and raises TimeoutError. A stream has one for each read, and none around its consumer."""
        if self._ends_at is not None and self._ends_at <= self._loop.time():
            raise TimeoutError
        async with asyncio.timeout_at(self._ends_at) as timeout:
            self._timeout = timeout
            try:
                yield
            finally:
                self._timeout = None
        if timeout.expired():  # The body swallowed the cancellation.
            raise TimeoutError

    def disarm(self) -> None:
        _polling.discard(self)
        self._timer.cancel()
        self._end_at(None)
        if self._task:
            self._task.cancel()

    async def wait_closed(self) -> None:
        if self._task:
            await asyncio.wait((self._task,))

    def _begin(self) -> None:
        _polling.add(self)
        self._task = self._loop.create_task(self._poll())

    async def _poll(self) -> None:
        await asyncio.sleep(random.uniform(0, len(_polling) / LOOKS_PER_S))
        pause_s = FIRST_LOOK_S
        while (stop := await self._look()) is None:
            pause_s = min(pause_s * 2, LOOK_EVERY_S)
            await asyncio.sleep(random.uniform(0.8, 1) * max(pause_s, len(_polling) / LOOKS_PER_S))
        self.stop = stop
        self._end_at(self._loop.time())

    def _end_at(self, when: float | None) -> None:
        self._ends_at = when
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(when)
