"""A run's changes of state, with what each leaves in its trace."""

from datetime import datetime
from typing import Any

from governance.ledger.engine.rows import Limits, RunState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.refusals import Refusal
from governance.ledger.runs import progress
from tenants.money import ZERO, plain

RATE_REASONS = ("token_rate", "slow_burn")
OWN_LIMITS = (
    *("run_budget", "call_budget", "step_cap", "token_cap", "deadline", "call_timeout"),
    *("repeated_tool_call", "no_progress"),
)
AGENT_IDLE_S = 600


def new_run(now: datetime, run_id: str, tenant: str, feature: str, **fields: Any) -> RunState:
    """Not yet saved: see `start`."""
    nothing_yet: dict[str, Any] = {"steps": 0, "tokens": 0, "held_tokens": 0, "spent_usd": ZERO, "held_usd": ZERO}
    times: dict[str, Any] = {"started_at": now, "claimed_at": now, "active_at": now}
    return RunState(run_id, tenant, feature, "running", generation=1, **nothing_yet, **times, **fields)


def start(working: WorkingSet, run: RunState) -> None:
    working.take([run])
    if run.user and (starts := working.starts.get(f"{run.tenant_id} {run.user}")):
        starts.times.append(working.now)
    working.save_run(run)


def stop(
    working: WorkingSet,
    run: RunState,
    limits: Limits,
    why: Refusal,
    refused_call: dict[str, Any] | None = None,
    **more: str,
) -> None:
    """Leaving the running state is what revokes the credential. `more` is for the trace alone."""
    run.state, run.stop_reason, run.stopped_at = "stopped", why.code, working.now
    run.stop, run.refused_call, run.trips_at = why.record(), refused_call, None
    working.save_run(run)
    record_stop(working, run, why, **more)
    if why.code in RATE_REASONS or (limits.on_limit == "ask" and why.code in OWN_LIMITS):
        numbers = {"reason": why.code, "detail": why.detail, "spent_usd": plain(run.spent_usd), "steps": run.steps}
        alert(working, run, "run_stopped", **numbers)


def record_stop(working: WorkingSet, run: RunState, why: Refusal, **more: Any) -> None:
    """In the run's trace, and in the history of stops."""
    working.event(run, "stop", why.record() | more)
    owners = {"run_id": run.id, "tenant_id": run.tenant_id, "feature_id": run.feature_id}
    working.append("add_stops", at=working.now, date=working.shared_today.date, reason=why.code, **owners)


def observe(working: WorkingSet, run: RunState, why: Refusal, *, early: bool = False) -> None:
    """Record a stop that a rule would have made. `early` is for a rate rule that is still learning."""
    run.observed_early = (early and not run.observed) or None
    if why.code in RATE_REASONS:
        run.observed = why.code
    else:
        run.observed, run.stalled = run.observed or why.code, True
    working.save_run(run)
    working.event(run, "would_stop", why.record() | ({"learning": True} if early else {}))


def claim(working: WorkingSet, run: RunState, claim_id: str, **data: Any) -> None:
    as_claimed(run, working.now).claim_id = claim_id
    working.save_run(run)
    working.event(run, "claim", {"generation": run.generation, **data})


def as_claimed(run: RunState, now: datetime) -> RunState:
    """Changes the run, and records nothing."""
    run.state, run.stop_reason = "running", None
    run.generation += 1
    run.claimed_at = run.active_at = now
    run.streaks = run.trips_at = None
    run.progress = run.progress and progress.afresh(run.progress)
    return run


def unclaim(working: WorkingSet, run: RunState) -> None:
    """Nobody received the claim's credential, so the run is there to be claimed again."""
    assert run.stop
    run.state, run.stop_reason = "resumable", run.stop["reason"]
    working.save_run(run)


def finish(working: WorkingSet, run: RunState, **data: Any) -> None:
    end(working, run, "finished")
    working.event(run, "finish", {"steps": run.steps, "tokens": run.tokens, "spent_usd": plain(run.spent_usd), **data})


def end(working: WorkingSet, run: RunState, state: str) -> None:
    run.state, run.ended_at, run.streaks, run.trips_at = state, working.now, None, None
    run.progress = None
    working.save_run(run)


def is_idle(working: WorkingSet, run: RunState) -> bool:
    """Whether an agent key's or a session's run is over. Nothing else tells us that its program has gone."""
    quiet_s = (working.now - run.active_at).total_seconds()
    return run.is_automatic and run.state == "running" and not run.held_tokens and quiet_s >= AGENT_IDLE_S


def alert(working: WorkingSet, run: RunState, kind: str, **data: Any) -> None:
    about = {"feature": run.feature_id, "user": run.user}
    working.alert(kind, about | data, tenant_id=run.tenant_id, run_id=run.id)
