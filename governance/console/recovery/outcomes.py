"""Carrying out a decision, and saying what came of it."""

from collections import defaultdict
from uuid import UUID

from django.contrib import messages

from governance.console.access import Request
from governance.console.recovery.forms import DecisionForm
from governance.console.templatetags.console import counted
from governance.ledger.commands import recovery
from governance.ledger.models import RunEvent
from tenants.errors import Problem

DONE = {"resume": "resumed", "discard": "discarded"}


def carry_out(request: Request, form: DecisionForm, named: list[UUID]) -> None:
    """Raises the obstacles if nothing at all could be decided, so that the form can be put right."""
    alike, choices = defaultdict(list), {}
    for run_id, feature, reason in form.seen().values_list("id", "feature_id", "stop_reason"):
        chosen = form.choices_for(run_id, feature, reason or "")
        alike[repr(chosen)].append(run_id)
        choices[repr(chosen)] = chosen
    decided = 0
    rejected: dict[str, Problem] = {}
    for kind, run_ids in alike.items():
        outcome = recovery.decide(actor=request.user.email, run_ids=run_ids, **choices[kind])
        decided += len(outcome.decided)
        rejected |= {run_id: why for run_id, why in outcome.rejected.items() if "state" not in why.extra}
    waiting = f"{counted(len(rejected), 'run')} could not be resumed. {' '.join(recovery.explain(rejected))}"
    if rejected and not decided:
        first = next(iter(rejected.values()))
        raise first if len(rejected) == 1 or first.code != "conflict" else Problem("conflict", waiting)

    action, forestalled = form.cleaned_data["action"], form.cleaned_data["seen_runs"] - decided - len(rejected)
    if decided:
        onward = " Your backend can now claim the work." if action == "resume" else ""
        messages.success(request, f"{counted(decided, 'run')} {DONE[action]}.{onward}")
    if rejected:
        messages.error(request, waiting)
    if forestalled > 0:
        messages.warning(request, _forestalled(forestalled, named))


def _forestalled(runs: int, named: list[UUID]) -> str:
    events = RunEvent.objects.filter(run__in=named).order_by("id")
    if len(named) != 1 or not (first := events.filter(kind=RunEvent.Kind.DECISION).last()):
        return f"Someone else decided first on {counted(runs, 'run')}. Their decision stands; the audit log has it."
    done = f"{first.data['actor']} decided first, and {DONE[first.data['action']]} this run."
    sentences = [done, "Your decision was not applied.", first.data["note"] and f"Their note: {first.data['note']}"]
    if stop := events.filter(kind=RunEvent.Kind.STOP, id__gt=first.id).values_list("data", flat=True).last():
        again = f"Then {stop['actor']} stopped it again." if "actor" in stop else f"It stopped again. {stop['detail']}"
        sentences += [again, stop.get("note") and f"Their note: {stop['note']}"]
    return " ".join(filter(None, sentences))
