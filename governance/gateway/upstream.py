"""The way to a provider: its address, its key, and which headers cross in each direction."""

import functools
import re

import aiohttp
from yarl import URL

from governance import transport
from governance.gateway.protocols import PROTOCOLS
from governance.gateway.protocols.base import Outgoing, Protocol
from governance.pricing.catalog import Upstream
from tenants import vault

CONNECT_S = 10
SHORTEST_SECRET = 8  # Local servers take a placeholder such as "none", which may well occur in a message.
NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)

# Each protocol adds its own to these.
TO_PROVIDER = rb"accept|user-agent|x-stainless-.*|x-client-request-id|traceparent|tracestate"
TO_CLIENT = rb"content-type|cache-control|(x-)?request-id|retry-after(-ms)?|x-should-retry"
ALWAYS_SENT = [("content-type", "application/json"), ("accept-encoding", "identity")]
OUR_CREDENTIAL = re.compile(rb"sb_(run|agent|service|admin)_")
# The group keeps a JSON escape before the key whole.
MASKED_KEY = re.compile(rb"(\\u\w{4}|\\[^u]|(?<![\w\\-]))[\w-]+\*{3,}[\w-]*")


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ttl_dns_cache=30),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_S),
    )


class Target:
    def __init__(self, protocol: str, base_url: str, sealed_key: str) -> None:
        self.protocol = PROTOCOLS[protocol]
        self._base_url = str(URL(base_url)).rstrip("/")
        self._key = key = vault.decrypt(sealed_key)
        self._secrets = {key.encode(), key.replace("/", "\\/").encode()} if len(key) >= SHORTEST_SECRET else set()

    def request(self, method: str, path: str, query: str, given: transport.Headers, body: bytes = b"") -> Outgoing:
        """`given` are the client's headers. The body must be final, since a signature may cover it."""
        passed = [
            (text, value.decode(errors="replace"))
            for name, value in given
            if (text := _to_provider(self.protocol, name)) and not OUR_CREDENTIAL.search(value)
        ]
        request = Outgoing(method, _url(self._base_url, path, query), passed + ALWAYS_SENT, body)
        if self._key:
            self.protocol.sign(request, self._key)
        return request

    def reply_headers(self, reply: aiohttp.ClientResponse) -> list[tuple[bytes, bytes]]:
        return [
            (lower, self.scrub(value))
            for name, value in reply.raw_headers
            if (lower := _to_client(self.protocol, name))
        ]

    def scrub(self, text: bytes) -> bytes:
        for secret in self._secrets:
            text = text.replace(secret, b"[redacted]")
        return text

    def scrub_error(self, text: bytes) -> bytes:
        """A provider that rejects a key may quote both its ends."""
        return MASKED_KEY.sub(rb"\1[redacted]", self.scrub(text))


def target_of(upstream: Upstream) -> Target:
    return _target(upstream.protocol, upstream.base_url, upstream.sealed_key)


_target = functools.lru_cache(maxsize=256)(Target)


@functools.lru_cache(maxsize=1024)
def _url(base_url: str, path: str, query: str) -> URL:
    return URL(f"{base_url}{path}?{query}" if query else f"{base_url}{path}", encoded=True)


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
