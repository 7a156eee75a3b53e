"""Ending a hold: settle, release, correct."""

from decimal import Decimal

import msgspec

from governance.ledger import ids
from governance.ledger.access import callers
from governance.ledger.access.callers import Caller
from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import HoldState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds import billing, charges, overruns
from governance.ledger.holds.charges import Ending
from governance.ledger.runs import refusal_counts, tool_calls
from governance.ledger.runs.progress import Result
from governance.pricing.usage import Usage
from tenants.editing import check_text
from tenants.errors import Problem, invalid
from tenants.money import MAX_USD, ZERO, plain, rounded


class HoldCommand(Command[HoldState], kw_only=True):
    hold_id: str
    run_id: str | None = None  # The hold's run, where the caller knows it.

    def prefetch(self, working: WorkingSet) -> None:
        super().prefetch(working)
        working.want("holds", self.hold_id)
        if run_id := self.run_id or (self.bearer and self.bearer.run_id):
            working.want_run(run_id)
            working.want("spenders_of_runs", run_id)  # One statement then serves the batch's reserves too.
        else:
            working.want("spenders_of_holds", self.hold_id)
            working.want("tenants_of_holds", self.hold_id)

    def reach(self, working: WorkingSet, roles: tuple[str, ...] = callers.API_ROLES) -> tuple[Caller, HoldState]:
        """A revoked credential still reaches the holds that it made: the provider has already charged."""
        caller = callers.identify(working, self.bearer, roles)
        hold = working.hold(self.hold_id)
        if (
            hold is None
            or caller.tenant not in (None, hold.tenant_id)
            or (caller.run and (hold.run_id != caller.run.id or (hold.generation or 0) > caller.generation))
        ):
            raise Problem("not_found", f"There is no reservation {self.hold_id} that this credential can reach.")
        if hold.gateway and caller.role not in ("system", "admin"):
            raise Problem("forbidden", "The gateway made this hold, and ends it from the provider's reply.")
        return caller, hold


class Settle(HoldCommand, kw_only=True):
    """Charge `usd`, else `usage`, else the hold."""

    usd: Decimal | None = None
    usage: Usage | None = None
    estimated: bool = False  # The usage is a guess, or could not be read.
    omits_a_fee: bool = False  # The usage is the provider's, but a tool ran whose fee it does not show.
    model: str | None = None
    provider_chose: bool = False  # `model` is from the provider's own reply, and nothing in the request led to it.
    tier: str | None = None
    result: Result | None = None  # A tool's.
    asked: tool_calls.Asked = {}  # By a reply that only the provider keeps.
    failed: bool = False
    note: str | None = None

    def apply(self, working: WorkingSet) -> HoldState:
        caller, hold = self.reach(working)
        numbers = (plain(self.usd) if self.usd is not None else None, self.usage, self.estimated, self.model, self.tier)
        digest = ids.digest(msgspec.json.encode(numbers))
        if hold.settle_digest == digest:
            return hold
        if hold.settle_digest:
            raise Problem("conflict", f"Reservation {hold.id} was settled with other numbers. An admin can correct it.")
        ending, unpriced = self._ending(working, hold)
        run = working.run(hold.run_id) if hold.run_id else None
        if caller.role != "admin":
            ending.unconfirmed_usd = overruns.excess(working, hold, ending.usd)

        charges.end_hold(working, hold, ending, f"Settled after it had been {hold.state}.")
        if hold.unconfirmed_usd:
            overruns.alert(working, hold)
        hold.settle_digest, hold.failed, hold.note = digest, self.failed or None, self.note or hold.note
        if unpriced:
            refusal_counts.note_unpriced(working, unpriced, hold.tenant_id, hold.feature_id, refused=False)
        if run and run.generation == hold.generation and not run.ended_at:
            run.progress = tool_calls.after_call(run, hold, self.result, self.asked, working.now)
        return hold

    def _ending(self, working: WorkingSet, hold: HoldState) -> tuple[Ending, str | None]:
        """Also the model that the reply named, if it has no price."""
        if self.usd is None and self.usage is not None:
            reported = billing.Reported(
                self.usage, self.model, self.tier, self.estimated, self.omits_a_fee, self.provider_chose
            )
            return billing.for_usage(working, hold, reported)
        if self.usd is None and not (self.estimated or hold.tool):
            raise invalid({"usage": "Send the provider's usage object, or the cost as `usd`."})
        usd = hold.amount_usd if self.usd is None else self.usd
        ending = billing.for_amount(working, hold, "settled", usd, estimated=self.estimated)
        if self.usage:
            ending.input_tokens, ending.output_tokens = self.usage.input_tokens, self.usage.output_tokens
        return ending, None


class Release(HoldCommand, kw_only=True):
    note: str | None = None

    def apply(self, working: WorkingSet) -> HoldState:
        _, hold = self.reach(working)
        if hold.state == "settled":
            raise Problem("conflict", f"Reservation {hold.id} has been settled, so it cannot be released.")
        if hold.state != "released":
            charges.release(working, hold, self.note)
        return hold


class Correct(HoldCommand, kw_only=True):
    usd: Decimal
    reason: str
    actor: str
    was_usd: Decimal | None = None  # The charge that a form showed.

    def apply(self, working: WorkingSet) -> HoldState:
        _, hold = self.reach(working, ("admin",))
        check_text(reason=self.reason)
        if not self.reason.strip():
            raise invalid({"reason": "Say why the charge is being corrected."})
        if not (self.usd.is_finite() and 0 <= self.usd <= MAX_USD):
            raise invalid({"usd": f"Enter an amount from 0 to {MAX_USD}."})
        if hold.state == "open":
            raise Problem("conflict", f"Reservation {hold.id} is still open. Settle or release it instead.")
        if self.was_usd not in (None, hold.cost_usd):
            raise Problem("conflict", "This charge changed after you opened it. Review it, then correct it again.")
        usd = rounded(self.usd)
        before = {"cost_usd": plain(hold.cost_usd or ZERO), "estimated": bool(hold.estimated)}
        ending = Ending("settled", usd, False, hold.input_tokens, hold.output_tokens, reported=not hold.unreported)
        ending.cached_tokens = hold.cached_tokens
        if hold.state == "released":
            ending.model = billing.listed_name(working, hold)
        charges.end_hold(working, hold, ending, self.reason, self.actor)
        hold.settle_digest = hold.settle_digest or "corrected"  # No late settle undoes an admin's word.
        after = {"cost_usd": plain(usd), "estimated": False}
        working.audit(
            self.actor, "charge.correct", hold.id, self.reason, tenant=hold.tenant_id, before=before, after=after
        )
        return hold
