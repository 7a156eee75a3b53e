import calendar
import re
from datetime import date, timedelta
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from governance.console import charts, periods
from governance.console.access import Request, allow
from governance.console.downloads import csv_response
from governance.console.forms import posted, problems_on, require_valid
from governance.console.paging import Page, keyset
from governance.console.usage import selectors, unconfirmed
from governance.console.usage.forms import FILTERS, ChargesForm, CorrectionForm, UsageForm
from governance.console.usage.selectors import Place, Row
from governance.ledger.commands.settle import Correct
from governance.ledger.engine.batch import execute
from governance.ledger.models import Hold
from governance.ledger.reads import reports
from tenants.errors import Problem

CHARGE_COLUMNS = (
    *("id", "created_at", "date", "tenant", "feature", "user", "run", "model", "provider", "tool"),
    *("input_tokens", "output_tokens", "cost_usd", "estimated", "cached_tokens", "plan", "key_id"),
)


@allow(get="viewer")
def usage(request: Request) -> HttpResponse:
    today = selectors.latest_day()
    form = UsageForm(request.GET, today)
    context: dict[str, Any] = {"form": form, "periods": _periods(today)}
    if form.is_valid():
        selection = form.selection()
        groups = selectors.page_order(selection, form.groups())
        days = list(reports.usage(group_by=["day"], **selection))
        total = {name: sum(day[name] for day in days) for name in reports.MEASURES}
        bars, width = periods.bars(
            {day["day"]: day["spent_usd"] for day in days}, selection["first"], selection["last"]
        )
        title = "Spend by day" if width == 1 else f"Spend by {width} days"
        context |= {"groups": groups, "total": total, "page": _page(request, selection, groups), "selection": selection}
        context["estimated_percent"] = 100 * total["estimated_usd"] / (total["spent_usd"] or 1)
        context |= {"chart": charts.bars(title, bars), "chart_title": title, "charges": charges_url(selection, {})}
    return render(request, "console/usage/usage.html", context)


@allow(get="viewer")
def export(request: Request) -> StreamingHttpResponse:
    form = UsageForm(request.GET, selectors.latest_day())
    require_valid(form)
    selection, groups = form.selection(), form.groups()
    rows = (row.values() for row in reports.usage(group_by=groups, **selection))
    return csv_response(f"usage-{selection['first']}-to-{selection['last']}.csv", [*groups, *reports.MEASURES], rows)


@allow(get="viewer")
def charges(request: Request) -> HttpResponse:
    form = ChargesForm(request.GET, selectors.latest_day())
    context: dict[str, Any] = {"form": form, "any_unconfirmed": unconfirmed.waiting().exists()}
    if form.is_valid():
        selection, estimated = form.selection(), bool(form.cleaned_data["estimated"])
        [total] = reports.usage(group_by=[], **selection)
        page = keyset(request, selectors.charges(selection, estimated=estimated))
        context |= {"page": page, "total": total, "estimated": estimated}
    return render(request, "console/usage/charges.html", context)


@allow(get="viewer")
def export_charges(request: Request) -> StreamingHttpResponse:
    form = ChargesForm(request.GET, selectors.latest_day())
    require_valid(form)
    selection = form.selection()
    holds = selectors.charges(selection, estimated=bool(form.cleaned_data["estimated"])).order_by("-id")
    rows = (row for row in holds.values_list(*CHARGE_COLUMNS).iterator())
    return csv_response(f"charges-{selection['first']}-to-{selection['last']}.csv", CHARGE_COLUMNS, rows)


@allow(get="viewer", post="admin")
def charge(request: Request, hold_id: UUID) -> HttpResponse:
    hold = get_object_or_404(Hold, id=hold_id)
    form = CorrectionForm(posted(request), initial={"was_usd": hold.cost_usd, "usd": hold.cost_usd})
    if form.is_valid():
        with problems_on(form):
            execute(Correct(hold_id=str(hold_id), actor=request.user.email, **form.cleaned_data))
            messages.success(request, "Corrected. Every total now has the new amount.")
            return redirect(request.path)
        # The page now shows the charge as it stands, so the next try is an informed one.
        form.data = {**request.POST.dict(), "was_usd": hold.cost_usd}
    context = {"hold": hold, "form": form, "corrections": hold.corrections.order_by("-id")}
    return render(request, "console/usage/charge.html", context)


def _periods(today: date) -> list[tuple[str, str, str]]:
    month = today.replace(day=1)
    month_before = month - timedelta(days=1)
    periods = (
        ("Last 7 days", today - timedelta(days=6), today),
        ("Last 30 days", today - timedelta(days=29), today),
        ("This month", month, today),
        ("Last month", month_before.replace(day=1), month_before),
    )
    return [(label, first.isoformat(), last.isoformat()) for label, first, last in periods]


def _page(request: Request, selection: Row, groups: list[str]) -> Page[Row]:
    place = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", request.GET.get("after") or "0-0")
    if place is None:
        raise Problem("not_found", "This report has no such page. Start again from its first page.")
    rows, following = selectors.page_of(selection, groups, Place(*map(int, place.groups())))
    for row in rows:
        row.update(cells=[(group, row[group]) for group in groups], charges=charges_url(selection, row))
        if subtotal := row.get("subtotal"):
            subtotal["charges"] = charges_url(selection, subtotal)

    def url(to: Place) -> str:
        return f"?{urlencode(dict(request.GET.lists()) | {'after': f'{to.heads}-{to.rows}'}, doseq=True)}"

    return Page(rows, None if place[0] == "0-0" else url(Place()), following and url(following))


def charges_url(selection: Row, row: Row) -> str:
    """The list of exactly the charges that a row of a report adds up."""
    first, last = selection["first"], selection["last"]
    if "month" in row:
        month = date.fromisoformat(f"{row['month']}-01")
        first, last = max(first, month), min(last, month.replace(day=calendar.monthrange(month.year, month.month)[1]))
    period = {"from": row.get("day", first), "to": row.get("day", last)}
    only = {name: (row[name] or reports.NONE) if name in row else selection.get(name) for name in FILTERS}
    without = [name for name, value in only.items() if value is reports.NONE]
    named = {name: value for name, value in only.items() if value and name not in without}
    return f"/usage/charges?{urlencode(period | named | {'without': without}, doseq=True)}"
