"""Queues in which whoever asks for the most waits the longest. For who has a share, see `ledger.access.shares`."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import AsyncExitStack, asynccontextmanager

from tenants.errors import OVERLOADED, unavailable

# Clients that retry at once would otherwise take all the processor for their own refusals.
SHED_PAUSE_S = 1
MAX_OVERRUN = 4
REST_AFTER_S = 0.005


class FairQueue[T]:
    """A line for each share. The lines take turns, one item each."""

    def __init__(self) -> None:
        self._lines: OrderedDict[Hashable, deque[T]] = OrderedDict()
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def is_full_for(self, share: Hashable, limit: int) -> bool:
        """Past the limit, a share that has less than its equal part still gets in."""
        if self._size < limit:
            return False
        return len(self._lines.get(share, ())) * len(self._lines) >= limit or self._size >= MAX_OVERRUN * limit

    def add(self, share: Hashable, item: T, *, first: bool = False) -> None:
        if (line := self._lines.get(share)) is None:
            line = self._lines[share] = deque()
        line.insert(0 if first else len(line), item)
        self._size += 1

    def take(self, most: int) -> list[T]:
        taken = []
        for _ in range(min(most, self._size)):
            share, line = self._lines.popitem(last=False)
            taken.append(line.popleft())
            if line:
                self._lines[share] = line
        self._size -= len(taken)
        return taken


class _Line:
    def __init__(self, places: int) -> None:
        self.free, self.members = asyncio.Semaphore(places), 0


class Turns:
    """Places to work in: `per_share` for each share, out of `in_all`. A share has room for `most` that work or wait.

    A request first waits among its own, so the queue for the common places never holds many of one share.
    """

    def __init__(self, *, per_share: int, most: int, in_all: int | None = None) -> None:
        self._per_share, self._most = per_share, most
        self._free = asyncio.Semaphore(in_all) if in_all else None
        self._lines: dict[Hashable, _Line] = {}

    @asynccontextmanager
    async def turn(
        self, share: Hashable, *, within_s: float | None = None, places: int | None = None
    ) -> AsyncIterator[None]:
        """`places` is for a share that has other than `per_share`."""
        if (line := self._lines.get(share)) is None:
            line = self._lines[share] = _Line(places or self._per_share)
        if line.members >= self._most:
            await asyncio.sleep(SHED_PAUSE_S)
            raise unavailable(OVERLOADED)
        line.members += 1
        try:
            async with AsyncExitStack() as taken:
                try:
                    async with asyncio.timeout(within_s):
                        await taken.enter_async_context(line.free)
                        if self._free:
                            await taken.enter_async_context(self._free)
                except TimeoutError:
                    raise unavailable(OVERLOADED) from None
                yield
        finally:
            line.members -= 1
            if not line.members:
                del self._lines[share]


class Pacer:
    """For some milliseconds of work on the event loop. Between two pieces of one share, all others are served."""

    def __init__(self) -> None:
        self._turns = Turns(per_share=1, most=8192)
        self._rests: dict[Hashable, asyncio.Task[None]] = {}

    async def run[T](self, share: Hashable, job: Callable[[], T]) -> T:
        async with self._turns.turn(share):
            await (asyncio.shield(self._rests[share]) if share in self._rests else asyncio.sleep(0))
            began = time.perf_counter()
            try:
                return job()
            finally:
                if (took_s := time.perf_counter() - began) > REST_AFTER_S:
                    self._rests[share] = asyncio.create_task(self._rest(share, took_s))

    async def _rest(self, share: Hashable, seconds: float) -> None:
        """A neighbour's request takes several rounds of the loop, and should not meet a long piece in each."""
        await asyncio.sleep(seconds)
        del self._rests[share]


class SharedReads[T]:
    """Those who want the same thing get one reading of it, which begins after all of them have asked."""

    def __init__(self) -> None:
        self._next: dict[Hashable, asyncio.Task[T]] = {}
        self._one_at_a_time = Turns(per_share=1, most=2)

    async def get(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        if key not in self._next:
            self._next[key] = asyncio.create_task(self._read(key, read))
        return await asyncio.shield(self._next[key])

    async def _read(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        async with self._one_at_a_time.turn(key):
            del self._next[key]
            return await read()
