"""Reserve: gather what the rules need, then record their verdict."""

from datetime import timedelta
from functools import partial
from typing import ClassVar, NoReturn

import msgspec
from msgspec import Struct, field

from governance.ledger import ids, rules
from governance.ledger.access import callers, on_behalf
from governance.ledger.budgets import periods, spenders, thresholds
from governance.ledger.budgets.spenders import Spender
from governance.ledger.budgets.standing import BudgetStanding
from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import HoldState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds import allowances, charges, offers
from governance.ledger.holds.fitting import Size, Slack
from governance.ledger.holds.offers import Offer, Situation
from governance.ledger.holds.quotes import Order, Unpriced, is_embedding, switch_names, switches_over
from governance.ledger.models import DEFAULT_FEATURE
from governance.ledger.refusals import ModelNotAllowed, Refusal, kill_switch
from governance.ledger.runs import agent_keys, budget_stops, limits, progress, refusal_counts, tool_calls, transitions
from governance.ledger.runs.tool_calls import News, Standing
from governance.pricing.catalog import Upstream
from tenants.errors import Problem, invalid, unavailable
from tenants.money import plain

EXPIRY_MARGIN_S = 30
TIMEOUT_GRACE_S = 2  # For the agent, or the gateway, to report a timeout itself.


class Grant(Struct):
    hold: HoldState
    remaining: rules.Remaining
    last_step: bool
    default_output_tokens: int
    upstream: Upstream | None = None
    call_timeout_s: float = 0  # The hold's own timeout is shorter when the deadline comes first.
    lowered_to: Size | None = None


