"""From a request to a hold: the loose bound first, then the provider's own count if that is in the way."""

import asyncio
import io
from typing import Annotated

import msgspec

from governance.gateway import document, upstream
from governance.gateway.endpoints import Endpoint
from governance.gateway.errors import GatewayProblem, unmeterable
from governance.gateway.incoming import Incoming, Services
from governance.gateway.plan import Plan
from governance.ledger.commands.loose_reserve import Doubtful, LooseReserve, TooLoose
from governance.ledger.commands.reserve import Grant
from governance.ledger.holds.quotes import Order
from governance.pricing.catalog import Upstream
from tenants.errors import Problem

COUNT_WITHIN_S = 15
MAX_COUNT_BYTES = 2**16
MOST_BYTES_PER_TOKEN = 8  # Twice the usual. A call that does not fit even at this rate is really too large.


class Count(msgspec.Struct):
    input_tokens: Annotated[int, msgspec.Meta(gt=0, le=document.MAX_TOKENS)]


class CountFailed(Exception):
    """For now, that is: the provider may well count it on another try."""


async def hold(services: Services, incoming: Incoming, endpoint: Endpoint, plan: Plan) -> Grant:
    def reserve(*, least: Order | None, loose: bool = False) -> asyncio.Future[Grant]:
        command = LooseReserve(
            bearer=incoming.bearer,
            protocol=endpoint.protocol,
            order=plan.order(incoming.slug, whole_context=not loose),
            tool_calls=plan.tool_calls,
            loose=loose,
            uncounted=loose and plan.unseen is not None,
            least=least,
        )
        return services.writer.submit(command)

    try:
        return await reserve(least=_least(plan, incoming.slug) if plan.uses_field else None, loose=True)
    except TooLoose as too_loose:
        provider = too_loose.upstream
    except Doubtful as refusal:
        raise _guessed(plan, refusal) from None
    assert provider
    doubt: Problem | None = None
    try:
        counted = await _count(services, incoming, endpoint, provider)
    except CountFailed:
        doubt = GatewayProblem("provider_error", f"The provider {provider.slug!r} failed to count this call's input.")
    else:
        if counted:
            plan.input_tokens = counted if plan.unseen else min(counted, plan.input_tokens)
            plan.most_input_tokens = counted * 3 // 2 if plan.unseen else plan.most_input_tokens
            plan.unseen, plan.guessed_tokens = None, 0
        elif plan.unseen:
            what = f"the input behind `{plan.unseen}` (the provider did not count it, and a whole context does not fit)"
            doubt = unmeterable(what, plan.unseen, "Send that input as text, or raise the limit.")
    least = _least(plan, incoming.slug)
    try:  # A final refusal would stop the run for a size that the call probably does not have.
        return await reserve(least=least.at_its_least() if doubt else least)
    except Doubtful as refusal:
        raise doubt or _guessed(plan, refusal) from None


def _least(plan: Plan, provider: str) -> Order:
    """The call if it uses none of the provider's tools, and its uncounted text is as few tokens as text can be."""
    least = plan.with_tool_uses(0 if plan.uses_field else plan.turns)
    least.input_tokens -= plan.guessed_tokens - plan.guessed_tokens // MOST_BYTES_PER_TOKEN
    return least.order(provider)


def _guessed(plan: Plan, refusal: Doubtful) -> Problem:
    if plan.uses_field:
        param = plan.uses_field
        cause = f"That allows for {plan.turns - plan.compactions} uses of server-side tools, each one a further pass"
        remedy = f"Lower `{param}`" + ("" if param == "max_tokens" else " or the output cap")
    else:
        param = plan.input_field
        cause = "The provider cannot count this input, so that allows a token for each byte and the most for each image"
        remedy = f"Send less in `{param}`"
    detail = f"{refusal.detail} {cause}. {remedy}, or raise the limit. The call was not sent, and the run goes on."
    return Problem("invalid", detail, param=param, limit_reached=refusal.code)


async def _count(services: Services, incoming: Incoming, endpoint: Endpoint, provider: Upstream) -> int | None:
    counting = endpoint.counting(document.read(incoming.body.data)) if endpoint.counting else None
    if counting is None:
        return None
    target = upstream.target_of(provider)
    url, headers = target.url(counting.path, incoming.query), target.request_headers(incoming.headers)
    try:
        async with (
            asyncio.timeout(COUNT_WITHIN_S),
            services.session.post(url, data=io.BytesIO(counting.body), headers=headers, allow_redirects=False) as reply,
        ):
            answer = await upstream.read_up_to(reply, MAX_COUNT_BYTES)
    except upstream.BROKEN as error:
        raise CountFailed from error
    if reply.status == 429 or (reply.status >= 500 and reply.status != 501):
        raise CountFailed
    try:
        return msgspec.json.decode(answer, type=Count).input_tokens + counting.more_tokens
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def changes(endpoint: Endpoint, plan: Plan, grant: Grant) -> document.Object:
    """What must differ in the request for the hold to cover it."""
    assert grant.upstream and grant.hold.model
    found = dict(plan.changes)
    if grant.hold.model != plan.model:
        found["model"] = grant.hold.model
    if endpoint.cap_field and (plan.output_cap is None or plan.lacks_max_tokens):
        field = endpoint.cap_field(grant.upstream, grant.hold.model)
        if plan.output_cap is None or field == "max_tokens":
            found[field] = plan.output_cap or grant.default_output_tokens
    return found
