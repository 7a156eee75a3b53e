from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.alerts.models import Channel
from governance.alerts.selectors import failing_channels, open_alerts
from governance.console import charts
from governance.console.access import Request, allow
from governance.console.alerts.headlines import summarize
from governance.console.models import Dismissal
from governance.console.once import NOT_SHOWN_AGAIN, once
from governance.console.overview import selectors
from governance.console.overview.selectors import SHOWN
from governance.console.overview.trial import start_trial
from governance.console.tenants.listing import with_fullest
from governance.ledger.commands import recovery
from governance.ledger.models import DayTotal, Run
from governance.ledger.reads import fullness, reports
from governance.ledger.reads.standing import meters
from tenants import clock, heartbeats
from tenants.models import GLOBAL, ApiKey, Ceiling, Tenant

CHECKLIST = "checklist"


@allow(get="viewer")
def overview(request: Request) -> HttpResponse:
    now, ceiling = clock.now(), Ceiling.objects.get()
    today = reports.today_of([ceiling], now)[GLOBAL]
    alerts = open_alerts()
    context = {
        "now": now,
        "ceiling": ceiling,
        "today": today,
        "pulses": heartbeats.pulses(),
        "running": Run.objects.filter(state=Run.State.RUNNING).count(),
        "waiting": recovery.stopped_runs().count(),
        "open_alerts": alerts.count(),
        "failing": failing_channels().order_by("id")[:SHOWN],
    }
    if reserved := DayTotal.objects.exists():
        context |= _activity(now, ceiling, today)
        context["alerts"] = [(alert, summarize(alert)) for alert in alerts[:SHOWN]]
    context["checklist"] = _checklist(ceiling, reserved=reserved)
    return render(request, f"console/overview/{'live' if request.htmx else 'overview'}.html", context)


@allow(post="admin")
def trial(request: Request) -> HttpResponse:
    with once(request, back="/settings/keys", message=NOT_SHOWN_AGAIN):
        tenant, key = start_trial(actor=request.user.email)
    return render(request, "console/overview/trial.html", {"tenant": tenant, "key": key})


@allow(post="admin")
def dismiss(request: Request) -> HttpResponse:
    Dismissal.objects.get_or_create(name=CHECKLIST)
    return redirect("/")


def _activity(now: datetime, ceiling: Ceiling, today: reports.Today) -> dict[str, Any]:
    near = fullness.ranked(now, near=True, end=SHOWN)
    return {
        "by_hour": charts.bars("Spend by hour", selectors.spend_by_hour(now, ceiling.timezone)),
        "near": with_fullest(near.slugs),
        "near_total": near.total,
        "shared": [meter for meter in meters(GLOBAL) if meter.mode == "enforce" and meter.name != "daily limit"],
        "stops": selectors.stops_by_reason(today.date),
        "week_from": today.date - timedelta(days=6),
        "undecided": recovery.stopped_runs().order_by("-stopped_at", "-id")[:SHOWN],
        "burning": selectors.fastest_burning(now),
    }


def _checklist(ceiling: Ceiling, *, reserved: bool) -> dict[str, Any] | None:
    """None once every step is done, or an admin has put it away."""
    if settings.DEMO or Dismissal.objects.filter(name=CHECKLIST).exists():
        return None
    key = ApiKey.objects.filter(revoked_at=None).exclude(role=ApiKey.Role.AGENT).order_by("id").last()
    first_tenant = Tenant.objects.order_by("created_at").values_list("slug", flat=True).first()
    steps = {
        "tenant": (key and key.tenant_id) or first_tenant,
        "key": key or reserved,
        "reserved": reserved,
        "ceiling": ceiling.daily_limit_usd is not None,
        "channel": Channel.objects.exists(),
    }
    return None if all(steps.values()) else steps
