"""What would this have stopped? Past runs, call by call, through the real rules under a proposed setting."""

import copy
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec import structs

from governance.ledger import refusals, rules
from governance.ledger.commands.reserve import TIMEOUT_GRACE_S
from governance.ledger.engine.rows import HoldState, Limits
from governance.ledger.features import set_limits
from governance.ledger.models import Feature, Run
from governance.ledger.refusals import Refusal
from governance.ledger.runs import limits, token_rate, transitions
from governance.supervisor import history, learning
from governance.supervisor.history import PastRun
from tenants.money import ZERO

MAX_RUNS = 500
Stop = tuple[datetime, Refusal]


class WouldStop(NamedTuple):
    run: Run
    reason: str
    detail: str
    step: int  # Steps taken by then.
    saved_usd: Decimal  # What the run went on to spend.


class Replay(NamedTuple):
    runs: int
    stopped: list[WouldStop]  # Newest first.


def replay(feature: Feature, proposed: Mapping[str, Any]) -> Replay:
    """Daily limits, switches and each run's own overrides are left out, and a downgrade counts as a stop."""
    trial = copy.copy(feature)
    set_limits(trial, proposed)
    newest = (feature.runs.filter(state=state).order_by("-id")[:MAX_RUNS] for state in Run.State.values)
    runs = sorted((run for some in newest for run in some), key=lambda run: run.id, reverse=True)[:MAX_RUNS]
    sample = history.with_holds(runs)
    applying = limits.of_feature(trial)
    relearn = any(getattr(trial, name) != getattr(feature, name) for name in learning.DEPENDS_ON)
    if relearn and (learned := learning.from_history(trial)[1]):
        applying = structs.replace(applying, **learned._asdict())
    return Replay(len(sample), [found for past in sample if (found := _would_stop(past, applying))])


def _would_stop(past: PastRun, applying: Limits) -> WouldStop | None:
    stops = [*_refused(past, applying), *_timed_out(past, applying), *_too_fast(past, applying)]
    if not stops:
        return None
    at, why = min(stops, key=lambda stop: stop[0])
    later = [hold for hold in past.holds if hold.created_at >= at]
    steps = sum(hold.is_step for hold in past.holds if hold.created_at < at)
    return WouldStop(past.run, why.code, why.detail, steps, sum((hold.cost_usd or ZERO for hold in later), ZERO))


def _refused(past: PastRun, applying: Limits) -> list[Stop]:
    run = transitions.new_run(past.run.started_at, str(past.run.id), past.run.tenant_id, past.run.feature_id)
    in_flight: list[HoldState] = []
    for hold in past.holds:
        for ended in [each for each in in_flight if each.ended_at and each.ended_at <= hold.created_at]:
            in_flight.remove(ended)
            run.spent_usd += ended.cost_usd or ZERO
            run.tokens += ended.tokens
        if hold.generation and hold.generation != run.generation:
            run.generation, run.claimed_at = hold.generation, hold.created_at
        call = rules.Call.of(hold)
        if refusal := rules.verdict(rules.every_refusal(call, (), run, applying, (), hold.created_at)):
            return [(hold.created_at, refusal)]
        run.steps += hold.is_step
        in_flight.append(hold)
    late = rules.past_deadline(run, applying, past.run.active_at)
    return [(past.run.active_at, late)] if late else []


def _timed_out(past: PastRun, applying: Limits) -> list[Stop]:
    return [
        (hold.ended_at, refusals.call_timeout(applying.call_timeout_s, taken_s))
        for hold in past.holds
        if hold.ended_at
        and (taken_s := (hold.ended_at - hold.created_at).total_seconds()) > applying.call_timeout_s + TIMEOUT_GRACE_S
    ]


def _too_fast(past: PastRun, applying: Limits) -> list[Stop]:
    ended = (past.run.ended_at or past.run.stopped_at or past.run.active_at).timestamp()
    return [
        (datetime.fromtimestamp(streak.trips_at, UTC), refusals.too_fast(rule, streak, limits.normal_rate(applying)))
        for rule in limits.rate_rules(applying)
        for calls in past.stretches()
        if (streak := token_rate.first_trip(calls, rule, ended)) and streak.trips_at
    ]
