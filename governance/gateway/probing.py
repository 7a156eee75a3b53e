"""Tries a provider's address and key with a request that costs nothing. The reply's text is never shown."""

import asyncio
from http.client import responses
from typing import NamedTuple

import aiohttp

from governance.gateway import upstream
from governance.gateway.errors import NotSent
from governance.pricing.catalog import Upstream

ANSWER_WITHIN_S = 10


class Finding(NamedTuple):
    works: bool
    text: str


def probe(provider: Upstream) -> Finding:
    try:
        return asyncio.run(asyncio.wait_for(_probe(upstream.target_of(provider)), ANSWER_WITHIN_S))
    except NotSent as problem:
        return Finding(False, problem.detail)
    except TimeoutError:
        return Finding(False, f"It did not answer within {ANSWER_WITHIN_S} seconds. Check the base URL.")
    except aiohttp.ClientSSLError:
        return Finding(False, "No secure connection could be made. Check the base URL, and the server’s certificate.")
    except aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError:
        return Finding(False, "The proxy could not be reached, or refused. Check HTTPS_PROXY and NO_PROXY.")
    except upstream.BROKEN:
        return Finding(False, "Spendbrake could not connect to it. Check the base URL.")


async def _probe(target: upstream.Target) -> Finding:
    asked = target.protocol.probe(target.account)
    request = await target.request(asked.method, asked.path, "", asked.headers, asked.body)
    async with upstream.new_session() as session, await upstream.send(session, request, request.body) as reply:
        body = await upstream.read_up_to(reply, 2**12)
    answered = f"It answered {reply.status} {responses.get(reply.status, '')}".strip()
    if reply.status in (401, 403) or (asked.bad_key_text and asked.bad_key_text in body):
        return Finding(False, f"{answered}: the key is wrong, or lacks a permission.")
    if reply.status in asked.good_statuses and "json" in reply.content_type:
        return Finding(True, "It answered, and did not object to the key. Nothing was spent.")
    if reply.status == 429 or reply.status >= 500:
        return Finding(False, f"{answered}. Try again later.")
    return Finding(False, f"{answered} at {request.url}, not as this protocol does. Check the base URL.")
