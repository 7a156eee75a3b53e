"""An agent key opens its own runs, for a program that knows nothing of them."""

from governance.ledger import ids, refusals, rules
from governance.ledger.access.callers import Caller
from governance.ledger.budgets import thresholds
from governance.ledger.engine.rows import RunState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.models import DEFAULT_FEATURE
from governance.ledger.runs import transitions


def open_run(working: WorkingSet, caller: Caller) -> RunState | None:
    """The key's run, if it has one. A stopped one blocks the key until someone decides."""
    run = working.find(working.runs_by_agent_key, "runs_by_agent_key", caller.key_id)
    if run and run.state == "stopped":
        raise refusals.revoked(run)
    return None if run is None or run.ended_at else run


def running_run(working: WorkingSet, caller: Caller) -> RunState:
    """The run that the key's next call belongs to. A new one is saved by the caller, with `transitions.start`."""
    assert caller.tenant
    feature = caller.feature or DEFAULT_FEATURE
    working.want("tenants", caller.tenant)
    working.want("features", feature)
    run = open_run(working, caller)
    if run and transitions.is_idle(working, run):
        transitions.finish(working, run, idle=True)
        run = None
    if run and run.state == "running":
        return run
    tenant = working.tenant(caller.tenant)
    assert tenant
    if refusal := rules.refuse_start(working.engaged(tenant.slug, feature), working.budgets(tenant)):
        thresholds.after_refusal(working, tenant, refusal)
        raise refusal
    if run:
        transitions.claim(working, run, ids.new_id())
        return run
    key = {"agent_key_id": caller.key_id, "metadata": {"agent_key": caller.actor}}
    return transitions.new_run(working.now, ids.new_id(), tenant.slug, feature, **key)
