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
from governance.ledger.reserving import ABOUT_SIZE, Grant, Reserve, TooLoose
from governance.pricing.catalog import Upstream
from tenants.errors import Problem

COUNT_WITHIN_S = 15
MAX_COUNT_BYTES = 2**16


class Count(msgspec.Struct):
    input_tokens: Annotated[int, msgspec.Meta(gt=0, le=document.MAX_TOKENS)]


class CountFailed(Exception):
    """For now, that is: the provider may well count it on another try."""


async def hold(services: Services, incoming: Incoming, endpoint: Endpoint, plan: Plan) -> Grant:
    def reserve(*, loose: bool = False, dry_run: bool = False) -> asyncio.Future[Grant]:
        command = Reserve(
            bearer=incoming.bearer,
            protocol=endpoint.protocol,
            order=plan.order(incoming.slug, whole_context=not loose),
            tool_calls=plan.tool_calls,
            loose=loose,
            uncounted=loose and plan.unseen is not None,
            dry_run=dry_run,
        )
        return services.writer.submit(command)

    try:
        return await reserve(loose=endpoint.counting is not None)
    except TooLoose as too_loose:
        provider = too_loose.upstream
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
            plan.unseen = None
        elif plan.unseen:
            what = f"the input behind `{plan.unseen}` (the provider did not count it, and a whole context does not fit)"
            doubt = unmeterable(what, plan.unseen)
    if doubt:  # A final refusal would stop the run for a size that the call probably does not have.
        try:
            await reserve(dry_run=True)
        except Problem as problem:
            if problem.code in ABOUT_SIZE and problem.status == 402:
                raise doubt from None
    return await reserve()


async def _count(services: Services, incoming: Incoming, endpoint: Endpoint, provider: Upstream) -> int | None:
    assert endpoint.counting
    counting = endpoint.counting(document.read(incoming.body.data))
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
    if plan.output_cap is None and endpoint.cap_field:
        found[endpoint.cap_field(grant.upstream, grant.hold.model)] = grant.default_output_tokens
    return found
