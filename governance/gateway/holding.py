"""From a request to a hold: the loose bound first, then the provider's own count if that is in the way."""

import asyncio
import io
from contextlib import suppress
from functools import partial
from typing import Annotated

import msgspec

from governance.gateway import document, upstream
from governance.gateway.bound import Bound
from governance.gateway.errors import GatewayProblem
from governance.gateway.incoming import Incoming, Services
from governance.gateway.protocols.base import Counting, Endpoint
from governance.ledger.commands.loose_reserve import Doubtful, LooseReserve, TooLoose
from governance.ledger.commands.reserve import Grant
from governance.ledger.holds.fitting import Size
from governance.ledger.holds.quotes import NotAllowed, Order
from governance.pricing.catalog import Upstream
from tenants.errors import Problem

COUNT_WITHIN_S = 15
MAX_COUNT_BYTES = 2**16
MOST_BYTES_PER_TOKEN = 8  # Twice the usual. A call that does not fit even at this rate is really too large.


Count = Annotated[int, msgspec.Meta(gt=0, le=document.MAX_TOKENS)]


class CountFailed(Exception):
    """For now, that is: the provider may well count it on another try."""


async def hold(services: Services, incoming: Incoming, endpoint: Endpoint, bound: Bound) -> tuple[Grant, Bound]:
    """Also the bound as it was granted, which has a cap, and may be smaller than it was asked."""
    try:
        grant = await _negotiate(services, incoming, endpoint, bound)
    except NotAllowed as refusal:
        assert bound.open_ended
        raise Problem(refusal.code, refusal.detail, param=bound.open_ended.field) from None
    if grant.lowered_to or bound.output_cap is None:
        bound = bound.granted(grant.lowered_to or Size(grant.default_output_tokens, bound.most_uses))
    return grant, bound


async def _negotiate(services: Services, incoming: Incoming, endpoint: Endpoint, bound: Bound) -> Grant:
    def reserve(*, loose: bool = False, any_input: bool = False) -> asyncio.Future[Grant]:
        command = LooseReserve(
            bearer=incoming.bearer,
            **incoming.named._asdict(),
            protocol=incoming.protocol.name,
            order=bound.order(incoming.slug, whole_context=not loose),
            slack=bound.slack(incoming.slug, whole_context=not loose),
            news=bound.news,
            loose=loose,
            uncounted=loose and bound.unseen is not None,
            least_at=partial(_least, bound, incoming.slug, any_input),
        )
        return services.writer.submit(command)

    try:
        return await reserve(loose=True)
    except TooLoose as too_loose:
        provider = too_loose.upstream
    except Doubtful as refusal:
        raise _guessed(bound, refusal) from None
    assert provider
    count_failed = None
    try:
        if counted := await count_input(services, incoming, endpoint, provider):
            bound.note_count(counted)
    except CountFailed:
        detail = f"The provider {provider.slug!r} failed to count this call's input."
        count_failed = GatewayProblem("provider_error", detail)
    # A final refusal would stop the run for a size that the call probably does not have.
    any_input = bool(count_failed or bound.unseen)
    try:
        if not count_failed and (bound.unseen or bound.fills_context):
            with suppress(Doubtful):
                return await reserve(any_input=any_input)
            bound.do_without_windows()
        return await reserve(any_input=any_input)
    except Doubtful as refusal:
        raise count_failed or _guessed(bound, refusal) from None


def _least(bound: Bound, provider: str, any_input: bool, size: Size) -> Order:
    """The call if it uses none of the provider's tools, and its uncounted text is as few tokens as text can be."""
    least = bound.at(size).with_tool_uses(0 if bound.uses else bound.turns)
    least.input_tokens -= bound.guessed_tokens - bound.guessed_tokens // MOST_BYTES_PER_TOKEN
    if bound.has_open_input:
        least.open_ended = None
    return least.order(provider).at_its_least() if any_input else least.order(provider)


def _guessed(bound: Bound, refusal: Doubtful) -> Problem:
    if bound.open_ended and bound.has_open_input:
        param = bound.open_ended.field
        cause = f"That includes the feature's `unbounded_call_usd`, for {bound.open_ended.what}"
        remedy = "Send that input as text"
    elif bound.uses:
        param = "tools"
        cause = "That allows for the least use of the request's server-side tools, each one a further pass"
        remedy = "Take them out of `tools`"
    else:
        param = bound.input_field
        cause = "The provider cannot count this input, so that allows a token for each byte and the most for each image"
        remedy = f"Send less in `{param}`"
    detail = f"{refusal.detail} {cause}. {remedy}, or raise the limit. The call was not sent, and the run goes on."
    return Problem("invalid", detail, param=param, limit_reached=refusal.code)


async def count_input(services: Services, incoming: Incoming, endpoint: Endpoint, provider: Upstream) -> int | None:
    """None if the provider cannot count this request."""
    counting = await incoming.body.examine(partial(_counting, endpoint))
    if counting is None:
        return None
    target = upstream.target_of(provider)
    request = await target.request("POST", counting.path, incoming.query, incoming.headers, counting.body)
    try:
        async with (
            asyncio.timeout(COUNT_WITHIN_S),
            await upstream.send(services.session, request, io.BytesIO(request.body)) as reply,
        ):
            answer = await upstream.read_up_to(reply, MAX_COUNT_BYTES)
    except upstream.BROKEN as error:
        raise CountFailed from error
    if reply.status == 429 or (reply.status >= 500 and reply.status != 501):
        raise CountFailed
    try:
        counted = msgspec.json.decode(answer, type=document.Object).get(counting.answer_field)
        return int(msgspec.convert(counted, Count)) + counting.more_tokens
    except msgspec.DecodeError, UnicodeDecodeError:
        return None


def _counting(endpoint: Endpoint, body: bytes) -> Counting | None:
    return endpoint.counting(document.read(body))
