"""The room for bodies whose size is not known until they have arrived."""

import asyncio
from compression import zstd

import pytest

from governance.gateway.bodies import LIMIT, SMALL, Body, Room

TEXT = b"def main(): pass\n" * 3000


def sender(*parts, ends=True):
    queue = asyncio.Queue()
    for number, part in enumerate(parts, 1):
        queue.put_nowait({"type": "http.request", "body": part, "more_body": number < len(parts) or not ends})
    return queue.get


@pytest.mark.parametrize("encoding", [b"zstd", None], ids=["compressed", "chunked"])
def test_a_tenants_slow_senders_hold_up_none_of_its_other_calls(encoding):
    sent = zstd.compress(TEXT) if encoding else TEXT
    declared = b"%d" % len(sent) if encoding else None

    async def story():
        room = Room()
        slow = [Body(room, declared, encoding).read(sender(sent[:9], ends=False), "acme") for _ in range(20)]
        slow = [asyncio.create_task(each) for each in slow]
        await asyncio.sleep(0)
        with Body(room, declared, encoding) as body:
            await asyncio.wait_for(body.read(sender(sent), "acme"), 1)
            return body.data, any(each.done() for each in slow)

    assert asyncio.run(story()) == (TEXT, False)


@pytest.mark.parametrize(
    ("declared", "encoding", "parts"),
    [(None, None, [b"x" * SMALL, b"x", b"x"]), (b"20", b"zstd", [zstd.compress(b"x" * (SMALL + 2))])],
    ids=["chunked", "compressed"],
)
def test_one_that_may_be_large_still_waits_for_room(declared, encoding, parts):
    async def story():
        room = Room()
        await asyncio.gather(room.ask(LIMIT, "acme"), room.ask(LIMIT, "acme"))
        with Body(room, declared, encoding) as body:
            reading = asyncio.create_task(body.read(sender(*parts), "acme"))
            await asyncio.wait([reading], timeout=0.02)
            assert not reading.done()
            room.give_back(LIMIT, "acme")
            await reading
            return len(body.data)

    assert asyncio.run(story()) == SMALL + 2
