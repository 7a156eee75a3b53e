"""A run that nobody can claim, such as an agent key's, goes on by itself once the budget that stopped it has room.

So it does once its tenant is no longer archived.
Its next call is tried on a stand-in, which is saved only if no budget refuses that call.
"""

from copy import copy

from governance.ledger import ids, refusals
from governance.ledger.budgets.standing import CODES
from governance.ledger.engine.rows import RunState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.refusals import Refusal
from governance.ledger.runs import transitions
from tenants.errors import Problem

ROOM_AGAIN = "The budget that stopped the run has room again."


def waits_for_room(run: RunState) -> bool:
    return run.state == "stopped" and run.stop_reason in (*CODES, "tenant_archived")


def stand_in(working: WorkingSet, stopped: RunState, fresh: RunState) -> RunState:
    """The run as if it had been claimed; or `fresh`, if by now it would have ended for being idle."""
    if working.owners(stopped)[0].archived:
        raise refusals.tenant_archived(stopped.tenant_id)
    idle_s = (working.now - (stopped.stopped_at or stopped.active_at)).total_seconds()
    return fresh if idle_s >= transitions.AGENT_IDLE_S else transitions.as_claimed(copy(stopped), working.now)


def go_on(working: WorkingSet, stopped: RunState, tried: RunState) -> RunState:
    """Returns the run that the call belongs to. A new one is still to be started."""
    note = ROOM_AGAIN if stopped.stop_reason in CODES else "Its tenant is no longer archived."
    if tried.id != stopped.id:
        stopped.stop_reason = None
        transitions.finish(working, stopped, idle=True, note=note)
        return tried
    transitions.claim(working, stopped, ids.new_id(), note=note)
    return stopped


def still_stopped(working: WorkingSet, stopped: RunState, refusal: Refusal) -> Problem:
    """The run now waits for this refusal's budget, which need not be the one that stopped it."""
    if not refusal.final:
        return refusal
    stop = refusal.record()
    if any((stopped.stop or {}).get(name) != stop.get(name) for name in ("budget", "limit", "resets_at")):
        stopped.stop, stopped.stop_reason = stop, refusal.code
        working.save_run(stopped)
    return refusals.revoked(stopped)
