"""An admin's word that a charge far over its hold is real: see `holds.overruns`."""

from governance.ledger.commands.settle import HoldCommand
from governance.ledger.engine.rows import HoldState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds import charges
from governance.ledger.holds.charges import Ending
from tenants.money import plain

REASON = "Confirmed, so it now counts against the installation's budgets too."


class Confirm(HoldCommand, kw_only=True):
    actor: str

    def apply(self, working: WorkingSet) -> HoldState:
        _, hold = self.reach(working, ("admin",))
        if hold.unconfirmed_usd and hold.cost_usd:
            before, after = {"unconfirmed_usd": plain(hold.unconfirmed_usd)}, {"unconfirmed_usd": None}
            same = Ending(hold.state, hold.cost_usd, bool(hold.estimated), hold.input_tokens, hold.output_tokens)
            same.reported, same.cached_tokens = not hold.unreported, hold.cached_tokens
            charges.end_hold(working, hold, same, REASON, self.actor)
            working.audit(self.actor, "charge.confirm", hold.id, tenant=hold.tenant_id, before=before, after=after)
        return hold
