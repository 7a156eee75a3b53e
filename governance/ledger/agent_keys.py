"""An agent key opens its own runs, for a program that knows nothing of them."""

from governance.ledger import ids, refusals, rules, thresholds, transitions
from governance.ledger.access import Caller
from governance.ledger.books import Books
from governance.ledger.models import DEFAULT_FEATURE
from governance.ledger.state import RunState


def open_run(books: Books, caller: Caller) -> RunState | None:
    """The key's run, if it has one. A stopped one blocks the key until someone decides."""
    run = books.find(books.runs_by_agent_key, "runs_by_agent_key", caller.key_id)
    if run and run.state == "stopped":
        raise refusals.revoked(run)
    return None if run is None or run.ended_at else run


def running_run(books: Books, caller: Caller) -> RunState:
    """The run that the key's next call belongs to. A new one is saved by the caller, with `transitions.start`."""
    assert caller.tenant
    feature = caller.feature or DEFAULT_FEATURE
    books.want("tenants", caller.tenant)
    books.want("features", feature)
    run = open_run(books, caller)
    if run and transitions.is_idle(books, run):
        transitions.finish(books, run, idle=True)
        run = None
    if run and run.state == "running":
        return run
    tenant = books.tenant(caller.tenant)
    assert tenant
    if refusal := rules.refuse_start(books.engaged(tenant.slug, feature), books.budgets(tenant)):
        thresholds.after_refusal(books, tenant, refusal)
        raise refusal
    if run:
        transitions.claim(books, run, ids.new_id())
        return run
    key = {"agent_key_id": caller.key_id, "metadata": {"agent_key": caller.actor}}
    return transitions.new_run(books.now, ids.new_id(), tenant.slug, feature, **key)
