"""Decisions on stopped runs: resume or discard."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple, NoReturn

from django.db.models import OuterRef, QuerySet, Subquery
from msgspec import structs

from governance.ledger.access.callers import Caller
from governance.ledger.budgets import spenders
from governance.ledger.commands.runs import RunCommand, RunView, wrong_state
from governance.ledger.engine.batch import execute_all
from governance.ledger.engine.rows import Limits, Overrides, PayerState, RunState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds.obstacles import LastCall, every_obstacle
from governance.ledger.holds.offers import Situation
from governance.ledger.holds.quotes import Unpriced
from governance.ledger.models import Hold, Run
from governance.ledger.refusals import Refusal
from governance.ledger.runs import limits, transitions
from tenants.editing import check_text
from tenants.errors import Problem, invalid
from tenants.slugs import archived_slugs

ACTIONS = ("resume", "discard")
MOST_NAMED = 5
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
    last_call: LastCall | None

    def apply(self, working: WorkingSet) -> RunView:
        caller, run, tenant, feature = self.reach(working)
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
            resumed = structs.replace(run, decided=decided, model=model)
            if obstacles := self._obstacles(working, caller, resumed, tenant, feature):
                _reject(working, run, obstacles)
            run.state, run.decided, run.model = "resumable", decided, model
            run.false_positive = run.false_positive or self.false_positive or None
            working.save_run(run)
            transitions.alert(working, run, "run_resumable")
        working.event(run, "decision", {"action": self.action, "actor": self.actor, "note": self.note, **after})
        sides = {"before": before, "after": {"state": run.state, **after}}
        working.audit(self.actor, f"run.{self.action}", run.id, self.note, tenant=run.tenant_id, **sides)
        return RunView(structs.replace(run), limits.of_run(feature, run))

    def _obstacles(
        self, working: WorkingSet, caller: Caller, resumed: RunState, tenant: PayerState, feature: Limits
    ) -> list[Problem]:
        if self.model and working.rates(self.model, None, working.now) is None:
            raise Unpriced(self.model)
        applying, spender = limits.of_run(feature, resumed), spenders.of_run(working, tenant, resumed)
        claimed = transitions.as_claimed(resumed, working.now)
        return every_obstacle(Situation(working, caller, tenant, claimed, applying, spender, None), self.last_call)


def _reject(working: WorkingSet, run: RunState, obstacles: list[Problem]) -> NoReturn:
    first = obstacles[0]
    if isinstance(first, Refusal) and first.code == run.stop_reason == "kill_switch":
        # It may be another switch than the one that stopped the run. Lifting that one must offer to resume it.
        run.stop = first.record()
        working.save_run(run)
    detail = f"The run would stop again at once. {' '.join(each.detail for each in obstacles)}"
    named = [{"code": each.code, "detail": each.detail} for each in obstacles]
    raise Problem("conflict", detail, stop_reason=first.code, obstacles=named)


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
    choices: dict[str, Any] = {"actor": actor, "action": action, "note": note, "false_positive": false_positive}
    choices |= {"decided": limits.overrides(new_limits or {}), "model": model or None}
    outcome, remaining = Outcome([], {}), iter(dict.fromkeys(map(str, run_ids)))
    while chunk := list(islice(remaining, RUNS_PER_TRANSACTION)):
        last_calls = _last_calls(chunk) if action == "resume" else {}
        commands = [Decide(run_id=run_id, last_call=last_calls.get(run_id), **choices) for run_id in chunk]
        for run_id, result in zip(chunk, execute_all(commands), strict=True):
            if isinstance(result, Problem):
                outcome.rejected[run_id] = result
            else:
                outcome.decided.append(run_id)
    return outcome


def _last_calls(run_ids: list[str]) -> dict[str, LastCall]:
    steps = Hold.objects.filter(run=OuterRef("id"), model__isnull=False, embedding__isnull=True).order_by("-id")
    latest = Run.objects.filter(id__in=run_ids).values(hold=Subquery(steps.values("id")[:1]))
    found = Hold.objects.filter(id__in=latest).values_list("run_id", *LastCall._fields)
    return {str(run_id): LastCall(*call) for run_id, *call in found}


def explain(rejected: Mapping[str, Problem]) -> list[str]:
    """Sentences that say which runs were not resumed, and why: one for each set of obstacles."""
    alike: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for run_id, why in rejected.items():
        obstacles = why.extra.get("obstacles", [{"code": why.code}])
        alike[tuple(each["detail" if each["code"] == "kill_switch" else "code"] for each in obstacles)].append(run_id)
    sentences = []
    for run_ids in list(alike.values())[:MOST_NAMED]:
        why, more = rejected[run_ids[0]], len(run_ids) - MOST_NAMED
        names = ", ".join(run_id[-8:] for run_id in run_ids[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        details = " ".join(each["detail"] for each in why.extra.get("obstacles", [])) or why.detail
        sentences.append(f"Run {names}: {details}" if len(run_ids) == 1 else f"Runs {names}. For the first: {details}")
    return sentences


def stopped_runs() -> QuerySet[Run]:
    """Those that wait for a decision. An archived tenant's wait until it is brought back."""
    return Run.objects.filter(state=Run.State.STOPPED).exclude(tenant_id__in=archived_slugs())


def stopped_by_switch(key: str) -> QuerySet[Run]:
    return stopped_runs().filter(stop_reason="kill_switch", stop__switch=key)
