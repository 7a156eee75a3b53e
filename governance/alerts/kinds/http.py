"""The one POST that Slack and webhooks share."""

import asyncio
import functools
import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx2
from django.utils import timezone

from governance.alerts.kinds.base import Failure, PermanentFailure
from tenants.errors import invalid

TIMEOUT_S = 10  # For the whole exchange, so that a reply which trickles in cannot hold a thread.
HEADERS = {"content-type": "application/json", "user-agent": "Spendbrake", "accept-encoding": "identity"}
# Slack names its errors so. Any other body may echo the address, which is a secret.
ERROR_NAME = re.compile(rb"[a-z_]{1,50}")
HOST = re.compile(rb"[\w.:-]+")

_tls = functools.cache(httpx2.create_ssl_context)


class Refused(NamedTuple):
    status: int
    text: str
    retry_after_s: float


def hint(target: str) -> str:
    """The scheme and the host. The rest of such an address is its key."""
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(target)
        has_host = HOST.fullmatch(url.raw_host) and (url.port is None or 0 < url.port < 2**16)
        if url.scheme in ("http", "https") and has_host and " " not in target:
            return f"{url.scheme}://{url.netloc.decode()}/…"
    raise invalid({"target": "Enter the whole address, starting with https:// or http://."})


def post(url: str, body: bytes, headers: dict[str, str]) -> Refused | None:
    """None for a 2xx. Raises a Failure for a redirect, or if there is no answer."""
    try:
        return asyncio.run(asyncio.wait_for(_post(url, body, HEADERS | headers), TIMEOUT_S))
    except TimeoutError:
        raise Failure(f"No answer within {TIMEOUT_S} seconds.") from None
    except httpx2.ConnectError as error:
        raise Failure(f"Could not connect: {error}") from None
    except httpx2.HTTPError as error:
        raise Failure(f"The exchange broke off ({type(error).__name__}).") from None


async def _post(url: str, body: bytes, headers: dict[str, str]) -> Refused | None:
    async with (
        httpx2.AsyncClient(verify=_tls(), timeout=None, follow_redirects=False) as client,
        client.stream("POST", url, content=body, headers=headers) as reply,
    ):
        if reply.is_success:
            return None
        text = f"It answered {reply.status_code} {httpx2.codes.get_reason_phrase(reply.status_code)}".strip()
        if reply.is_redirect:
            raise PermanentFailure(f"{text}. Redirects are not followed: add a channel with the final address.")
        start = await anext(reply.aiter_raw(), b"")
        name = f" ({start.decode()})" if ERROR_NAME.fullmatch(start) and start.decode() not in url else ""
        return Refused(reply.status_code, f"{text}{name}.", _seconds(reply.headers.get("retry-after", "")))


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    try:
        return max((parsedate_to_datetime(retry_after) - timezone.now()).total_seconds(), 0)
    except (TypeError, ValueError, OverflowError):
        return 0
