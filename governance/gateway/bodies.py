"""Requests' bodies. Large ones take turns, so that a worker's memory has a bound however many arrive at once."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable
from functools import partial
from typing import Any, Self

from governance import transport
from governance.gateway import encodings
from governance.offload import Offload
from tenants.errors import Problem, unavailable

MIB = 2**20
LIMIT = 32 * MIB
TINY = 16 * 1024
SMALL = MIB // 4
ROOM = 128 * MIB
SHARE = ROOM // 2  # Of one tenant, so that its stalled uploads leave room for everyone else.
WAIT_FOR_ROOM_S = 30
SILENT_FOR_S = 10
ARRIVE_WITHIN_S = 60
SLICE = MIB // 4
MOST_KEPT, ROOM_FOR_KEPT = 4 * MIB, 64 * MIB  # Of one stream's body, and of them all.


class Room:
    def __init__(self, offload: Offload | None = None) -> None:
        self.offload = offload or Offload()
        self._free = ROOM
        self.kept_bytes = 0
        self._taken: Counter[Hashable] = Counter()
        self._waiting: dict[asyncio.Future[None], tuple[int, Hashable]] = {}

    def ask(self, size: int, owner: Hashable) -> asyncio.Future[None]:
        """Resolves once the bytes are the caller's. Cancel it to leave the queue."""
        turn = asyncio.get_running_loop().create_future()
        self._waiting[turn] = size, owner
        self.give_back(0, owner)
        return turn

    def give_back(self, size: int, owner: Hashable) -> None:
        self._free += size
        self._taken[owner] -= size
        if not self._taken[owner]:
            del self._taken[owner]
        for turn, (wanted, asker) in list(self._waiting.items()):
            if not turn.cancelled():
                if self._taken[asker] + wanted > SHARE:
                    continue
                if wanted > self._free:
                    break
                self._free -= wanted
                self._taken[asker] += wanted
                turn.set_result(None)
            del self._waiting[turn]


class Body:
    """Kept only until the provider has it, since the answer may take minutes."""

    def __init__(self, room: Room, declared: bytes | None, encoding: bytes | None = None) -> None:
        self.data = self.kept = b""
        self._room, self._declared, self._taken = room, declared, 0
        self._owner: Hashable = None
        self._encoding = encodings.named_by(encoding)
        self._size = LIMIT if declared is None or self._encoding else int(declared)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.drop()
        self._room.kept_bytes -= len(self.kept)
        self.kept = b""

    @property
    def is_large(self) -> bool:
        return SMALL < self._size <= LIMIT

    @property
    def is_tiny(self) -> bool:
        return self._size <= TINY

    async def read(self, receive: transport.Receive, share: Hashable) -> None:
        self._owner = share
        if self.is_large:
            receive = self._with_room(_impatient(receive))
        try:
            async with asyncio.timeout(ARRIVE_WITHIN_S):
                self.data = await transport.read_body(receive, self._declared, LIMIT)
        except TimeoutError:
            raise Problem("invalid", f"The request's body did not arrive within {ARRIVE_WITHIN_S} s.") from None
        if self._encoding:
            await self._wait_for_room()
            self.data = await asyncio.to_thread(encodings.expand, self.data, self._encoding, LIMIT)
        self._keep(min(len(self.data), self._taken))

    async def examine[T](self, job: Callable[[bytes], T]) -> T:
        """For whatever reads its JSON, which may be done in another process. Once it is sent, of what was kept."""
        data = self.data or self.kept
        return await self._room.offload.read(self._owner, data, partial(job, data))

    def for_sending(self, headers: list[tuple[str, str]]) -> bytes | AsyncIterator[bytes]:
        if len(self.data) > SMALL:
            headers.append(("content-length", str(len(self.data))))
            return self._slices()
        data = self.data
        self.drop()
        return data

    def keep_for_counting(self) -> None:
        """Until the call ends, if there is room: the provider may be asked to count the input of a cut stream."""
        if len(self.data) <= min(MOST_KEPT, ROOM_FOR_KEPT - self._room.kept_bytes):
            self.kept = self.data
            self._room.kept_bytes += len(self.kept)

    def drop(self) -> None:
        self.data = b""
        self._keep(0)

    async def _slices(self) -> AsyncIterator[bytes]:
        for start in range(0, len(self.data), SLICE):
            yield self.data[start : start + SLICE]
        self.drop()

    def _with_room(self, receive: transport.Receive) -> transport.Receive:
        """A compressed or chunked body takes room for the largest there is, so not while it may still be small."""
        size = int(self._declared or 0)

        async def next_part() -> dict[str, Any]:
            nonlocal size
            if size > SMALL:
                await self._wait_for_room()
            part = await receive()
            size += 0 if self._declared else len(part.get("body", b""))
            return part

        return next_part

    async def _wait_for_room(self) -> None:
        if self._taken:
            return
        turn = self._room.ask(self._size, self._owner)
        try:
            await asyncio.wait([turn], timeout=WAIT_FOR_ROOM_S)
        finally:
            if turn.cancel():
                self._room.give_back(0, self._owner)
            else:
                self._taken = self._size
        if not self._taken:
            raise unavailable("Spendbrake has more large requests than it has memory for")

    def _keep(self, size: int) -> None:
        if size < self._taken:
            self._room.give_back(self._taken - size, self._owner)
            self._taken = size


def _impatient(receive: transport.Receive) -> transport.Receive:
    async def next_part() -> dict[str, Any]:
        try:
            async with asyncio.timeout(SILENT_FOR_S):
                return await receive()
        except TimeoutError:
            raise Problem("invalid", f"No more of the request's body arrived for {SILENT_FOR_S} s.") from None

    return next_part
