"""What agents and their backends do with runs: start, read, finish, stop, claim."""

from typing import Any, ClassVar

from msgspec import Struct, field, structs

from governance.ledger import ids, refusals, rules
from governance.ledger.access import callers
from governance.ledger.access.callers import Caller
from governance.ledger.access.credentials import run_credential
from governance.ledger.budgets import spenders, thresholds
from governance.ledger.budgets.spenders import Spender
from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import Limits, Overrides, PayerState, RunState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.models import DEFAULT_FEATURE
from governance.ledger.runs import limits, transitions
from tenants.editing import check_text
from tenants.errors import Problem, unavailable

CLOCK_SLACK_S = 5  # An agent that reports its own deadline goes by its own clock.


class RunView(Struct):
    run: RunState
    limits: Limits
    credential: str | None = None
    fresh: bool = False  # Just started: it has its metadata with it, and no checkpoint.


def _view(run: RunState, feature: Limits, *, with_credential: bool = False, fresh: bool = False) -> RunView:
    credential = run_credential(run.id, run.generation) if with_credential and run.state == "running" else None
    # A copy, since later commands of the batch may change the run.
    return RunView(structs.replace(run), limits.of_run(feature, run), credential, fresh)


class StartRun(Command[RunView], kw_only=True):
    expendable: ClassVar[bool] = True

    id: str = field(default_factory=ids.new_id)
    tenant: str | None = None
    feature: str = DEFAULT_FEATURE
    user: str | None = None
    tightened: Overrides | None = None
    metadata: dict[str, Any] | None = None
    idempotency_key: str | None = None
    request_digest: str | None = None

    def prefetch(self, working: WorkingSet) -> None:
        super().prefetch(working)
        working.want("tenants", self.tenant)
        working.want("features", self.feature)
        spenders.prefetch(working, self.bearer, self.tenant, self.user or None)
        if self.tenant and self.user:
            working.want("starts", f"{self.tenant} {self.user}")
        if self.tenant and self.idempotency_key:
            working.want("runs_by_idempotency", ids.digest_id(self.tenant, self.idempotency_key))

    def needs_undoing(self) -> bool:
        return not self.idempotency_key

    def apply(self, working: WorkingSet) -> RunView:
        if self.abandoned:
            if self.needs_undoing() and (unheard := working.run(self.id)) and unheard.state == "running":
                transitions.finish(working, unheard, note="The start never reached its caller.")
            raise unavailable()
        caller = callers.identify(working, self.bearer, callers.KEY_ROLES)
        tenant = callers.reach_tenant(working, caller, self.tenant)
        feature = callers.reach_feature(working, self.feature)
        key = ids.digest_id(tenant.slug, self.idempotency_key) if self.idempotency_key else None
        earlier = working.find(working.runs_by_idempotency, "runs_by_idempotency", key) if key else None
        if earlier and earlier.request_digest != self.request_digest:
            raise Problem("idempotency_mismatch", "This Idempotency-Key was used for a different run.")
        if earlier := earlier or (working.run(self.id) if self.in_doubt else None):
            return _view(earlier, feature, with_credential=True)

        limits.check_tighter(self.tightened or {}, feature)
        starts = working.find(working.starts, "starts", f"{tenant.slug} {self.user}") if self.user else None
        spender = Spender(working, tenant, self.user or None, caller.key_id or None)
        refusal = rules.refuse_start(working.engaged(tenant.slug, feature.slug), spender.standings(feature.slug))
        if starts and not refusal:
            refusal = rules.refuse_user(starts.times, tenant.runs_per_user_per_minute, working.now)
        callers.keep_tenant(working, caller, tenant)
        if refusal:
            thresholds.after_refusal(working, tenant, refusal)
            raise refusal
        run = transitions.new_run(working.now, self.id, tenant.slug, feature.slug, key_id=spender.key_id)
        run.user, run.tightened, run.metadata = self.user or None, self.tightened or None, self.metadata
        run.idempotency_id, run.request_digest = key, self.request_digest if key else None
        transitions.start(working, run)
        return _view(run, feature, with_credential=True, fresh=True)


class RunCommand(Command[RunView], kw_only=True):
    run_id: str

    def prefetch(self, working: WorkingSet) -> None:
        super().prefetch(working)
        working.want_run(self.run_id)

    def reach(
        self, working: WorkingSet, roles: tuple[str, ...] = callers.API_ROLES
    ) -> tuple[Caller, RunState, PayerState, Limits]:
        caller = callers.identify(working, self.bearer, roles)
        run = callers.reach_run(working, caller, self.run_id)
        return caller, run, *working.owners(run)


