"""What would this have stopped? Past runs, call by call, through the real rules under a proposed setting."""

import copy
import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec import structs

from governance.ledger import refusals
from governance.ledger.commands.reserve import TIMEOUT_GRACE_S
from governance.ledger.engine.rows import Limits
from governance.ledger.features import set_limits
from governance.ledger.models import Feature, Run, RunEvent
from governance.ledger.runs import limits, token_rate
from governance.supervisor import history, learning
from governance.supervisor.history import PastRun
from governance.supervisor.rerun import Prices, Rerun, Stopped
from tenants.money import ZERO

MAX_RUNS = 500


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
    """Budgets, switches and each run's own overrides are left out."""
    trial = copy.copy(feature)
    set_limits(trial, proposed)
    newest = (feature.runs.filter(state=state).order_by("-id")[:MAX_RUNS] for state in Run.State.values)
    runs = sorted((run for some in newest for run in some), key=lambda run: run.id, reverse=True)[:MAX_RUNS]
    sample = history.with_holds(runs)
    applying = limits.of_feature(trial)
    relearn = any(getattr(trial, name) != getattr(feature, name) for name in learning.DEPENDS_ON)
    if relearn and (learned := learning.from_history(trial)[1]):
        applying = structs.replace(applying, **learned._asdict())
    events, prices = history.stops_and_claims(runs), Prices()
    found = (_would_stop(past, events[past.run.id], applying, prices) for past in sample)
    return Replay(len(sample), [each for each in found if each])


def _would_stop(past: PastRun, events: list[RunEvent], applying: Limits, prices: Prices) -> WouldStop | None:
    refused = Rerun(past, applying, prices).first_stop(events)
    stops = [*([refused] if refused else []), *_timed_out(past, applying), *_too_fast(past, applying)]
    if not stops:
        return None
    at, why = min(stops, key=lambda stop: stop.at)
    later = [hold for hold in past.holds if hold.created_at >= at]
    steps = sum(hold.is_step for hold in past.holds if hold.created_at < at)
    return WouldStop(past.run, why.code, why.detail, steps, sum((hold.cost_usd or ZERO for hold in later), ZERO))


def _timed_out(past: PastRun, applying: Limits) -> Iterator[Stopped]:
    for hold in past.holds:
        taken_s = ((hold.ended_at or hold.created_at) - hold.created_at).total_seconds()
        if hold.ended_at and taken_s > applying.call_timeout_s + TIMEOUT_GRACE_S:
            yield Stopped(hold.ended_at, refusals.call_timeout(applying.call_timeout_s, taken_s))


def _too_fast(past: PastRun, applying: Limits) -> Iterator[Stopped]:
    ended = (past.run.ended_at or past.run.stopped_at or past.run.active_at).timestamp()
    rules = limits.rate_rules(applying) if limits.enforces_rate(applying) else []
    since = _rate_applies_from(past, applying) if rules else math.inf
    for rule in rules:
        for calls in past.stretches():
            if (streak := token_rate.first_trip(calls, rule, ended, since)) and streak.trips_at:
                why = refusals.too_fast(rule, streak, limits.normal_rate(applying))
                yield Stopped(datetime.fromtimestamp(max(streak.trips_at, since), UTC), why)


def _rate_applies_from(past: PastRun, applying: Limits) -> float:
    charges = sorted((hold.ended_at.timestamp(), hold.cost_usd or ZERO) for hold in past.holds if hold.ended_at)
    totals = zip(charges, accumulate(usd for _, usd in charges), strict=True)
    return next((at for (at, _), spent_usd in totals if limits.rate_applies(applying, spent_usd)), math.inf)