class Reserve(Command[Grant], kw_only=True):
    expendable: ClassVar[bool] = True

    order: Order
    slack: Slack | None = None  # Without it, the order is granted or refused as it is.
    id: str = field(default_factory=ids.new_id)
    tenant: str | None = None
    feature: str | None = None
    user: str | None = None
    call_digest: str | None = None  # For a tool: see `tool_calls.call_digest`.
    news: News = News()
    ttl_s: float | None = None
    idempotency_key: str | None = None
    request_digest: str | None = None
    # From the gateway, whose `order.provider` is a Provider's slug:
    protocol: str | None = None
    session: str | None = None

    def prefetch(self, working: WorkingSet) -> None:
        super().prefetch(working)
        run_id = self.bearer.run_id if self.bearer else None
        if self.protocol:
            on_behalf.prefetch(working, self.bearer, self._named)
        elif not run_id:
            working.want("tenants", self.tenant)
            working.want("features", self.feature or DEFAULT_FEATURE)
        if self.bearer and not self.tenant:
            working.want("tenants_of_keys", self.bearer.key_digest)
        spenders.prefetch(working, self.bearer, self.tenant, self.user)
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
                charges.release(working, earlier, note="The grant never reached its caller.")
            raise

    def _decide(self, working: WorkingSet, earlier: HoldState | None) -> Grant:
        here = self._situation(working)
        key = None
        if self.idempotency_key and not self.dry_run:
            key = ids.digest_id(here.run.id if here.run else here.tenant.slug, self.idempotency_key)
            earlier = working.find(working.holds_by_idempotency, "holds_by_idempotency", key)
        if earlier:
            return self._replay(working, here, earlier)

        here.standing = self._standing(here)
        try:
            offer = self.offer(here)
        except Unpriced as unpriced:
            self._refuse_unpriced(here, unpriced)
        except ModelNotAllowed as not_allowed:
            if not self.dry_run:
                thresholds.count_refusal(working, here.tenant, not_allowed.code)
                _trace(here, not_allowed)
            raise
        if offer.refusal:
            self._refuse(here, offer.refusal, offer.order)
        if here.run and (too_many := allowances.refuse_free_calls(here.run, working.now)):
            self._refuse(here, too_many)

        smallest = partial(self.smallest_order, here)  # Few calls need it.
        left, last_step = offers.outlook(here, offer, smallest)
        observers = offers.would_refuse(here, offer, smallest)
        hold = self._hold(here, offer, key)
        hold.lowered = offer.lowered
        if not self.dry_run:
            self._keep(here)
            _keep_progress(here, offer.quote.call)
            _observe(working, observers, hold)
            charges.open_hold(working, hold, here.spender, here.run)
        return _grant(here, hold, left, last_step, offer.size if offer.lowered else None)

    def offer(self, here: Situation) -> Offer:
        return offers.best_offer(here, self.order, self.slack)

    def smallest_order(self, here: Situation) -> Order:
        return self.slack.order_at(self.slack.sizes(here.limits).smallest) if self.slack else self.order

    def _situation(self, working: WorkingSet) -> Situation:
        if self.protocol:
            caller = on_behalf.identify(working, self.bearer, self._named)
            upstream = reach_upstream(working, self.order.provider or "", self.protocol)
        else:
            caller, upstream = callers.identify(working, self.bearer, callers.API_ROLES), None
            caller.require_live()
        run, stopped = agent_keys.running_run(working, caller) if caller.opens_runs else (caller.run, None)
        tenant = callers.reach_tenant(working, caller, self.tenant)
        if run and self.feature not in (None, run.feature_id):
            raise invalid({"feature": f"This run belongs to feature {run.feature_id!r}."})
        if run and self.user not in (None, run.user):
            raise Problem("forbidden", "A run's credential cannot choose its user.")
        feature = callers.reach_feature(working, run.feature_id if run else self.feature or DEFAULT_FEATURE)
        applying = limits.of_run(feature, run) if run else feature
        user, key_id = (run.user, run.key_id) if run else (self.user, caller.key_id or None)
        return Situation(
            working, caller, tenant, run, applying, Spender(working, tenant, user, key_id), upstream, stopped
        )

    @property
    def _named(self) -> on_behalf.Named:
        return on_behalf.Named(self.tenant, self.feature, self.user, self.session)

    @property
    def _call_key(self) -> str | None:
        return progress.call_key(self.order.tool, self.call_digest) if self.order.tool and self.call_digest else None

    def _standing(self, here: Situation) -> Standing:
        if here.run and self.order.tool and (key := self._call_key):
            return tool_calls.before_tool(here.run, here.limits, self.order.tool, key)
        if here.run and not is_embedding(here.working, self.order):
            return tool_calls.before_step(here.run, here.limits, self.news, here.working.now)
        return Standing(here.run.progress if here.run else None)

    def _refuse_unpriced(self, here: Situation, unpriced: Unpriced) -> NoReturn:
        working = here.working
        if switches := working.engaged(here.tenant.slug, here.limits.slug, switch_names(self.order.model, None)):
            self._refuse(here, kill_switch(switches[0]))
        if not self.dry_run:
            model = unpriced.extra["model"]
            refusal_counts.note_unpriced(working, model, here.tenant.slug, here.limits.slug, refused=True)
            if here.tenant.slug in working.tenants:
                thresholds.count_refusal(working, here.tenant, unpriced.code)
            _trace(here, unpriced)
        raise unpriced

    def _refuse(self, here: Situation, refusal: Refusal, refused_order: Order | None = None) -> NoReturn:
        working = here.working
        if self.dry_run:
            raise refusal
        thresholds.after_refusal(working, here.tenant, refusal)
        if here.stopped and (refusal.budget or not refusal.final):
            raise budget_stops.still_stopped(working, here.stopped, refusal)
        self._keep(here)
        if here.run:
            what = {"model": self.order.model} if self.order.model else {"tool": self.order.tool}
            if not refusal.final:
                refusal_counts.trace(working, here.run, what | refusal.record())
            else:
                working.event(here.run, "refusal", what | refusal.record())
                refused = {
                    "order": msgspec.to_builtins(refused_order or self.order),
                    "gateway": bool(self.protocol),
                }
                if budget := refusal.budget:  # With the ceiling's, for admins.
                    refused |= {"limit": plain(budget.limit_usd), "used": plain(budget.spent_usd)}
                transitions.stop(working, here.run, here.limits, refusal, refused)
            refusal.extra["run"] = here.run.id
        raise refusal

    def _keep(self, here: Situation) -> None:
        working = here.working
        callers.keep_tenant(working, here.caller, here.tenant)
        if here.run and here.stopped:
            here.run = budget_stops.go_on(working, here.stopped, here.run)
        if here.run and here.run.id not in working.runs:
            transitions.start(working, here.run)

    def _hold(self, here: Situation, chosen: Offer, idempotency_id: str | None) -> HoldState:
        offer, spender, counted_model = chosen.quote, here.spender, offers.counted_model(chosen.quote)
        now, run, timeout_s = here.working.now, here.run, float(here.limits.call_timeout_s)
        expires_at = due_at = now + timedelta(seconds=self.ttl_s or timeout_s + EXPIRY_MARGIN_S)
        if run:
            due_at = min(expires_at, now + timedelta(seconds=timeout_s + TIMEOUT_GRACE_S))
            if here.limits.deadline_s is not None:
                timeout_s = min(timeout_s, round(here.limits.deadline_s - (now - run.claimed_at).total_seconds(), 3))
        return HoldState(
            id=self.id,
            tenant_id=here.tenant.slug,
            feature_id=here.limits.slug,
            run_id=run.id if run else None,
            generation=run.generation if run else None,
            user=spender.user,
            key_id=spender.key_id,
            plan=here.tenant.plan_id,
            prepaid=any(budget.counter.period == periods.CREDIT for budget in chosen.budgets) or None,
            state="open",
            date=spender.today.date,
            global_date=here.working.shared_today.date,
            created_at=now,
            expires_at=expires_at,
            due_at=due_at,
            timeout_s=timeout_s,
            amount_usd=offer.call.usd,
            model=offer.model,
            asked_model=self.order.model if self.order.model != offer.model else None,
            granted_model=counted_model if counted_model != (offer.model or "") else None,
            provider=self.order.provider or (offer.rates.provider or None if offer.rates else None),
            price_id=offer.rates.id if offer.rates else None,
            held_input_tokens=offer.input_tokens,
            held_output_tokens=offer.output_tokens,
            tier=self.order.ask.tier if self.order.ask else None,
            tool=self.order.tool,
            call_key=self._call_key if run else None,
            default_cap=bool(self.order.uncapped_choices) or None,
            min_cap=self.slack.min_cap if self.slack else None,
            repeats=offer.call.repeats or None,
            step_before=offer.call.step_before,
            embedding=offer.call.embedding or None,
            gateway=True if self.protocol else None,
            note=offer.note,
            idempotency_id=idempotency_id,
            request_digest=self.request_digest if idempotency_id else None,
        )

    def _replay(self, working: WorkingSet, here: Situation, hold: HoldState) -> Grant:
        if hold.id != self.id and hold.request_digest != self.request_digest:
            raise Problem("idempotency_mismatch", "This Idempotency-Key was used for a different reservation.")
        if switches := switches_over(working, hold):
            self._refuse(here, kill_switch(switches[0]))
        if here.run and (late := rules.past_deadline(here.run, here.limits, working.now)):
            self._refuse(here, late)
        if hold.state != "open" or hold.expires_at <= working.now:
            raise Problem("hold_ended", f"Reservation {hold.id} has ended. Use a new Idempotency-Key for each attempt.")
        left = rules.remaining(here.spender.standings(hold.feature_id, hold.counted_model), here.run, here.limits, None)
        last_step = rules.is_last_step(left, rules.Call.of(hold))
        return _grant(here, hold, left, last_step)