def wrong_state(run: RunState, wanted: str) -> Problem:
    return Problem("conflict", f"Run {run.id} is {run.state}, and this needs a {wanted} run.", state=run.state)


class ReadRun(RunCommand, kw_only=True):
    writes: ClassVar[bool] = False
    expendable: ClassVar[bool] = True

    def apply(self, working: WorkingSet) -> RunView:
        _, run, _, feature = self.reach(working)
        return _view(run, feature)


class FinishRun(RunCommand, kw_only=True):
    def apply(self, working: WorkingSet) -> RunView:
        caller, run, _, feature = self.reach(working)
        if run.state != "finished":
            caller.require_live()
            if run.state != "running":
                raise wrong_state(run, "running")
            transitions.finish(working, run)
        return _view(run, feature)


class StopRun(RunCommand, kw_only=True):
    """`reason` is call_timeout, deadline, agent or operator. Without one, it follows from who asks."""

    reason: str | None = None
    note: str = ""
    actor: str | None = None  # A person in the console.
    generation: int | None = None  # The gateway stops only the run that its call belonged to.

    def apply(self, working: WorkingSet) -> RunView:
        caller, run, _, feature = self.reach(working)
        check_text(note=self.note)
        its_call_is_over = self.generation is not None and (self.generation, "running") != (run.generation, run.state)
        if run.state == "stopped" or its_call_is_over:
            return _view(run, feature)
        if run.ended_at:
            raise wrong_state(run, "running")
        caller.require_live()
        applying, before = limits.of_run(feature, run), run.state
        by = {"actor": self.actor or caller.actor} if self.actor or caller.key_id else {}
        if run.state == "resumable":
            run.stop = {**(run.stop or {}), "note": self.note} if self.note else run.stop
            run.state = "stopped"  # For its first reason still, which the next decision is checked against.
            working.save_run(run)
            transitions.record_stop(working, run, refusals.asked_to_stop("operator"), note=self.note, **by)
        else:
            transitions.stop(working, run, applying, self._why(working, caller, run, applying), None, **by)
        if by:
            sides: dict[str, Any] = {
                "before": {"state": before},
                "after": {"state": "stopped", "stop_reason": run.stop_reason},
            }
            working.audit(by["actor"], "run.stop", run.id, self.note, tenant=run.tenant_id, **sides)
        return _view(run, feature)

    def _why(self, working: WorkingSet, caller: Caller, run: RunState, applying: Limits) -> refusals.Refusal:
        elapsed_s = (working.now - run.claimed_at).total_seconds()
        if self.reason == "call_timeout":
            why = refusals.call_timeout(applying.call_timeout_s)
        elif self.reason == "deadline" and applying.deadline_s and elapsed_s > applying.deadline_s - CLOCK_SLACK_S:
            why = refusals.deadline(applying.deadline_s, elapsed_s)
        else:
            why = refusals.asked_to_stop("agent" if caller.run or self.reason in ("agent", "deadline") else "operator")
        if self.note:
            why.extra["note"] = self.note
        return why


class ClaimRun(RunCommand, kw_only=True):
    expendable: ClassVar[bool] = True

    id: str = field(default_factory=ids.new_id)
    idempotency_key: str | None = None

    def needs_undoing(self) -> bool:
        return not self.idempotency_key

    def apply(self, working: WorkingSet) -> RunView:
        _, run, tenant, feature = self.reach(working, callers.KEY_ROLES)
        claim_id = ids.digest_id(run.id, self.idempotency_key or self.id)
        if self.abandoned:
            if self.needs_undoing() and (run.claim_id, run.state) == (claim_id, "running"):
                transitions.unclaim(working, run)
            raise unavailable()
        if run.state == "resumable":
            budgets = spenders.of_run(working, tenant, run).standings(feature.slug)
            if refusal := rules.refuse_start(working.engaged(tenant.slug, feature.slug), budgets):
                thresholds.after_refusal(working, tenant, refusal)
                raise refusal
            transitions.claim(working, run, claim_id)
        elif run.claim_id != claim_id:
            raise wrong_state(run, "resumable")
        return _view(run, feature, with_credential=True)
