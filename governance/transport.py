"""The little ASGI that the API's fast path and the gateway have in common."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from tenants.errors import Problem

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = Iterable[tuple[bytes, bytes]]


class ClientLeft(Exception):
    pass


async def read_body(receive: Receive, declared: bytes | None, limit: int) -> bytes:
    """`declared` is the Content-Length, so that a body known to be too large is refused before it is read."""
    chunks, size = [], 0
    while int(declared or 0) <= limit:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientLeft
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > limit:
            break
        if not message.get("more_body"):
            return b"".join(chunks)
    raise Problem("too_large", f"The request's body is over the limit of {limit // 2**20} MiB.")


async def respond(send: Send, status: int, body: bytes, content_type: bytes, headers: Headers = ()) -> None:
    all_headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body)), *headers]
    await send({"type": "http.response.start", "status": status, "headers": all_headers})
    await send({"type": "http.response.body", "body": body})


def encoded(headers: Mapping[str, str]) -> Headers:
    return [(name.encode(), value.encode()) for name, value in headers.items()]
