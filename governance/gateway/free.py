"""Paths that cost nothing: lists of models, counts of tokens and moderation."""

import asyncio
from typing import ClassVar

from governance.gateway import kinds, upstream
from governance.gateway.errors import GatewayProblem
from governance.gateway.incoming import Incoming, Services
from governance.ledger import refusals
from governance.ledger.access import callers, on_behalf
from governance.ledger.commands.reserve import reach_upstream
from governance.ledger.engine.command import Command
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.models import DEFAULT_FEATURE
from governance.ledger.runs import agent_keys
from governance.pricing.catalog import Upstream
from tenants.errors import Problem

ANSWER_WITHIN_S = 60
MAX_REPLY_BYTES = 8 * 2**20


class Admit(Command[Upstream], kw_only=True):
    """The provider, for a credential that has not been revoked or blocked."""

    writes: ClassVar[bool] = False
    expendable: ClassVar[bool] = True

    named: on_behalf.Named
    slug: str
    protocol: str | None  # None for a list of models.
    sends_prompt: bool = False  # A kill switch may be there to keep prompts from the provider.

    @property
    def tenant(self) -> str | None:
        """Whose share of the ledger's queue it waits in."""
        return self.named.tenant

    def prefetch(self, working: WorkingSet) -> None:
        super().prefetch(working)
        on_behalf.prefetch(working, self.bearer, self.named)

    def apply(self, working: WorkingSet) -> Upstream:
        caller = on_behalf.identify(working, self.bearer, self.named, needs_tenant=self.protocol is not None)
        if caller.opens_runs:
            agent_keys.open_run(working, caller)
        if self.sends_prompt:
            tenant = callers.reach_tenant(working, caller, None)
            if switches := working.engaged(tenant.slug, caller.feature or DEFAULT_FEATURE):
                raise refusals.kill_switch(switches[0])
        return reach_upstream(working, self.slug, self.protocol)


async def pass_through(services: Services, incoming: Incoming, provider: Upstream, path: str) -> None:
    if path in kinds.of(provider).charges_for:
        raise Problem(
            "not_found", f"The provider {provider.slug!r} charges for {path}, and Spendbrake cannot meter it."
        )
    target = upstream.target_of(provider)
    try:
        async with asyncio.timeout(ANSWER_WITHIN_S):
            async with await incoming.forward(services, target, path) as reply:
                content = await upstream.read_up_to(reply, MAX_REPLY_BYTES)
    except upstream.BROKEN:
        raise GatewayProblem("provider_error", f"The provider {provider.slug!r} did not answer.") from None
    if len(content) > MAX_REPLY_BYTES or 300 <= reply.status < 400:
        raise GatewayProblem("provider_error", "The provider answered with a redirect, or with over 8 MiB.")
    scrub = target.scrub_error if reply.status >= 400 else target.scrub
    await incoming.answer(reply.status, target.reply_headers(reply), scrub(content))
