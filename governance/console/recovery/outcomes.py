"""Carrying out a decision, and saying what came of it."""

from collections import defaultdict
from uuid import UUID

from django.contrib import messages
from django.db.models import QuerySet

from governance.console.access import Request
from governance.console.recovery.forms import DecisionForm
from governance.console.templatetags.console import counted
from governance.ledger.commands import recovery
from governance.ledger.models import Run, RunEvent

DONE = {"resume": "resumed", "discard": "discarded"}


def carry_out(request: Request, form: DecisionForm, runs: QuerySet[Run], named: list[UUID]) -> None:
    """Raises the first obstacle if nothing at all could be decided, so that the form can be put right."""
    alike = defaultdict(list)
    seen = runs.filter(state=Run.State.STOPPED, stopped_at__lte=form.cleaned_data["seen_until"])
    for run_id, feature, reason in seen.values_list("id", "feature_id", "stop_reason"):
        alike[feature, reason or ""].append(run_id)
    decided, obstacles = 0, []
    for kind, run_ids in alike.items():
        outcome = recovery.decide(actor=request.user.email, run_ids=run_ids, **form.choices_for(*kind))
        decided += len(outcome.decided)
        obstacles += [problem for problem in outcome.rejected.values() if "state" not in problem.extra]
    if obstacles and not decided:
        raise obstacles[0]

    action, forestalled = form.cleaned_data["action"], form.cleaned_data["seen_runs"] - decided - len(obstacles)
    if decided:
        onward = " Your backend can now claim the work." if action == "resume" else ""
        messages.success(request, f"{counted(decided, 'run')} {DONE[action]}.{onward}")
    if obstacles:
        messages.error(request, f"{counted(len(obstacles), 'run')} could not be resumed. {obstacles[0].detail}")
    if forestalled > 0:
        messages.warning(request, _forestalled(forestalled, named))


def _forestalled(runs: int, named: list[UUID]) -> str:
    decisions = RunEvent.objects.filter(run__in=named, kind=RunEvent.Kind.DECISION)
    if len(named) == 1 and (first := decisions.order_by("id").last()):
        note = f" Their note: {first.data['note']}" if first.data["note"] else ""
        done = f"{first.data['actor']} decided first, and {DONE[first.data['action']]} this run."
        return f"{done} Your decision was not applied.{note}"
    return f"Someone else decided first on {counted(runs, 'run')}. Their decision stands; the audit log has it."
