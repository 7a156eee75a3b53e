from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages
from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.forms import posted, problems_on
from governance.console.paging import keyset
from governance.console.recovery.forms import DecisionForm
from governance.console.recovery.outcomes import carry_out
from governance.console.runs.forms import StoppedRunsForm
from governance.console.runs.work import Work, work_of
from governance.console.templatetags.console import counted
from governance.ledger.commands.recovery import stopped_runs
from governance.ledger.models import Run
from tenants.errors import Problem

SHOWN_OF_EACH = 5


@allow(get="viewer")
def waiting(request: Request) -> HttpResponse:
    form = StoppedRunsForm(request.GET)
    matching, page = form.narrow(stopped_runs()), None
    totals = dict(matching.values_list("stop_reason").annotate(runs=Count("*")).order_by("-runs", "stop_reason"))
    if request.GET.get("stop_reason"):
        page = keyset(request, matching)
    shown = _with_work(page.rows if page else _newest_of_each(matching, list(totals)))
    groups = [
        {"reason": reason, "total": total, "rows": [row for row in shown if row[0].stop_reason == reason]}
        for reason, total in totals.items()
    ]
    context = {"form": form, "groups": groups, "page": page, "kept": _kept_filters(request)}
    return render(request, "console/recovery/recovery.html", context)


@allow(get="operator", post="operator")
def decide(request: Request) -> HttpResponse:
    """For the runs named by `run`, or else for every one that the filters match."""
    named, back = _named(request), _list_url(request)
    if not (named or request.GET.get("stop_reason")):
        messages.warning(request, "Tick the runs to decide on.")
        return redirect(back)
    runs = Run.objects.filter(id__in=named) if named else StoppedRunsForm(request.GET).narrow(stopped_runs())
    back = f"/runs/{named[0]}" if named and "to_run" in request.GET else back
    form = DecisionForm(posted(request), runs)
    if form.is_valid():
        if (
            form.cleaned_data["action"] == "discard"
            and form.cleaned_data["seen_runs"] > 1
            and "confirmed" not in request.POST
        ):
            return _confirm_discard(request, form, back)
        with problems_on(form):
            carry_out(request, form, named)
            return redirect(back)
    if not form.total:
        messages.warning(request, "Nothing here awaits a decision any more: someone else decided first.")
        return redirect(back)
    shown = _with_work(list(runs.filter(state=Run.State.STOPPED).order_by("-id")[:SHOWN_OF_EACH]))
    context = {"form": form, "rows": shown, "more": form.total - len(shown), "tenants": _by_tenant(runs), "back": back}
    return render(request, "console/recovery/decide.html", context)


def _confirm_discard(request: Request, form: DecisionForm, back: str) -> HttpResponse:
    tenants = _by_tenant(form.seen())
    button = f"Discard {counted(sum(runs for _, runs in tenants), 'run')}"
    context = {"title": f"{button} of {counted(len(tenants), 'tenant')}?", "button": button, "back": back}
    return render(request, "console/recovery/discard.html", context | {"tenants": tenants, "decision": form})


def _by_tenant(runs: QuerySet[Run]) -> list[tuple[str, int]]:
    counts = runs.filter(state=Run.State.STOPPED).values_list("tenant_id").annotate(runs=Count("*"))
    return list(counts.order_by("-runs", "tenant_id"))


def _named(request: Request) -> list[UUID]:
    try:
        return [UUID(text) for text in request.GET.getlist("run")]
    except ValueError:
        raise Problem("not_found", "That is not a run's id. Choose the runs again under Recovery.") from None


def _kept_filters(request: Request) -> dict[str, str]:
    """Someone who is working through one tenant's runs comes back to them after each decision."""
    return {name: value for name in ("tenant", "feature", "user", "switch") if (value := request.GET.get(name))}


def _list_url(request: Request) -> str:
    return f"/recovery?{urlencode(_kept_filters(request))}".rstrip("?")


def _newest_of_each(runs: QuerySet[Run], reasons: list[Any]) -> list[Run]:
    newest = [runs.filter(stop_reason=reason).order_by("-id")[:SHOWN_OF_EACH] for reason in reasons]
    found = newest[0].union(*newest[1:], all=True) if newest else []
    return sorted(found, key=lambda run: run.id, reverse=True)


def _with_work(runs: list[Run]) -> list[tuple[Run, Work | None]]:
    work = work_of(runs)
    return [(run, work.get(run.id)) for run in runs]
