from decimal import Decimal
from typing import NamedTuple

from django.contrib import messages
from django.db.models import Count, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from governance.console.access import Request, allow
from governance.console.confirming import confirmation
from governance.console.forms import posted, problems_on, version_of
from governance.console.paging import PAGE_SIZE, keyset
from governance.console.prices.forms import EditToolForm, NewToolForm
from governance.console.prices.plausibility import used_lately
from governance.ledger.models import Hold
from governance.pricing import selectors, services
from governance.pricing.models import ToolPrice
from tenants.editing import check_version
from tenants.errors import invalid
from tenants.lock import ledger_lock
from tenants.money import ZERO

BACK = "/prices/tools"


class Called(NamedTuple):
    name: str
    calls: int
    spent_usd: Decimal


@allow(get="viewer", post="admin")
def index(request: Request) -> HttpResponse:
    form = NewToolForm(posted(request), initial={"tool": request.GET.get("tool")})
    if form.is_valid():
        with problems_on(form), ledger_lock():
            if taken := selectors.tool_price(form.cleaned_data["tool"]):
                raise invalid({"tool": f"This tool has a price, as {taken.tool}. Edit it in the list."})
            return _set(request, **form.cleaned_data)
    page = keyset(request, ToolPrice.objects.all(), key="tool")
    called = _called_lately()
    rows = [(price, called.get(selectors.tool_key(price.tool))) for price in page.rows]
    priced = set(map(selectors.tool_key, ToolPrice.objects.values_list("tool", flat=True)))
    unpriced = sorted((tool for key, tool in called.items() if key not in priced), key=lambda tool: -tool.calls)
    context = {
        "form": form,
        "page": page,
        "rows": rows,
        "unpriced": unpriced[:PAGE_SIZE],
        "all_unpriced": len(unpriced),
    }
    return render(request, "console/prices/tools.html", context)


def _called_lately() -> dict[str, Called]:
    """By each tool's key, with the calls that are still in flight."""
    charged = (
        used_lately().filter(model__startswith="tool:").values_list("model").annotate(Sum("calls"), Sum("spent_usd"))
    )
    in_flight = Hold.objects.filter(due_at__isnull=False, tool__isnull=False).values_list("tool").annotate(Count("id"))
    called: dict[str, Called] = {}
    for model, calls, usd in (*charged, *((f"tool:{tool}", calls, ZERO) for tool, calls in in_flight)):
        name = model.removeprefix("tool:")
        so_far = called.get(key := selectors.tool_key(name), Called(name, 0, ZERO))
        called[key] = Called(so_far.name, so_far.calls + calls, so_far.spent_usd + usd)
    return called


@allow(get="admin", post="admin")
def edit(request: Request, tool_id: int) -> HttpResponse:
    saved = get_object_or_404(ToolPrice, pk=tool_id)
    initial = {"usd_per_call": saved.usd_per_call, "version": version_of(saved.usd_per_call)}
    form = EditToolForm(posted(request), initial=initial)
    if form.is_valid():
        with problems_on(form), ledger_lock():
            latest = get_object_or_404(ToolPrice, pk=tool_id)
            check_version(version_of(latest.usd_per_call), form.cleaned_data["version"])
            return _set(request, saved.tool, form.cleaned_data["usd_per_call"])
    context = {"title": f"Price of {saved.tool}", "form": form, "button": "Save", "back": BACK}
    return render(request, "console/form.html", context)


@allow(get="admin", post="admin")
def remove(request: Request, tool_id: int) -> HttpResponse:
    tool = get_object_or_404(ToolPrice, pk=tool_id).tool
    if request.method == "POST":
        services.delete_tool_price(actor=request.user.email, tool=tool)
        messages.success(request, f"Removed the price of {tool}.")
        return redirect(BACK)
    consequence = "Its calls will cost nothing, unless the agent names an amount."
    return confirmation(request, f"Remove the price of {tool}?", consequence, button="Remove price", back=BACK)


def _set(request: Request, tool: str, usd_per_call: Decimal) -> HttpResponse:
    services.set_tool_price(actor=request.user.email, tool=tool, usd_per_call=usd_per_call)
    messages.success(request, f"Saved the price of {tool}.")
    return redirect(BACK)
