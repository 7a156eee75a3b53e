import json

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from governance.console.access import Request, allow
from governance.console.changes import Change, changes
from governance.console.downloads import csv_response
from governance.console.forms import moment_field, require_valid
from governance.console.paging import keyset
from governance.ledger.reads.filters import AuditFilter
from tenants.models import AuditEntry

COLUMNS = ("id", "at", "actor", "action", "target", "reason", "before", "after")
EXAMPLES = {"actor": "ada@example.com", "action": "tenant.update", "target": "acme"}


@allow(get="viewer")
def index(request: Request) -> HttpResponse:
    filters = _filters(request)
    page = keyset(request, filters.qs if filters.is_valid() else AuditEntry.objects.none())
    rows = [(entry, _telling(entry)) for entry in page.rows]
    return render(request, "console/audit/index.html", {"form": filters.form, "page": page, "rows": rows})


@allow(get="viewer")
def export(request: Request) -> StreamingHttpResponse:
    filters = _filters(request)
    require_valid(filters.form)
    entries = filters.qs.order_by("-id").values_list(*COLUMNS).iterator()
    rows = ([*plain, _json(before), _json(after)] for *plain, before, after in entries)
    return csv_response("audit.csv", COLUMNS, rows)


def _filters(request: Request) -> AuditFilter:
    filters = AuditFilter(request.GET)
    fields = filters.form.fields
    fields.update(since=moment_field("From"), until=moment_field("Before"))
    for name, example in EXAMPLES.items():
        fields[name].widget.attrs["placeholder"] = example
    return filters


def _telling(entry: AuditEntry) -> list[Change]:
    """Without a second copy of the reason."""
    found = changes(entry.before, entry.after)
    return [change for change in found if change != Change("reason", "none", entry.reason)]


def _json(values: object) -> str:
    return "" if values is None else json.dumps(values, ensure_ascii=False)
