from uuid import UUID

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from governance.console.access import Request, allow, has_role
from governance.console.confirming import confirmation
from governance.console.downloads import Rows, csv_response, saved_as
from governance.console.forms import posted, problems_on, require_valid
from governance.console.paging import keyset
from governance.console.recovery.forms import DecisionForm
from governance.console.runs.forms import RunsForm, StopForm, StretchForm
from governance.console.runs.timeline import Timeline
from governance.console.runs.work import PAGE_BYTES, readable, work_of
from governance.ledger.commands.runs import StopRun
from governance.ledger.engine.batch import execute
from governance.ledger.models import Checkpoint, Run
from governance.ledger.runs import limits
from tenants import clock

EXPORTED = ("id", "tenant", "feature", "user", "state", "stop_reason", "steps", "tokens", "spent_usd", "held_usd")
EXPORTED_TIMES = ("started_at", "stopped_at", "ended_at")
ROWS_PER_QUERY = 5000


@allow(get="viewer")
def runs(request: Request) -> HttpResponse:
    form = RunsForm(request.GET)
    page = keyset(request, form.narrow(Run.objects.defer("metadata")))
    return render(request, "console/runs/runs.html", {"form": form, "page": page})


@allow(get="viewer")
def export(request: Request) -> StreamingHttpResponse:
    columns = (*EXPORTED, *EXPORTED_TIMES)
    return csv_response("runs.csv", columns, _newest_first(RunsForm(request.GET).narrow(Run.objects.all()), columns))


@allow(get="viewer")
def run(request: Request, run_id: UUID) -> HttpResponse:
    found = get_object_or_404(Run.objects.select_related("tenant", "feature"), id=run_id)
    require_valid(stretch := StretchForm(request.GET))
    applying, timeline = limits.of_run(limits.of_feature(found.feature), found), Timeline(found, **stretch.cleaned_data)
    context = {
        "run": found,
        "limits": applying,
        "elapsed_s": found.elapsed_s(clock.now()),
        "cost_chart": timeline.cost_chart(applying),
        "rate_chart": timeline.rate_chart(applying),
        "metadata": [(key, readable(value)) for key, value in (found.metadata or {}).items()],
        "calls_charted": len(timeline.calls) if timeline.is_partial else None,
        "has_calls": bool(timeline.calls),
        "trace": timeline.trace(request, applying),
        "work": work_of([found], PAGE_BYTES).get(found.id),
    }
    if found.state == Run.State.STOPPED and has_role(request, "operator"):
        context["form"] = DecisionForm(None, Run.objects.filter(id=run_id))
    return render(request, f"console/runs/{'live' if request.htmx else 'run'}.html", context)


@allow(get="viewer")
def checkpoint(request: Request, run_id: UUID) -> HttpResponse:
    saved = get_object_or_404(Checkpoint, run_id=run_id)
    return HttpResponse(
        bytes(saved.data), content_type="application/json", headers=saved_as(f"checkpoint-{run_id}.json")
    )


@allow(get="operator", post="operator")
def stop(request: Request, run_id: UUID) -> HttpResponse:
    found, form, back = get_object_or_404(Run, id=run_id), StopForm(posted(request)), f"/runs/{run_id}"
    if form.is_valid():
        with problems_on(form):
            execute(StopRun(run_id=str(run_id), actor=request.user.email, **form.cleaned_data))
            was_stopped = found.state == Run.State.STOPPED
            messages.success(request, "It had already stopped." if was_stopped else "Stopped. It gets no more grants.")
            return redirect(back)
    consequence = (
        f"This {found.feature_id} run of {found.tenant_id} loses its credential at once. "
        "Its partial work is kept, and you can resume it later."
    )
    return confirmation(request, "Stop this run?", consequence, button="Stop the run", back=back, form=form)


def _newest_first(matching: QuerySet[Run], columns: tuple[str, ...]) -> Rows:
    """A query at a time: a cursor would have PostgreSQL copy every row before the first was sent."""
    rest = rows = matching.order_by("-id").values_list(*columns)
    while chunk := list(rest[:ROWS_PER_QUERY]):
        yield from chunk
        rest = rows.filter(id__lt=chunk[-1][0])
