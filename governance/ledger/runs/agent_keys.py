"""An agent key or a session opens its own runs, for a program that knows nothing of them."""

from governance.ledger import ids, refusals, rules
from governance.ledger.access import callers
from governance.ledger.access.callers import Caller
from governance.ledger.budgets import thresholds
from governance.ledger.budgets.spenders import Spender
from governance.ledger.engine.rows import RunState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.models import DEFAULT_FEATURE
from governance.ledger.runs import budget_stops, transitions


def open_run(working: WorkingSet, caller: Caller) -> RunState | None:
    """The caller's run, if it has one. Any stop but a budget's blocks the caller until someone decides."""
    if caller.session_id:
        run = working.find(working.runs_by_session, "runs_by_session", caller.session_id)
    else:
        run = working.find(working.runs_by_agent_key, "runs_by_agent_key", caller.key_id)
    if run and run.state == "stopped" and not budget_stops.waits_for_room(run):
        raise refusals.revoked(run)
    return None if run is None or run.ended_at else run


def running_run(working: WorkingSet, caller: Caller) -> tuple[RunState, RunState | None]:
    """The run that the caller's next call belongs to, and the stopped run that it stands in for, if there is one.

    A new run is saved later, with `transitions.start`.
    """
    assert caller.tenant
    feature = caller.feature or DEFAULT_FEATURE
    working.want("tenants", caller.tenant)
    working.want("features", feature)
    run = open_run(working, caller)
    if run and transitions.is_idle(working, run):
        transitions.finish(working, run, idle=True)
        run = None
    if run and run.state == "running":
        return run, None
    fresh = _new_run(working, caller, caller.tenant, feature)
    if run and run.state == "stopped":
        return budget_stops.stand_in(working, run, fresh), run
    tenant = callers.reach_tenant(working, caller, None)
    callers.reach_feature(working, feature)
    budgets = Spender(working, tenant, caller.user, caller.key_id).standings(feature)
    refusal = rules.refuse_start(working.engaged(tenant.slug, feature), budgets)
    if caller.session_id and caller.user and not (run or refusal):
        starts = working.find(working.starts, "starts", f"{tenant.slug} {caller.user}")
        refusal = rules.refuse_user(starts.times if starts else [], tenant.runs_per_user_per_minute, working.now)
    if refusal:
        callers.keep_tenant(working, caller, tenant)
        thresholds.after_refusal(working, tenant, refusal)
        raise refusal
    if run:
        transitions.claim(working, run, ids.new_id())
    return run or fresh, None


def _new_run(working: WorkingSet, caller: Caller, tenant: str, feature: str) -> RunState:
    run = transitions.new_run(working.now, ids.new_id(), tenant, feature, user=caller.user, key_id=caller.key_id)
    if caller.session_id:
        run.session_id, run.metadata = caller.session_id, {"session": caller.session}
    else:
        run.agent_key_id, run.metadata = caller.key_id, {"agent_key": caller.actor}
    return run
