from decimal import Decimal

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from governance.console.access import Request, allow
from governance.console.confirming import confirmation
from governance.console.forms import posted, problems_on, version_of
from governance.console.paging import keyset
from governance.console.prices.forms import EditToolForm, NewToolForm
from governance.pricing import services
from governance.pricing.models import ToolPrice
from tenants.editing import check_version
from tenants.errors import invalid
from tenants.lock import ledger_lock

BACK = "/prices/tools"


@allow(get="viewer", post="admin")
def index(request: Request) -> HttpResponse:
    form = NewToolForm(posted(request))
    if form.is_valid():
        with problems_on(form), ledger_lock():
            if ToolPrice.objects.filter(tool=form.cleaned_data["tool"]).exists():
                raise invalid({"tool": "This tool has a price. Edit it in the list."})
            return _set(request, **form.cleaned_data)
    page = keyset(request, ToolPrice.objects.all(), key="tool")
    return render(request, "console/prices/tools.html", {"form": form, "page": page})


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
