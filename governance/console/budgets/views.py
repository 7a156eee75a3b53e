"""One budget of a tenant, a plan or the installation."""

from datetime import timedelta
from typing import Any, NamedTuple

from django.contrib import messages
from django.db.models import QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.budgets.forms import EditBudgetForm, NewBudgetForm
from governance.console.budgets.rows import Row, replacing, with_meters
from governance.console.confirming import confirmation
from governance.console.forms import posted, problems_on
from governance.console.templatetags.console import counted
from governance.console.tenants.editing import APPLIES, get_tenant
from governance.console.tenants.forms import ReasonForm
from governance.ledger.budgets import plans, services
from governance.ledger.models import ObservedTotal
from tenants import clock, subjects
from tenants.models import GLOBAL, Budget

OBSERVED_DAYS = 30
MOST_OBSERVED = 20
MOST_NAMED = 5
SUMS = {"refused": Sum("calls", default=0), "usd": Sum("amount_usd", default=0)}


class Owner(NamedTuple):
    name: str
    path: str


def _owner(plan: str | None, tenant: str | None) -> Owner:
    if plan:
        return Owner(f"the plan {plans.get_plan(plan)}", f"/plans/{plan}")
    return Owner(str(get_tenant(tenant)), f"/tenants/{tenant}") if tenant else Owner("the installation", "/settings")


@allow(get="admin", post="admin")
def create(request: Request, plan: str | None = None, slug: str | None = None) -> HttpResponse:
    owner = _owner(plan, slug)
    form = NewBudgetForm(posted(request), initial=request.GET.dict(), plan=plan, tenant=slug)
    if form.is_valid():
        with problems_on(form):
            values: dict[str, Any] = form.cleaned_data | {"plan": plan, "tenant": slug}
            budget = services.create_budget(actor=request.user.email, reason=values.pop("reason"), values=values)
            messages.success(request, f"Added the {Row(budget).name}. It applies from the next call.")
            _name_the_exempt(request, budget)
            return redirect(owner.path)
    more = any(form[name].value() for name in ("feature", "model", "user", "key") if name in form.fields)
    page = {"title": f"New budget for {owner.name}", "button": "Add budget", "back": owner.path}
    return render(request, "console/budgets/new.html", page | {"form": form, "narrowed": more})


@allow(get="viewer")
def detail(request: Request, budget_id: int) -> HttpResponse:
    budget = services.get_budget(budget_id)
    context = {"rows": with_meters([budget]), "owner": _owner(budget.plan_id, budget.tenant_id)}
    return render(request, "console/budgets/detail.html", context | _observed(budget))


@allow(get="admin", post="admin")
def edit(request: Request, budget_id: int) -> HttpResponse:
    budget = services.get_budget(budget_id)
    owner, row = _owner(budget.plan_id, budget.tenant_id), Row(budget)
    form = EditBudgetForm(posted(request), initial=services.shown(budget) | {"version": budget.version})
    if form.is_valid():
        with problems_on(form):
            saved = services.update_budget(actor=request.user.email, budget_id=budget_id, **form.change())
            messages.success(request, APPLIES)
            _name_the_exempt(request, saved)
            return redirect(owner.path)
    lead = _counted_for(row)
    lead += "A change applies to every tenant on the plan that does not override it." if budget.plan_id else ""
    page = {"title": f"Edit the {row.name} of {owner.name}", "lead": lead, "button": "Save", "back": owner.path}
    return render(request, "console/form.html", page | {"form": form})


@allow(get="admin", post="admin")
def delete(request: Request, budget_id: int) -> HttpResponse:
    budget, form = services.get_budget(budget_id), ReasonForm(posted(request))
    owner, row = _owner(budget.plan_id, budget.tenant_id), Row(budget)
    if form.is_valid():
        services.delete_budget(actor=request.user.email, budget_id=budget_id, **form.cleaned_data)
        messages.success(request, f"Deleted the {row.name}.")
        return redirect(owner.path)
    title, consequence = f"Delete the {row.name} of {owner.name}?", _counted_for(row) + _consequence(row)
    return confirmation(request, title, consequence, button="Delete budget", back=owner.path, form=form)


def _name_the_exempt(request: Request, budget: Budget) -> None:
    slugs = replacing(budget).order_by("tenant_id").values_list("tenant_id", flat=True)
    if total := slugs.count():
        names = ", ".join(map(str, slugs[:MOST_NAMED])) + (" and others" if total > MOST_NAMED else "")
        exempt = f"It does not apply to {counted(total, 'tenant')} whose own {Row(budget).name} replaces it"
        messages.warning(request, f"{exempt}: {names}.")


def _counted_for(row: Row) -> str:
    return f"Counted for: {row.counts}. " if row.budget.per in ("user", "key") else ""


def _consequence(row: Row) -> str:
    if row.budget.mode == Budget.Mode.OBSERVE:
        return "It refuses nothing, so no call is affected. Its count of what it would have refused is lost."
    replaced = " Any budget that it replaced applies again." if row.budget.tenant_id else ""
    if row.is_credit:
        return f"The tenant then needs no credit.{replaced} Its top-ups are kept, and count again with the next one."
    return f"From the next call, it limits nothing.{replaced} What has been spent stays counted."


def _observed(budget: Budget) -> dict[str, Any]:
    """What it would have refused while it observed, by whom and by day."""
    first = clock.now().date() - timedelta(days=OBSERVED_DAYS - 1)
    counted: QuerySet[Any, Any] = ObservedTotal.objects.filter(budget_id=budget.pk, date__gte=first)
    by_day = list(counted.values("date").annotate(**SUMS).order_by("-date"))
    most = counted.exclude(tenant_id=GLOBAL).values("tenant_id", "subject").annotate(**SUMS)
    return {
        "days": OBSERVED_DAYS,
        "by_day": by_day,
        "total": {name: sum(day[name] for day in by_day) for name in SUMS},
        "by_subject": [
            row | {"user": subjects.user_of(row["subject"]), "key": subjects.key_of(row["subject"])}
            for row in most.order_by("-refused", "tenant_id", "subject")[:MOST_OBSERVED]
        ],
    }
