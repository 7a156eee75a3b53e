from django import forms
from django.contrib import messages
from django.db.models import Count, Prefetch
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.budgets.rows import Row
from governance.console.confirming import confirmation
from governance.console.forms import posted, problems_on
from governance.console.paging import keyset
from governance.console.templatetags.console import counted
from governance.console.tenants import listing
from governance.console.tenants.editing import APPLIES, doubt_allowed_models
from governance.console.tenants.forms import AllowedModels, ChangeForm, ReasonForm, slug_field
from governance.ledger.budgets import plans
from governance.ledger.reads import fullness
from tenants import clock
from tenants.models import Budget, Plan, Tenant

TENANTS_SHOWN = 10


class PlanForm(forms.Form):
    name = forms.CharField(label="Name (optional)", max_length=200, required=False)
    allowed_models = AllowedModels("Empty allows every model.")


class NewPlanForm(PlanForm):
    slug = slug_field("What your code calls this plan, such as pro.")
    field_order = ["slug"]


class EditPlanForm(PlanForm, ChangeForm):
    field_order = ["name", "allowed_models"]


@allow(get="viewer")
def index(request: Request) -> HttpResponse:
    with_budgets = Plan.objects.prefetch_related(Prefetch("budgets", Budget.objects.order_by("id")))
    page = keyset(request, with_budgets, key="slug")
    on_plans = Tenant.objects.filter(plan__in=page.rows, archived=False)
    tenants = dict(on_plans.values_list("plan_id").annotate(Count("slug")))
    rows = [(plan, list(map(Row, plan.budgets.all())), tenants.get(plan.slug, 0)) for plan in page.rows]
    return render(request, "console/plans/index.html", {"page": page, "rows": rows})


@allow(get="viewer")
def detail(request: Request, plan: str) -> HttpResponse:
    saved, now = plans.get_plan(plan), clock.now()
    ranking = fullness.ranked(now, plan=plan, end=TENANTS_SHOWN)
    context = {
        "plan": saved,
        "rows": list(map(Row, saved.budgets.order_by("id"))),
        "tenants": listing.with_fullest(ranking.slugs),
        "total": ranking.total,
        "archived": saved.tenants.filter(archived=True).count(),
    }
    return render(request, "console/plans/detail.html", context)


@allow(get="admin", post="admin")
def create(request: Request) -> HttpResponse:
    form = NewPlanForm(posted(request))
    if form.is_valid():
        with problems_on(form):
            values = dict(form.cleaned_data)
            plan = plans.create_plan(actor=request.user.email, slug=values.pop("slug"), values=values)
            messages.success(request, f"Created {plan}. Now give it a budget.")
            doubt_allowed_models(request, form)
            return redirect(f"/plans/{plan.slug}")
    page = {"title": "New plan", "form": form, "button": "Create plan", "back": "/plans"}
    return render(request, "console/form.html", page)


@allow(get="admin", post="admin")
def edit(request: Request, plan: str) -> HttpResponse:
    saved, back = plans.get_plan(plan), f"/plans/{plan}"
    form = EditPlanForm(posted(request), initial={n: getattr(saved, n) for n in (*plans.PLAN_FIELDS, "version")})
    if form.is_valid():
        with problems_on(form):
            plans.update_plan(actor=request.user.email, slug=plan, **form.change())
            messages.success(request, APPLIES)
            doubt_allowed_models(request, form)
            return redirect(back)
    return render(
        request, "console/form.html", {"title": f"Edit {saved}", "form": form, "button": "Save", "back": back}
    )


@allow(get="admin", post="admin")
def delete(request: Request, plan: str) -> HttpResponse:
    saved, form, back = plans.get_plan(plan), ReasonForm(posted(request)), f"/plans/{plan}"
    if tenants := saved.tenants.count():
        messages.warning(request, f"{saved} cannot be deleted while it has {counted(tenants, 'tenant')}.")
        return redirect(back)
    if form.is_valid():
        plans.delete_plan(actor=request.user.email, slug=plan, **form.cleaned_data)
        messages.success(request, f"Deleted {saved}.")
        return redirect("/plans")
    consequence = "No tenant is on it. Its budgets are deleted with it, and its past usage stays in the reports."
    return confirmation(request, f"Delete the plan {saved}?", consequence, button="Delete plan", back=back, form=form)
