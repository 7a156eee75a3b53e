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
from governance.console.budgets import rows as budget_rows
from governance.console.forms import posted
from governance.console.paging import by_position
from governance.console.tenants.dearest import dearest
from governance.console.tenants.editing import add_extra, get_tenant
from governance.console.tenants.forms import ExtraForm, ListForm
from governance.console.tenants.listing import with_fullest
from governance.console.usage.views import charges_url
from governance.ledger import removing
from governance.ledger.commands import recovery
from governance.ledger.models import DayTotal, RefusalTotal, Run
from governance.ledger.reads import fullness, reports
from tenants import clock
from tenants.models import Payer, Tenant
from tenants.money import ZERO
from tenants.slugs import archived_slugs

DAYS = 30
ROWS = 6


@allow(get="viewer")
def index(request: Request) -> HttpResponse:
    form, now = ListForm(request.GET), clock.now()
    form.is_valid()
    given = form.cleaned_data
    search, order, show = given.get("q", ""), given.get("sort") or "share", given.get("show")
    asked = {"search": search, "order": order, "plan": given.get("plan") or None}
    asked |= {"near": show == "near", "archived": show == "archived"}
    page = by_position(request, lambda start, end: fullness.ranked(now, **asked, start=start, end=end).slugs)
    listed = with_fullest(page.rows)
    today = reports.today_of((tenant for tenant, _ in listed), now)
    stopped = set(Switch.objects.filter(engaged=True, scope="tenant", name__in=today).values_list("name", flat=True))
    rows = [(tenant, used, today[tenant.slug], tenant.slug in stopped) for tenant, used in listed]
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
        "refused": RefusalTotal.objects.filter(payer=slug, date=today.date).aggregate(n=Sum("count", default=0))["n"],
        "waiting": recovery.stopped_runs().filter(tenant_id=slug).count(),
        "runs": Run.objects.filter(tenant_id=slug).order_by("-id")[:ROWS],
        "alerts": [(alert, summarize(alert)) for alert in selectors.alerts().filter(tenant_id=slug)[:ROWS]],
    }
    return render(request, "console/tenants/detail.html", context | _month(tenant, today) | _budgets(tenant, today))


def _budgets(tenant: Tenant, today: reports.Today) -> dict[str, Any]:
    rows = budget_rows.of_tenant(tenant)
    single = budget_rows.for_single_subjects(tenant)
    latest = list(single.order_by("-id")[: ROWS + 1])
    rows += budget_rows.with_meters(latest[:ROWS])
    pers = ["user", "key"] if any(row.budget.per == "key" for row in rows) else ["user"]
    own_models, first = tenant.allowed_models, today.date - timedelta(days=DAYS - 1)
    return {
        "rows": rows,
        "only_daily": all(row.is_daily_limit for row in rows),  # The card for today says all that there is to say.
        "more_rows": len(latest) > ROWS,
        "has_credit": any(row.is_credit for row in rows),
        "allowed_models": tenant.plan.allowed_models if own_models is None and tenant.plan else own_models,
        "dearests": [dearest(tenant.slug, per, first, today.date) for per in pers],
    }


def _month(tenant: Payer, today: reports.Today) -> dict[str, Any]:
    dates = [today.date - timedelta(days=back) for back in reversed(range(DAYS))]
    spent = dict(DayTotal.objects.filter(payer=tenant.slug, date__gte=dates[0]).values_list("date", "spent_usd"))
    bars = [charts.Bar(f"{date:%b} {date.day}", spent.get(date, ZERO)) for date in dates]
    splits = {}
    selection: dict[str, Any] = {"first": dates[0], "last": today.date, "tenant": tenant.slug}
    for group in ("feature", "model"):
        rows = list(reports.usage(group_by=[group], **selection))
        named = ROWS if len(rows) > ROWS + 1 else len(rows)
        splits[group] = [
            row | {"name": row[group] or "Plain amounts", "charges": charges_url(selection, row)}
            for row in rows[:named]
        ]
        if rest := rows[named:]:
            sums = {name: sum(row[name] for row in rest) for name in ("calls", "spent_usd")}
            splits[group].append({"name": f"{len(rest):,} more", **sums})
    daily_usd = today.limit_usd and today.limit_usd - today.extra_usd
    return {
        "chart": charts.bars("Spend by day", bars, limit=daily_usd, limit_name="Daily limit"),
        "month_usd": sum(spent.values(), ZERO),
        "splits": splits,
    }
