"""Requests' bodies. A large one is read only for a credential that counts, and only a few at a time for one share."""

import asyncio
import math
from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import asynccontextmanager

from governance import transport
from governance.shares import Turns
from tenants.errors import Problem

LARGE_BYTES = 16 * 1024
TURN_WITHIN_S = 30
ARRIVE_WITHIN_S = 120
# How many bodies of up to each size one share may be sending, so that a few slow senders hold up no others.
PLACES = {2**18: 128, 2**21: 16, math.inf: 4}


def is_larger(headers: Mapping[bytes, bytes], size: int = LARGE_BYTES) -> bool:
    return int(headers.get(b"content-length", 0)) > size or b"transfer-encoding" in headers


class Uploads:
    def __init__(self) -> None:
        self._turns = {size: Turns(per_share=places, most=1024) for size, places in PLACES.items()}

    @asynccontextmanager
    async def body(
        self, share: Hashable, headers: Mapping[bytes, bytes], receive: transport.Receive, limit: int
    ) -> AsyncIterator[bytes]:
        """Until its turn comes, a large body stays with its sender. The turn lasts until the block ends."""
        declared = headers.get(b"content-length")
        if not is_larger(headers) or int(declared or 0) > limit:
            yield await transport.read_body(receive, declared, limit)
            return
        turns = next(turns for size, turns in self._turns.items() if int(declared or limit) <= size)
        async with turns.turn(share, within_s=TURN_WITHIN_S):
            try:
                async with asyncio.timeout(ARRIVE_WITHIN_S):
                    body = await transport.read_body(receive, declared, limit)
            except TimeoutError:
                raise Problem("invalid", f"The request's body did not arrive within {ARRIVE_WITHIN_S} s.") from None
            yield body
