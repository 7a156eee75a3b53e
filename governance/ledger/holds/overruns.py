"""Charges that pass both their hold and their tenant's own limit.

A settle is taken on trust, so one tenant could otherwise use up the installation's budgets and stop all the others.
Such a charge counts in full for its run and its tenant. The installation's budgets count the excess once an admin has
confirmed it.
"""

from decimal import Decimal

from governance.ledger.budgets import counters, matching, spenders, thresholds
from governance.ledger.engine.budget_rows import Move
from governance.ledger.engine.rows import HoldState
from governance.ledger.engine.working_set import WorkingSet
from tenants.money import ZERO, plain


def excess(working: WorkingSet, hold: HoldState, cost_usd: Decimal) -> Decimal:
    """Of a charge that is about to be set. A hold that was released covers nothing: its money may be spent again."""
    charged_usd = hold.cost_usd or ZERO
    covered_usd = hold.amount_usd if hold.state == "open" else charged_usd
    if cost_usd <= covered_usd:
        return ZERO
    tenant, _ = working.owners(hold)
    spender = spenders.of_hold(working, tenant, hold, working.run(hold.run_id) if hold.run_id else None)
    counters.load_day(working, own := spender.subjects["tenant"], hold.date)
    standings = spender.standings(hold.feature_id, hold.counted_model)
    money = Move(hold.date, hold.feature_id, hold.counted_model, cost_usd, ZERO, bool(hold.prepaid))
    drawn_on = [counter for counter in own.counters if matching.covers(counter, money)]
    within_usd = cost_usd
    for standing in standings:
        counter, limit_usd = thresholds.judged(standing, drawn_on)
        if standing.enforces and counter and limit_usd is not None:
            within_usd = min(within_usd, limit_usd - counter.spent_usd + charged_usd)
    return cost_usd - max(covered_usd, within_usd)


def alert(working: WorkingSet, hold: HoldState) -> None:
    """Once a day for each tenant and power of ten, so that small ones neither flood nor hide a large one."""
    assert hold.cost_usd and hold.unconfirmed_usd
    amounts = {name: plain(getattr(hold, name)) for name in ("amount_usd", "cost_usd", "unconfirmed_usd")}
    once = f"unconfirmed {hold.tenant_id} {working.now.date()} {max(hold.unconfirmed_usd.adjusted(), -1)}"
    data = {"reservation": hold.id, "feature": hold.feature_id, **amounts}
    working.alert("unconfirmed_charge", data, tenant_id=hold.tenant_id, run_id=hold.run_id, once=once)
