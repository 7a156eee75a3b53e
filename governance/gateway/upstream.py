"""The way to a provider: its address, its key, and which headers cross in each direction."""

import functools
import json
import re
from collections.abc import Awaitable
from typing import Any

import aiohttp
from yarl import URL

from governance import proxies, transport
from governance.gateway.protocols import PROTOCOLS
from governance.gateway.protocols.base import Account, Outgoing, Protocol
from governance.pricing.catalog import Upstream
from tenants import vault

CONNECT_S = 10
SHORTEST_SECRET = 8  # Local servers take a placeholder such as "none", which may well occur in a message.
NOT_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
    aiohttp.ClientHttpProxyError,
)
BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)

# Each protocol adds its own to these.
TO_PROVIDER = rb"accept|user-agent|x-stainless-.*|x-client-request-id|traceparent|tracestate"
TO_CLIENT = rb"content-type|cache-control|(x-)?request-id|retry-after(-ms)?|x-should-retry"
ALWAYS_SENT = [("content-type", "application/json"), ("accept-encoding", "identity")]
OUR_CREDENTIAL = re.compile(rb"sb_(run|agent|service|admin)_")
# The group keeps a JSON escape before the key whole.
MASKED_KEY = re.compile(rb"(\\u\w{4}|\\[^u]|(?<![\w\\-]))[\w-]+\*{3,}[\w-]*")
SESSION_TOKEN = re.compile(rb"(x-amz-security-token:)(?:[\w+=/]|\\/)+")


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ttl_dns_cache=30),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_S),
    )


class Target:
    def __init__(self, protocol: str, base_url: str, kind: str, sealed_key: str, sealed_headers: str) -> None:
        key, headers = vault.decrypt(sealed_key), json.loads(vault.decrypt(sealed_headers)) if sealed_headers else {}
        self.protocol = PROTOCOLS[protocol]
        self.account = Account(str(URL(base_url)).rstrip("/"), kind, key, headers)
        self._key = _spellings([key])
        # A header may be an ordinary word, which a model is free to write. So only errors and headers lose these.
        self._headers = _spellings([part for value in headers.values() for part in (value, value.split()[-1])])

    async def request(
        self, method: str, path: str, query: str, given: transport.Headers, body: bytes = b""
    ) -> Outgoing:
        """`given` are the client's headers. The body must be final, since a signature may cover it."""
        passed = [
            (text, value.decode(errors="replace"))
            for name, value in given
            if (text := _to_provider(self.protocol, name)) and not OUR_CREDENTIAL.search(value)
        ]
        request = Outgoing(method, _url(*self.protocol.address(self.account, path, query)), passed + ALWAYS_SENT, body)
        await self.protocol.sign(request, self.account)
        if own := self.account.headers:
            request.headers[:] = [*(header for header in request.headers if header[0] not in own), *own.items()]
        return request

    def reply_headers(self, reply: aiohttp.ClientResponse) -> list[tuple[bytes, bytes]]:
        secrets = self._key + self._headers
        return [
            (lower, value if lower == b"content-type" else _without(secrets, value))
            for name, value in reply.raw_headers
            if (lower := _to_client(self.protocol, name))
        ]

    def scrub(self, text: bytes) -> bytes:
        return _without(self._key, text)

    def scrub_error(self, text: bytes) -> bytes:
        """A provider that rejects a key may quote both its ends, or the whole of a request that was signed."""
        text = _without(self._key + self._headers, text)
        return SESSION_TOKEN.sub(rb"\1[redacted]", MASKED_KEY.sub(rb"\1[redacted]", text))


def _spellings(secrets: list[str]) -> list[bytes]:
    """Each as it is and as JSON may write it, the longest first."""
    long_enough = [secret for secret in secrets if len(secret) >= SHORTEST_SECRET]
    escaped = [json.dumps(secret)[1:-1] for secret in long_enough]
    spellings = {*long_enough, *escaped, *(text.replace("/", "\\/") for text in escaped)}
    return sorted((text.encode() for text in spellings), key=len, reverse=True)


def _without(secrets: list[bytes], text: bytes) -> bytes:
    for secret in secrets:
        text = text.replace(secret, b"[redacted]")
    return text


def target_of(upstream: Upstream) -> Target:
    return _target(upstream.protocol, upstream.base_url, upstream.kind, upstream.sealed_key, upstream.sealed_headers)


_target = functools.lru_cache(maxsize=256)(Target)


def send(session: aiohttp.ClientSession, request: Outgoing, data: Any) -> Awaitable[aiohttp.ClientResponse]:
    """`data` is the request's body, in any form that aiohttp takes."""
    method, url, headers, _ = request
    proxy = proxies.for_url(url)
    return session.request(method, url, data=data or None, headers=headers, proxy=proxy, allow_redirects=False)


@functools.lru_cache(maxsize=1024)
def _url(address: str, query: str) -> URL:
    return URL(f"{address}?{query}" if query else address, encoded=True)


@functools.lru_cache(maxsize=1024)
def _to_provider(protocol: Protocol, name: bytes) -> str | None:
    return name.decode() if re.fullmatch(TO_PROVIDER + b"|" + protocol.request_headers, name) else None


@functools.lru_cache(maxsize=1024)
def _to_client(protocol: Protocol, name: bytes) -> bytes | None:
    return name.lower() if re.fullmatch(TO_CLIENT + b"|" + protocol.reply_headers, name.lower()) else None


async def read_up_to(reply: aiohttp.ClientResponse, limit: int) -> bytes:
    """The whole body, or a little more than `limit` bytes of it."""
    chunks, size = [], 0
    while size <= limit and not reply.content.at_eof():
        chunks.append(await reply.content.readany())
        size += len(chunks[-1])
    return b"".join(chunks)
