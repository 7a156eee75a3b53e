"""The supervisor's commands. Each checks again under the lock, so several supervisors may send the same one."""

from governance.ledger import refusals, rules
from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import Limits, RunState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds import billing, charges
from governance.ledger.runs import limits, transitions


class ReviewHold(Command[None], kw_only=True):
    """Stop the run of a call that has outlived its timeout, and charge a hold that has expired."""

    hold_id: str

    def prefetch(self, working: WorkingSet) -> None:
        working.want("holds", self.hold_id)
        working.want("spenders_of_holds", self.hold_id)
        working.want("tenants_of_holds", self.hold_id)

    def apply(self, working: WorkingSet) -> None:
        hold = working.hold(self.hold_id)
        if hold is None or hold.due_at is None or hold.due_at > working.now:
            return
        run = working.run(hold.run_id) if hold.run_id else None
        applying = limits.of_run(working.owners(run)[1], run) if run else None
        timed_out = hold.due_at < hold.expires_at  # A shorter `ttl_s` ends the hold, and not the run.
        if hold.expires_at <= working.now:
            charges.end_hold(
                working, hold, billing.for_amount(working, hold, "expired", hold.amount_usd, estimated=True), ""
            )
        else:
            hold.due_at = hold.expires_at
            working.save_hold(hold)
        if run and applying and timed_out and run.state == "running" and run.generation == hold.generation:
            waited_s = (working.now - hold.created_at).total_seconds()
            transitions.stop(working, run, applying, refusals.call_timeout(applying.call_timeout_s, waited_s))


class ReviewRun(Command[None], kw_only=True):
    """Stop a run that is past its deadline or too fast; finish an automatic run that has gone idle."""

    run_id: str

    def prefetch(self, working: WorkingSet) -> None:
        working.want_run(self.run_id)

    def apply(self, working: WorkingSet) -> None:
        run = working.run(self.run_id)
        if run is None or run.state != "running":
            return
        applying = limits.of_run(working.owners(run)[1], run)
        # An agent key's program may simply have gone, and a stop would block the key. Its next call meets the deadline.
        late = None if run.is_automatic else rules.past_deadline(run, applying, working.now)
        if transitions.is_idle(working, run):
            transitions.finish(working, run, idle=True)
        elif late:
            transitions.stop(working, run, applying, late)
        elif run.trips_at and run.trips_at <= working.now:
            _review_rate(working, run, applying)


def _review_rate(working: WorkingSet, run: RunState, applying: Limits) -> None:
    run.trips_at = None
    working.save_run(run)
    for rule in limits.rate_rules(applying) if limits.rate_applies(applying, run.spent_usd) else ():
        streak = (run.streaks or {}).get(rule.key)
        # The threshold may have been raised since the streak was counted.
        due = streak and streak.trips_at is not None and streak.trips_at <= working.now.timestamp() + 1e-3
        if streak and due and streak.tokens_per_s > rule.tokens_per_s:
            why = refusals.too_fast(rule, streak, limits.normal_rate(applying))
            if limits.enforces_rate(applying):
                transitions.stop(working, run, applying, why)
            elif run.observed not in transitions.RATE_REASONS:
                transitions.observe(working, run, why, early=limits.is_learning(applying))
            return
