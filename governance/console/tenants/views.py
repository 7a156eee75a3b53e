"""The list of tenants, and one tenant's page."""

from datetime import timedelta
from typing import Any

from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render

from flags.models import Switch
from governance.alerts import selectors
from governance.console import charts
from governance.console.access import Request, allow
from governance.console.alerts.headlines import summarize
from governance.console.forms import posted
from governance.console.paging import by_position
from governance.console.tenants.editing import add_extra, get_tenant
from governance.console.tenants.forms import ExtraForm, ListForm
from governance.console.tenants.listing import ranked
from governance.console.usage.views import charges_url
from governance.ledger import removing
from governance.ledger.commands import recovery
from governance.ledger.models import DayTotal, RefusalTotal, Run
from governance.ledger.reads import reports
from tenants import clock
from tenants.models import Scope
from tenants.money import ZERO
from tenants.slugs import archived_slugs

DAYS = 30
ROWS = 6


@allow(get="viewer")
def index(request: Request) -> HttpResponse:
    form, now = ListForm(request.GET), clock.now()
    form.is_valid()
    search, order = form.cleaned_data.get("q", ""), form.cleaned_data.get("sort") or "share"
    asked = {"search": search, "order": order, "show": form.cleaned_data.get("show", "")}
    page = by_position(request, lambda start, end: ranked(**asked, now=now, start=start, end=end))
    today = reports.today_of(page.rows, now)
    stopped = set(Switch.objects.filter(engaged=True, scope="tenant", name__in=today).values_list("name", flat=True))
    rows = [(tenant, today[tenant.slug], tenant.slug in stopped) for tenant in page.rows]
    context = {"form": form, "page": page, "rows": rows, "order": order, "search": search}
    context["filterable"] = rows or request.GET or archived_slugs().exists()
    return render(request, "console/tenants/index.html", context)


@allow(get="viewer", post="operator")
def detail(request: Request, slug: str) -> HttpResponse:
    tenant, extra_form = get_tenant(slug), ExtraForm(posted(request))
    if add_extra(request, extra_form, slug):
        return redirect(request.path)
    today = reports.today_of([tenant], clock.now())[slug]
    context = {
        "tenant": tenant,
        "today": today,
        "extra_form": extra_form,
        "can_delete": lambda: not removing.has_history(tenant),
        "switch": Switch.objects.filter(engaged=True, scope="tenant", name=slug).first(),
        "refused": RefusalTotal.objects.filter(scope=slug, date=today.date).aggregate(n=Sum("count", default=0))["n"],
        "waiting": recovery.stopped_runs().filter(tenant_id=slug).count(),
        "runs": Run.objects.filter(tenant_id=slug).order_by("-id")[:ROWS],
        "alerts": [(alert, summarize(alert)) for alert in selectors.alerts().filter(tenant_id=slug)[:ROWS]],
    }
    return render(request, "console/tenants/detail.html", context | _month(tenant, today))


def _month(tenant: Scope, today: reports.Today) -> dict[str, Any]:
    dates = [today.date - timedelta(days=back) for back in reversed(range(DAYS))]
    spent = dict(DayTotal.objects.filter(scope=tenant.slug, date__gte=dates[0]).values_list("date", "spent_usd"))
    bars = [charts.Bar(f"{date:%b} {date.day}", spent.get(date, ZERO)) for date in dates]
    splits = {}
    scope: dict[str, Any] = {"first": dates[0], "last": today.date, "tenant": tenant.slug}
    for group in ("feature", "model"):
        rows = list(reports.usage(group_by=[group], **scope))
        named = ROWS if len(rows) > ROWS + 1 else len(rows)
        splits[group] = [
            row | {"name": row[group] or "Plain amounts", "charges": charges_url(scope, row)} for row in rows[:named]
        ]
        if rest := rows[named:]:
            sums = {name: sum(row[name] for row in rest) for name in ("calls", "spent_usd")}
            splits[group].append({"name": f"{len(rest):,} more", **sums})
    return {
        "chart": charts.bars("Spend by day", bars, limit=tenant.daily_limit_usd, limit_name="Daily limit"),
        "month_usd": sum(spent.values(), ZERO),
        "splits": splits,
    }
