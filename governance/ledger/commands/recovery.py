"""Decisions on stopped runs: resume or discard."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple, NoReturn

import msgspec
from django.db.models import QuerySet
from msgspec import structs

from governance.ledger import rules
from governance.ledger.budgets import spenders
from governance.ledger.commands.runs import RunCommand, RunView, wrong_state
from governance.ledger.engine.batch import execute_all
from governance.ledger.engine.rows import Limits, Overrides, RunState, ScopeState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds.offers import counted_model
from governance.ledger.holds.quotes import Order, Unpriced, quote, switch_names
from governance.ledger.models import Run
from governance.ledger.refusals import Refusal
from governance.ledger.runs import limits, transitions
from tenants.editing import check_text
from tenants.errors import Problem, invalid
from tenants.money import ZERO

ACTIONS = ("resume", "discard")
RUNS_PER_TRANSACTION = 250  # Agents wait while the lock is held.


class Outcome(NamedTuple):
    decided: list[str]
    rejected: dict[str, Problem]


class Decide(RunCommand, kw_only=True):
    actor: str
    action: str
    note: str
    decided: Overrides
    model: str | None
    false_positive: bool

    def apply(self, working: WorkingSet) -> RunView:
        _, run, tenant, feature = self.reach(working)
        if run.state != "stopped":
            raise wrong_state(run, "stopped")
        before = {"state": run.state, "stop_reason": run.stop_reason}
        changes = {"limits": self.decided, "model": self.model, "false_positive": self.false_positive}
        after = {name: value for name, value in changes.items() if value}
        if self.action == "discard":
            transitions.end(working, run, "discarded")
        else:
            decided = {**(run.decided or {}), **self.decided} or None
            model = self.model or run.model
            if again := self._would_trip(working, structs.replace(run, decided=decided, model=model), tenant, feature):
                _reject(working, run, again)
            run.state, run.decided, run.model = "resumable", decided, model
            run.false_positive = run.false_positive or self.false_positive or None
            working.save_run(run)
            transitions.alert(working, run, "run_resumable")
        working.event(run, "decision", {"action": self.action, "actor": self.actor, "note": self.note, **after})
        sides = {"before": before, "after": {"state": run.state, **after}}
        working.audit(self.actor, f"run.{self.action}", run.id, self.note, tenant=run.tenant_id, **sides)
        return RunView(structs.replace(run), limits.of_run(feature, run))

    def _would_trip(
        self, working: WorkingSet, resumed: RunState, tenant: ScopeState, feature: Limits
    ) -> Refusal | None:
        """Try the refused call against the real rules, as the run would be after its claim."""
        if self.model and working.rates(self.model, None, working.now) is None:
            raise Unpriced(self.model)
        applying, resumed.claimed_at = limits.of_run(feature, resumed), working.now
        order = msgspec.convert(resumed.refused_call["order"], Order) if resumed.refused_call else Order(usd=ZERO)
        models = [resumed.model]
        if applying.on_limit == "downgrade" and resumed.stop_reason in ("run_budget", "call_budget"):
            models.append(applying.fallback_model)
        trips = []
        for model in models:
            try:
                offer = quote(working, order, applying, model)
            except Unpriced:
                offer = quote(working, Order(usd=ZERO), applying)
            switches = working.engaged(tenant.slug, feature.slug, switch_names(offer.model, offer.rates))
            budgets = spenders.of_run(working, tenant, resumed).standings(feature.slug, counted_model(offer))
            found = rules.every_refusal(offer.call, switches, resumed, applying, budgets, working.now)
            trips.append(next((refusal for refusal in found if refusal.code == resumed.stop_reason), None))
        return trips[0] if all(trips) else None


def _reject(working: WorkingSet, run: RunState, again: Refusal) -> NoReturn:
    remedy = "Raise that limit"
    if again.code == "kill_switch":
        # It may be another switch than the one that stopped the run. Lifting that one must offer to resume it.
        remedy, run.stop = "Lift the switch", again.record()
        working.save_run(run)
    detail = f"The run would stop again at once. {again.detail} {remedy} to resume it."
    raise Problem("conflict", detail, stop_reason=again.code)


def decide(
    *,
    actor: str,
    run_ids: Iterable[object],
    action: str,
    note: str = "",
    new_limits: Mapping[str, Any] | None = None,
    model: str | None = None,
    false_positive: bool = False,
) -> Outcome:
    """Each run is decided on its own: one that cannot be does not hold back the others."""
    if action not in ACTIONS:
        raise invalid({"action": "Choose resume or discard."})
    if action == "discard" and (new_limits or model or false_positive):
        raise invalid({"action": "Limits, a model and a false positive go with resume, not discard."})
    check_text(note=note, model=model)
    choices = {"decided": limits.overrides(new_limits or {}), "model": model or None, "false_positive": false_positive}
    outcome, remaining = Outcome([], {}), iter(dict.fromkeys(map(str, run_ids)))
    while chunk := list(islice(remaining, RUNS_PER_TRANSACTION)):
        commands = [Decide(run_id=run_id, actor=actor, action=action, note=note, **choices) for run_id in chunk]  # type: ignore[arg-type]
        for run_id, result in zip(chunk, execute_all(commands), strict=True):
            if isinstance(result, Problem):
                outcome.rejected[run_id] = result
            else:
                outcome.decided.append(run_id)
    return outcome


def stopped_runs() -> QuerySet[Run]:
    return Run.objects.filter(state=Run.State.STOPPED)


def stopped_by_switch(key: str) -> QuerySet[Run]:
    return stopped_runs().filter(stop_reason="kill_switch", stop__switch=key)
