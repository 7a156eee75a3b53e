"""A request as it reached the gateway, and what the process has to serve it with."""

import asyncio
from typing import NamedTuple

import aiohttp
from msgspec import Struct

from governance import transport
from governance.gateway import errors, upstream
from governance.gateway.bodies import SMALL, Body
from governance.gateway.endings import Committer
from governance.gateway.protocols.base import Protocol
from governance.gateway.upstream import Target
from governance.ledger.access.credentials import Bearer
from governance.ledger.access.on_behalf import Named
from governance.ledger.engine.watcher import Watcher
from governance.ledger.engine.writer import Writer
from tenants.errors import Problem

TAKE_REPLY_WITHIN_S = 60


class Services(NamedTuple):
    writer: Writer
    watcher: Watcher
    committer: Committer
    session: aiohttp.ClientSession


class Incoming(Struct):
    method: str
    slug: str
    protocol: Protocol
    bearer: Bearer
    named: Named
    query: str
    headers: transport.Headers
    body: Body
    receive: transport.Receive
    send: transport.Send

    async def forward(self, services: Services, target: Target, path: str) -> aiohttp.ClientResponse:
        request = await target.request(self.method, path, self.query, self.headers, self.body.data)
        request = request._replace(body=b"")  # The body is to be freed once it is sent.
        return await upstream.send(services.session, request, self.body.for_sending(request.headers))

    async def start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        await self.send({"type": "http.response.start", "status": status, "headers": headers})

    async def answer(self, status: int, headers: list[tuple[bytes, bytes]], content: bytes) -> None:
        await self.start(status, [*headers, (b"content-length", b"%d" % len(content))])
        if len(content) < SMALL // 4:
            await self.send({"type": "http.response.body", "body": content})
        else:
            await self.finish(content, TAKE_REPLY_WITHIN_S)

    async def finish(self, content: bytes, within_s: float) -> None:
        """Ends the reply. A client that does not take it in time is dropped."""
        try:
            async with asyncio.timeout(within_s):
                await self.send({"type": "http.response.body", "body": content, "more_body": True})
                await self.send({"type": "http.response.body"})  # This one waits for the other to drain.
        except TimeoutError:
            await self.hang_up()

    async def hang_up(self) -> None:
        # ASGI has no word for this, and uvicorn's own close would wait for ever on a client that does not read.
        self.send.__self__.transport.abort()  # type: ignore[attr-defined]
        await self.receive()


async def send_error(to: transport.Send, protocol: Protocol, problem: Problem, headers: transport.Headers = ()) -> None:
    problem = errors.for_reader(problem)
    all_headers = [*transport.encoded(protocol.error_headers(problem)), *headers]
    await transport.respond(to, problem.status, protocol.error_body(problem), b"application/json", all_headers)
