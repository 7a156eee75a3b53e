from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.alerts import selectors, services
from governance.alerts.models import Channel, Delivery
from governance.console.access import Request, allow
from governance.console.alerts.forms import AlertQuery, Choice
from governance.console.alerts.headlines import summarize
from governance.console.paging import keyset
from governance.console.templatetags.console import counted
from tenants import heartbeats

MOST_COUNTED = 1000  # A tab shows "999+", so that a page never counts a whole table.


def tabs() -> dict[str, Any]:
    def label(name: str, count: int) -> str:
        return f"{name} ({count if count < MOST_COUNTED else f'{MOST_COUNTED - 1}+'})" if count else name

    return {
        "alerts_tab": label("Alerts", selectors.open_alerts()[:MOST_COUNTED].count()),
        "failed_tab": label("Failed deliveries", selectors.failed_deliveries()[:MOST_COUNTED].count()),
        "worker": heartbeats.pulses()["worker"],
    }


@allow(get="viewer")
def alerts(request: Request) -> HttpResponse:
    form = AlertQuery(request.GET)
    page = keyset(request, form.alerts())
    context = {
        "form": form,
        "page": page,
        "rows": [(alert, summarize(alert)) for alert in page.rows],
        "any_open": any(not alert.acknowledged_at for alert in page.rows),
        "has_channels": Channel.objects.exists(),
    }
    return render(request, "console/alerts/alerts.html", tabs() | context)


@allow(post="operator")
def acknowledge(request: Request) -> HttpResponse:
    return _mark(request, services.acknowledge, "Acknowledged")


@allow(post="operator")
def reopen(request: Request) -> HttpResponse:
    return _mark(request, services.reopen, "Reopened")


def _mark(request: Request, service: Callable[..., int], done: str) -> HttpResponse:
    chosen = AlertQuery(request.GET).alerts().filter(**Choice(request.POST).lookup())
    messages.success(request, f"{done} {counted(service(actor=request.user.email, alerts=chosen), 'alert')}.")
    return redirect(f"/alerts?{request.GET.urlencode()}".rstrip("?"))


@allow(get="viewer")
def failed(request: Request) -> HttpResponse:
    page = keyset(request, selectors.failed_deliveries())
    rows = [(delivery, summarize(delivery.alert)) for delivery in page.rows]
    return render(request, "console/alerts/failed.html", tabs() | {"page": page, "rows": rows})


@allow(post="operator")
def retry(request: Request) -> HttpResponse:
    chosen = Delivery.objects.filter(**Choice(request.POST).lookup())
    count = services.retry(actor=request.user.email, deliveries=chosen)
    messages.success(request, f"Sending {counted(count, 'alert')} again. Any that fails will come back to this list.")
    return redirect("/alerts/failed")
