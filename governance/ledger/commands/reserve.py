"""Reserve: gather what the rules need, then record their verdict."""

from datetime import timedelta
from typing import ClassVar, NoReturn

import msgspec
from msgspec import Struct, field

from governance.ledger import ids, rules
from governance.ledger.access import callers
from governance.ledger.access.callers import Caller
from governance.ledger.budgets import thresholds
from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import HoldState, Limits, RepeatState, RunState, ScopeState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds import charges
from governance.ledger.holds.quotes import Order, Quote, Unpriced, quote, switch_names, switches_over
from governance.ledger.models import DEFAULT_FEATURE
from governance.ledger.refusals import Budget, Refusal, kill_switch
from governance.ledger.runs import agent_keys, limits, repeats, transitions
from governance.ledger.runs.repeats import ToolCall
from governance.pricing.catalog import Upstream
from governance.pricing.cost import Rates
from tenants.errors import Problem, invalid, unavailable
from tenants.money import plain

GATEWAY_ROLES = ("run", "agent")
EXPIRY_MARGIN_S = 30
TIMEOUT_GRACE_S = 2  # For the agent, or the gateway, to report a timeout itself.
MONEY_OF_THE_RUN = ("run_budget", "call_budget")
ABOUT_SIZE = (*MONEY_OF_THE_RUN, "token_cap", "tenant_daily_limit", "global_daily_limit", "budget_held")


class Grant(Struct):
    hold: HoldState
    remaining: rules.Remaining
    last_step: bool
    default_output_tokens: int
    upstream: Upstream | None = None
    call_timeout_s: float = 0  # The hold's own timeout is shorter when the deadline comes first.


class TooLoose(Problem):
    """A loose bound does not fit with room to spare. Nothing was recorded: tighten it and ask again."""

    def __init__(self, upstream: Upstream | None) -> None:
        super().__init__("conflict", "The bound on this call must be tightened.")
        self.upstream = upstream