def _trace(here: Situation, problem: Problem) -> None:
    if here.run and here.run.id in here.working.runs:
        refusal_counts.trace(here.working, here.run, {"reason": problem.code, "detail": problem.detail})


def _observe(working: WorkingSet, would_refuse: list[BudgetStanding], hold: HoldState) -> None:
    for each in would_refuse:
        whose = {"budget_id": each.budget.id, "tenant_id": each.counter.tenant_id, "subject": each.counter.subject}
        working.append("add_observed", date=each.today.date, amount_usd=hold.amount_usd, **whose)


def _keep_progress(here: Situation, granted: rules.Call) -> None:
    if run := here.run:
        run.progress = here.standing.progress
        if not run.stalled and (why := rules.stalled(granted, run, here.limits)):  # The rule only observes.
            transitions.observe(here.working, run, why)


def _grant(
    here: Situation, hold: HoldState, left: rules.Remaining, last_step: bool, lowered_to: Size | None = None
) -> Grant:
    own = here.limits
    if here.run and (state := here.standing.progress or here.run.progress):
        last_step = last_step or rules.about_to_stall(state.score, here.run, own)
    return Grant(hold, left, last_step, own.default_output_tokens, here.upstream, own.call_timeout_s, lowered_to)


def reach_upstream(working: WorkingSet, slug: str, protocol: str | None) -> Upstream:
    upstream = working.upstream(slug)
    if upstream is None:
        raise Problem("not_found", f"There is no provider {slug!r}. An admin adds it, with its key, under Providers.")
    if protocol not in (None, upstream.protocol):
        raise Problem("not_found", f"The provider {slug!r} speaks the {upstream.protocol} protocol, without this path.")
    return upstream
