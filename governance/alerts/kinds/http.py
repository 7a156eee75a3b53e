"""The one POST that Slack and webhooks share."""

import asyncio
import atexit
import functools
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import responses
from typing import NamedTuple

import aiohttp
from django.utils import timezone
from yarl import URL

from governance import proxies
from governance.alerts.kinds.base import Failure, PermanentFailure
from tenants.errors import invalid

TIMEOUT_S = 10  # For the whole exchange, so that a reply which trickles in cannot hold a thread.
HEADERS = {"content-type": "application/json", "user-agent": "Spendbrake", "accept-encoding": "identity"}
# Slack names its errors so. Any other body may echo the address, which is a secret.
ERROR_NAME = re.compile(rb"[a-z_]{1,50}")
HOST = re.compile(r"[\w:-]+(\.[\w-]+)*\.?", re.ASCII)
RESOLVERS = 200  # A name that never resolves holds one.
KEEP_ALIVE_S = 1  # Saves a storm its handshakes, and ends before a receiver would close the connection on us.

_starting = threading.Lock()


class Refused(NamedTuple):
    status: int
    text: str
    retry_after_s: float


def hint(target: str) -> str:
    """The scheme and the host. The rest of such an address is its key."""
    with suppress(ValueError):
        url = URL(target)
        has_host = HOST.fullmatch(url.raw_host or "") and url.explicit_port != 0
        if url.scheme in ("http", "https") and has_host and target.isprintable() and " " not in target:
            return f"{url.origin()}/…"
    raise invalid({"target": "Enter the whole address, starting with https:// or http://."})


def post(url: str, body: bytes, headers: dict[str, str]) -> Refused | None:
    """None for a 2xx. Raises a Failure for a redirect, or if there is no answer."""
    with _starting:
        loop = _loop()
    try:
        exchange = asyncio.wait_for(_post(URL(url), body, HEADERS | headers), TIMEOUT_S)
        return asyncio.run_coroutine_threadsafe(exchange, loop).result()
    except TimeoutError:
        raise Failure(f"No answer within {TIMEOUT_S} seconds.") from None
    except aiohttp.ClientConnectorError as error:
        raise Failure(f"Could not connect: {error.os_error}") from None
    except aiohttp.ClientError as error:
        raise Failure(f"The exchange broke off ({type(error).__name__}).") from None


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process: a loop and a client of its own would cost a send more than its request does."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(RESOLVERS))
    threading.Thread(target=loop.run_forever, name="posts", daemon=True).start()
    return loop


@functools.cache
def _session() -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S)
    session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=False)
    atexit.register(lambda: asyncio.run_coroutine_threadsafe(session.close(), _loop()).result())
    return session


async def _post(url: URL, body: bytes, headers: dict[str, str]) -> Refused | None:
    proxy = proxies.for_url(url)
    async with _session().post(url, data=body, headers=headers, proxy=proxy, allow_redirects=False) as reply:
        if 200 <= reply.status < 300:
            return None
        text = f"It answered {reply.status} {responses.get(reply.status, '')}".strip()
        if 300 <= reply.status < 400:
            raise PermanentFailure(f"{text}. Redirects are not followed: add a channel with the final address.")
        start = await reply.content.readany()
        name = f" ({start.decode()})" if ERROR_NAME.fullmatch(start) and start.decode() not in str(url) else ""
        return Refused(reply.status, f"{text}{name}.", _seconds(reply.headers.get("retry-after", "")))


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    try:
        return max((parsedate_to_datetime(retry_after) - timezone.now()).total_seconds(), 0)
    except TypeError, ValueError, OverflowError:
        return 0
