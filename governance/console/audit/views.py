import json

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from governance.console.access import Request, allow
from governance.console.audit.forms import AuditQuery
from governance.console.changes import Change, changes
from governance.console.downloads import csv_response
from governance.console.forms import require_valid
from governance.console.paging import keyset
from tenants.models import AuditEntry

COLUMNS = ("id", "at", "actor", "action", "target", "reason", "before", "after", "subject", "tenant")


@allow(get="viewer")
def index(request: Request) -> HttpResponse:
    form = AuditQuery(request.GET)
    page = keyset(request, form.entries())
    rows = [(entry, entry.action.partition(".")[0], _telling(entry)) for entry in page.rows]
    return render(request, "console/audit/index.html", {"form": form, "page": page, "rows": rows})


@allow(get="viewer")
def export(request: Request) -> StreamingHttpResponse:
    form = AuditQuery(request.GET)
    require_valid(form)
    entries = form.entries().order_by("-id").values_list(*COLUMNS).iterator()
    rows = (
        [*plain, _json(before), _json(after), subject, tenant] for *plain, before, after, subject, tenant in entries
    )
    return csv_response("audit.csv", COLUMNS, rows)


def _telling(entry: AuditEntry) -> list[Change]:
    """Without a second copy of the reason."""
    found = changes(entry.before, entry.after)
    return [change for change in found if change != Change("reason", "none", entry.reason)]


def _json(values: object) -> str:
    return "" if values is None else json.dumps(values, ensure_ascii=False)
