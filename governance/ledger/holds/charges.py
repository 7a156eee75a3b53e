"""The only two ways in which money moves: a hold opens, or its charge is set. Every total follows from here."""

from datetime import UTC, datetime
from decimal import Decimal

from msgspec import Struct

from governance.ledger.budgets import counters, matching, spenders, thresholds
from governance.ledger.budgets.spenders import Spender
from governance.ledger.engine.budget_rows import CounterState, Move
from governance.ledger.engine.rows import HoldState, Limits, RunState, UsageChange
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds import allowances
from governance.ledger.holds.allowances import NO_MODEL, OTHER
from governance.ledger.runs import limits, progress, token_rate, transitions
from tenants.money import ZERO

QUARTER_S = 900
UNCOUNTED = ("open", "released")  # States in which a hold is in no usage total.


class Ending(Struct):
    """What a hold is charged. Tokens that are not known count as those that were held."""

    state: str
    usd: Decimal
    estimated: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None
    reported: bool = False  # The tokens are the provider's own count.
    model: str | None = None
    price_id: int | None = None
    cached_tokens: int | None = None
    models_used: list[str] | None = None  # All that the reply names, if there is a reply.
    discount_percent: Decimal = ZERO  # The provider's, where `usd` was worked out with it.
    unconfirmed_usd: Decimal = ZERO  # The part of `usd` that the installation's budgets leave out.


def open_hold(working: WorkingSet, hold: HoldState, spender: Spender, run: RunState | None) -> None:
    _load_counters(working, hold, spender)
    working.add_hold(hold)
    allowances.count_grant(hold)
    _move_counters(working, hold, spender, ZERO, ZERO, hold.amount_usd)
    if run:
        run.steps += hold.is_step
        run.held_usd += hold.amount_usd
        run.held_tokens += hold.held_tokens
        run.active_at = working.now
        working.count_run(run)


def release(working: WorkingSet, hold: HoldState, note: str | None = None) -> None:
    end_hold(working, hold, Ending("released", ZERO, input_tokens=0, output_tokens=0), "Released after it had expired.")
    hold.note = note or hold.note
    run = working.run(hold.run_id) if hold.run_id else None
    if run and run.progress and hold.call_key:  # A call that never happened is no repeat.
        run.progress = progress.ask(run.progress, hold.call_key, -1)