class Doubtful(Problem):
    """A final refusal that rests on a guess. Nothing was recorded, and the run goes on."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.code, refusal.detail)


class Situation(Struct):
    caller: Caller
    tenant: ScopeState
    run: RunState | None
    limits: Limits
    days: list[Budget]
    upstream: Upstream | None

    def grant(self, hold: HoldState, left: rules.Remaining, last_step: bool) -> Grant:
        own = self.limits
        return Grant(hold, left, last_step, own.default_output_tokens, self.upstream, own.call_timeout_s)


class Reserve(Command[Grant], kw_only=True):
    expendable: ClassVar[bool] = True

    order: Order
    id: str = field(default_factory=ids.new_id)
    tenant: str | None = None
    feature: str | None = None
    call_digest: str | None = None  # For a tool: see `repeats.call_digest`.
    ttl_s: float | None = None
    idempotency_key: str | None = None
    request_digest: str | None = None
    # From the gateway, whose `order.provider` is a Provider's slug:
    protocol: str | None = None
    loose: bool = False
    uncounted: bool = False  # With `loose`: the order leaves out some input, so it may be refused but not granted.
    least: Order | None = None  # The order without its guesses. If that would fit, a refusal is `Doubtful`.
    tool_calls: list[ToolCall] = []

    def prefetch(self, working: WorkingSet) -> None:
        super().prefetch(working)
        run_id = self.bearer.run_id if self.bearer else None
        if run_id:
            for digest in [self.call_digest] if self.call_digest else [call.call_digest for call in self.tool_calls]:
                working.want("repeats", repeats.repeat_id(run_id, digest))
        elif not self.protocol:
            working.want("tenants", self.tenant)
            working.want("features", self.feature or DEFAULT_FEATURE)
        if self.idempotency_key and (owner := run_id or self.tenant):
            working.want("holds_by_idempotency", ids.digest_id(owner, self.idempotency_key))

    def needs_undoing(self) -> bool:
        return not (self.dry_run or self.idempotency_key)  # With a key, the caller's retry will find the hold.

    def apply(self, working: WorkingSet) -> Grant:
        earlier = working.hold(self.id) if self.in_doubt else None
        try:
            if self.abandoned:
                raise unavailable()
            return self._decide(working, earlier)
        except Problem:
            if earlier and earlier.state == "open" and self.needs_undoing():
                repeat = working.find(working.repeats, "repeats", earlier.repeat_id) if earlier.repeat_id else None
                charges.release(working, earlier, note="The grant never reached its caller.")
                if repeat:
                    repeat.count -= 1
                    working.save_repeat(repeat)
            raise

    def _decide(self, working: WorkingSet, earlier: HoldState | None) -> Grant:
        here = self._situation(working)
        key = None
        if self.idempotency_key and not self.dry_run:
            key = ids.digest_id(here.run.id if here.run else here.tenant.slug, self.idempotency_key)
            earlier = working.find(working.holds_by_idempotency, "holds_by_idempotency", key)
        if earlier:
            return self._replay(working, here, earlier)

        counted = self._repeats(working, here.run)
        offer, fallback = self._quotes(working, here)
        refusal = self._verdict(working, here, offer, counted)
        # The provider is not asked to count a call that would be refused with no input at all.
        if self.loose and refusal and self._would_do(working, here, (self.least or self.order).at_its_least(), refusal):
            raise TooLoose(here.upstream)
        if fallback and refusal and refusal.code in MONEY_OF_THE_RUN:
            offer, refusal = fallback, self._verdict(working, here, fallback, counted)
        if refusal:
            if self.least and refusal.final and self._would_do(working, here, self.least, refusal):
                raise Doubtful(refusal)
            self._refuse(working, here, refusal, [repeat for _, repeat in counted])

        left = rules.remaining(here.days[0], here.run, here.limits, offer.call)
        last_step = rules.is_last_step(left, offer.call) and (not fallback or rules.is_last_step(left, fallback.call))
        if self.loose and (self.uncounted or (last_step and left.steps != 0)):
            raise TooLoose(here.upstream)
        hold = self._hold(working, here, offer, key)
        if not self.dry_run:
            self._keep(working, here, [repeat for _, repeat in counted])
            if self.call_digest and counted:
                hold.repeat_id = counted[0][1].id
            charges.open_hold(working, hold, here.days, here.run)
        return here.grant(hold, left, last_step)

    def _situation(self, working: WorkingSet) -> Situation:
        caller = callers.identify(working, self.bearer, GATEWAY_ROLES if self.protocol else callers.API_ROLES)
        caller.require_live()
        upstream = reach_upstream(working, self.order.provider or "", self.protocol) if self.protocol else None
        run = agent_keys.running_run(working, caller) if caller.role == "agent" else caller.run
        tenant = callers.reach_tenant(working, caller, self.tenant)
        if run and self.feature not in (None, run.feature_id):
            raise invalid({"feature": f"This run belongs to feature {run.feature_id!r}."})
        feature = callers.reach_feature(working, run.feature_id if run else self.feature or DEFAULT_FEATURE)
        applying = limits.of_run(feature, run) if run else feature
        return Situation(caller, tenant, run, applying, working.budgets(tenant), upstream)

    def _repeats(self, working: WorkingSet, run: RunState | None) -> list[tuple[str, RepeatState]]:
        if run and self.call_digest and self.order.tool:
            repeat = repeats.current(working, run, self.call_digest)
            repeat.count += 1
            return [(self.order.tool, repeat)]
        return repeats.from_conversation(working, run, self.tool_calls) if run and self.tool_calls else []

    def _quotes(self, working: WorkingSet, here: Situation) -> tuple[Quote, Quote | None]:
        """For the model to call, and for the one to downgrade to."""
        try:
            offer = quote(working, self.order, here.limits, here.run.model if here.run else None)
        except Unpriced as unpriced:
            if switches := working.engaged(here.tenant.slug, here.limits.slug, switch_names(self.order.model, None)):
                self._refuse(working, here, kill_switch(switches[0]), [])
            if not self.dry_run:
                charges.note_unpriced(working, unpriced.extra["model"], here.tenant.slug, here.limits.slug)
                if here.run and here.run.id in working.runs:
                    working.event(here.run, "refusal", {"reason": unpriced.code, "detail": unpriced.detail})
            raise
        if self.protocol and self.order.model and offer.model != self.order.model:
            asked = working.rates(self.order.model, self.order.provider, working.now)
            if _makers_differ(asked, offer.rates):
                raise Problem(
                    "invalid",
                    f"This run was moved to {offer.model}, but {self.order.model} is another maker's, and the gateway "
                    "does not translate. Stop the run, and resume it on a model from the same maker.",
                    param="model",
                )
        if not (here.run and here.limits.on_limit == "downgrade" and self.order.swappable):
            return offer, None
        try:
            fallback = quote(working, self.order, here.limits, here.limits.fallback_model)
        except Problem:
            return offer, None
        return offer, None if self.protocol and _makers_differ(offer.rates, fallback.rates) else fallback

    def _verdict(
        self, working: WorkingSet, here: Situation, offer: Quote, counted: list[tuple[str, RepeatState]]
    ) -> Refusal | None:
        for tool, repeat in counted:
            if repeat.count > offer.call.repeats:
                offer.call.repeated_tool, offer.call.repeats = tool, repeat.count
        switches = working.engaged(here.tenant.slug, here.limits.slug, switch_names(offer.model, offer.rates))
        for other, _ in self.order.also:
            switches += working.engaged(None, None, switch_names(other, working.rates(other, None, working.now)))
        return rules.verdict(rules.every_refusal(offer.call, switches, here.run, here.limits, here.days, working.now))

    def _would_do(self, working: WorkingSet, here: Situation, smaller: Order, refusal: Refusal) -> bool:
        if refusal.code not in ABOUT_SIZE:
            return False
        offers = msgspec.structs.replace(self, order=smaller)._quotes(working, here)
        verdicts = [self._verdict(working, here, offer, []) for offer in offers if offer]
        return any(least is None or (refusal.final and not least.final) for least in verdicts)

    def _refuse(self, working: WorkingSet, here: Situation, refusal: Refusal, counted: list[RepeatState]) -> NoReturn:
        if self.dry_run:
            raise refusal
        self._keep(working, here, counted if refusal.final else [])
        thresholds.after_refusal(working, here.tenant, refusal)
        if here.run:
            what = {"model": self.order.model} if self.order.model else {"tool": self.order.tool}
            working.event(here.run, "refusal", what | refusal.record())
            if refusal.final:
                refused = {"order": msgspec.to_builtins(self.order)}
                if (budget := refusal.budget) and budget.limit_usd is not None:  # With the ceiling's, for admins.
                    refused |= {"limit": plain(budget.limit_usd), "used": plain(budget.spent_usd)}
                transitions.stop(working, here.run, here.limits, refusal, refused)
            refusal.extra["run"] = here.run.id
        raise refusal

    def _keep(self, working: WorkingSet, here: Situation, counted: list[RepeatState]) -> None:
        callers.keep_tenant(working, here.caller, here.tenant)
        if here.run and here.run.id not in working.runs:
            transitions.start(working, here.run)
        for repeat in counted:
            working.save_repeat(repeat)

    def _hold(self, working: WorkingSet, here: Situation, offer: Quote, idempotency_id: str | None) -> HoldState:
        now, run, timeout_s = working.now, here.run, float(here.limits.call_timeout_s)
        expires_at = due_at = now + timedelta(seconds=self.ttl_s or timeout_s + EXPIRY_MARGIN_S)
        if run:
            due_at = min(expires_at, now + timedelta(seconds=timeout_s + TIMEOUT_GRACE_S))
            if here.limits.deadline_s is not None:
                timeout_s = min(timeout_s, round(here.limits.deadline_s - (now - run.claimed_at).total_seconds(), 3))
        tenant_day, global_day = here.days[0].day, here.days[1].day
        assert tenant_day and global_day
        return HoldState(
            id=self.id,
            tenant_id=here.tenant.slug,
            feature_id=here.limits.slug,
            run_id=run.id if run else None,
            generation=run.generation if run else None,
            state="open",
            date=tenant_day.date,
            global_date=global_day.date,
            created_at=now,
            expires_at=expires_at,
            due_at=due_at,
            timeout_s=timeout_s,
            amount_usd=offer.call.usd,
            model=offer.model,
            asked_model=self.order.model if self.order.model != offer.model else None,
            provider=self.order.provider or (offer.rates.provider or None if offer.rates else None),
            price_id=offer.rates.id if offer.rates else None,
            held_input_tokens=offer.input_tokens,
            held_output_tokens=offer.output_tokens,
            tier=self.order.ask.tier if self.order.ask else None,
            tool=self.order.tool,
            repeats=offer.call.repeats or None,
            gateway=True if self.protocol else None,
            note=offer.note,
            idempotency_id=idempotency_id,
            request_digest=self.request_digest if idempotency_id else None,
        )

    def _replay(self, working: WorkingSet, here: Situation, hold: HoldState) -> Grant:
        if hold.id != self.id and hold.request_digest != self.request_digest:
            raise Problem("idempotency_mismatch", "This Idempotency-Key was used for a different reservation.")
        if switches := switches_over(working, hold):
            self._refuse(working, here, kill_switch(switches[0]), [])
        if here.run and (late := rules.past_deadline(here.run, here.limits, working.now)):
            self._refuse(working, here, late, [])
        if hold.state != "open" or hold.expires_at <= working.now:
            raise Problem("hold_ended", f"Reservation {hold.id} has ended. Use a new Idempotency-Key for each attempt.")
        left = rules.remaining(here.days[0], here.run, here.limits, None)
        last_step = rules.is_last_step(left, rules.Call(hold.amount_usd, hold.held_tokens, hold.tool))
        return here.grant(hold, left, last_step)


def _makers_differ(*rates: Rates | None) -> bool:
    """The gateway does not translate, so it cannot move a call to another maker's model."""
    return len({each.provider for each in rates if each and each.provider}) > 1


def reach_upstream(working: WorkingSet, slug: str, protocol: str | None) -> Upstream:
    upstream = working.upstream(slug)
    if upstream is None:
        raise Problem("not_found", f"There is no provider {slug!r}. An admin adds it, with its key, under Providers.")
    if protocol not in (None, upstream.protocol):
        raise Problem("not_found", f"The provider {slug!r} speaks the {upstream.protocol} protocol, without this path.")
    return upstream