def end_hold(working: WorkingSet, hold: HoldState, ending: Ending, why_again: str, actor: str | None = None) -> None:
    """Set the charge. If the hold had already ended, this is a correction, recorded with `why_again`."""
    run = working.run(hold.run_id) if hold.run_id else None
    feature = working.feature(run.feature_id) if run else None
    tenant = working.tenant(hold.tenant_id)
    assert tenant
    spender = spenders.of_hold(working, tenant, hold, run)
    _load_counters(working, hold, spender)
    budgets = spender.standings(hold.feature_id, hold.counted_model)

    was_open = hold.state == "open"
    if hold.state in UNCOUNTED and ending.state not in UNCOUNTED:
        allowances.fold_names(working, hold, ending.usd)
    freed_usd, before_usd, before_tokens = hold.amount_usd if was_open else ZERO, hold.cost_usd or ZERO, hold.tokens
    before_unconfirmed_usd, counted_model = hold.unconfirmed_usd or ZERO, hold.counted_model
    if was_open:
        hold.ended_at = working.now
    else:
        _count_usage(working, hold, spender, -1)
        amounts = {"before_state": hold.state, "before_usd": before_usd, "after_usd": ending.usd}
        working.append("add_corrections", hold_id=hold.id, at=working.now, actor=actor, reason=why_again, **amounts)
    if (charged_models := matching.charged_models(counted_model, ending.models_used)) != counted_model:
        _recount(working, hold, spender, counted_model := charged_models)
    hold.state, hold.cost_usd, hold.estimated, hold.due_at = ending.state, ending.usd, ending.estimated or None, None
    hold.input_tokens = hold.held_input_tokens if ending.input_tokens is None else ending.input_tokens
    hold.output_tokens = hold.held_output_tokens if ending.output_tokens is None else ending.output_tokens
    hold.unreported = (not ending.reported and hold.tokens > 0) or None
    if ending.model and (ending.price_id or hold.model != OTHER):
        hold.model = ending.model
    hold.price_id = ending.price_id or hold.price_id
    hold.discount_percent = ending.discount_percent or None
    hold.granted_model = (counted_model or NO_MODEL) if counted_model != (hold.model or "") else None
    hold.cached_tokens, hold.unconfirmed_usd = ending.cached_tokens or None, ending.unconfirmed_usd or None
    working.save_hold(hold)
    _count_usage(working, hold, spender, +1)

    more_usd = ending.usd - before_usd
    more_shared_usd = more_usd - ending.unconfirmed_usd + before_unconfirmed_usd
    moved = _move_counters(working, hold, spender, more_usd, more_shared_usd, -freed_usd)
    if more_usd > 0 or more_shared_usd > 0:
        thresholds.after_charge(working, budgets, moved)
    if more_usd < 0 or more_shared_usd < 0:
        thresholds.after_refund(moved)
    if more_usd:
        working.spent_by_quarter[int(hold.created_at.timestamp()) // QUARTER_S * QUARTER_S] += more_usd
    if run and feature:
        run.held_usd -= freed_usd
        run.spent_usd += more_usd
        run.tokens += hold.tokens - before_tokens
        if was_open:
            allowances.count_ending(hold)
            run.held_tokens -= hold.held_tokens
            run.active_at = working.now
        if actor is None:
            _feed_rate_rules(run, feature, hold, working.now)
        working.count_run(run)


def _recount(working: WorkingSet, hold: HoldState, spender: Spender, models: str) -> None:
    """Take the hold, as it stands, off the counters of any other model than these."""
    spent_usd, held_usd = hold.cost_usd or ZERO, hold.amount_usd if hold.state == "open" else ZERO
    shared_usd = spent_usd - (hold.unconfirmed_usd or ZERO)
    lowered = _move_counters(working, hold, spender, -spent_usd, -shared_usd, -held_usd)
    hold.granted_model = models
    _move_counters(working, hold, spender, spent_usd, shared_usd, held_usd)
    thresholds.after_refund(lowered)


def _load_counters(working: WorkingSet, hold: HoldState, spender: Spender) -> None:
    for per, subject in spender.subjects.items():
        counters.load_day(working, subject, hold.global_date if per == "all" else hold.date)


def _move_counters(
    working: WorkingSet, hold: HoldState, spender: Spender, spent_usd: Decimal, shared_usd: Decimal, held_usd: Decimal
) -> list[CounterState]:
    """Every counter that covers the hold, whichever budgets there now are. The installation's spend `shared_usd`."""
    own = Move(hold.date, hold.feature_id, hold.counted_model, spent_usd, held_usd, bool(hold.prepaid))
    shared = Move(hold.global_date, own.feature, own.model, shared_usd, held_usd)
    moved = []
    for per, subject in spender.subjects.items():
        moved += counters.move(working, subject, shared if per == "all" else own)
    return moved


def _count_usage(working: WorkingSet, hold: HoldState, spender: Spender, sign: int) -> None:
    if hold.state in UNCOUNTED or hold.cost_usd is None:
        return
    usd = hold.cost_usd * sign
    working.count_usage(
        UsageChange(
            payer=hold.tenant_id,
            user=spender.user or "",
            date=hold.date,
            global_date=hold.global_date,
            feature=hold.feature_id,
            model=hold.model or (f"tool:{hold.tool}" if hold.tool else ""),
            provider=hold.provider or "",
            plan=hold.plan or "",
            key_id=spender.key_id or 0,
            granted_model=hold.granted_model or "",
            calls=sign,
            input_tokens=sign * (hold.input_tokens or 0),
            output_tokens=sign * (hold.output_tokens or 0),
            cached_tokens=sign * (hold.cached_tokens or 0),
            spent_usd=usd,
            estimated_usd=usd if hold.estimated else ZERO,
            unconfirmed_usd=sign * (hold.unconfirmed_usd or ZERO),
        )
    )


def _feed_rate_rules(run: RunState, feature: Limits, hold: HoldState, now: datetime) -> None:
    """Feed the rate rules. Acting on them is the supervisor's job."""
    if run.state != "running" or hold.generation != run.generation or run.false_positive or not hold.paced_tokens:
        return
    call = (hold.created_at.timestamp(), now.timestamp(), hold.paced_tokens)
    streaks = {
        rule.key: token_rate.advance((run.streaks or {}).get(rule.key), rule, *call)
        for rule in limits.rate_rules(feature)
    }
    due = [streak.trips_at for streak in streaks.values() if streak.trips_at is not None]
    reported = run.observed in transitions.RATE_REASONS and not limits.enforces_rate(feature)
    to_review = due and not reported and limits.rate_applies(feature, run.spent_usd)
    run.streaks, run.trips_at = streaks or None, datetime.fromtimestamp(min(due), UTC) if to_review else None
