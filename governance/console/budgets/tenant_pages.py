"""A tenant's budgets for users and keys, and its prepaid credit."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.budgets import rows
from governance.console.budgets.forms import CreditForm, SubjectForm
from governance.console.forms import posted, problems_on
from governance.console.once import once
from governance.console.paging import keyset
from governance.console.templatetags.console import money
from governance.console.tenants.editing import get_tenant
from governance.ledger.budgets import credits


@allow(get="viewer")
def budgets(request: Request, slug: str) -> HttpResponse:
    tenant, form = get_tenant(slug), SubjectForm(request.GET)
    context: dict[str, object] = {"tenant": tenant, "form": form}
    if form.is_valid() and any(form.cleaned_data.values()):
        context |= {"rows": rows.of_tenant(tenant, **form.cleaned_data), **form.cleaned_data}
    else:
        page = keyset(request, rows.for_single_subjects(tenant))
        context |= {"rows": rows.with_meters(page.rows), "page": page}
    return render(request, "console/budgets/subjects.html", context)


@allow(get="viewer", post="admin")
def credit(request: Request, slug: str) -> HttpResponse:
    tenant, form = get_tenant(slug), CreditForm(posted(request))
    if form.is_valid():
        with problems_on(form), once(request, back=request.path):
            usd, takes_back = form.cleaned_data["usd"], "take_back" in request.POST
            change = {"usd": -usd if takes_back else usd, "reason": form.cleaned_data["note"]}
            credits.add_credit(actor=request.user.email, slug=slug, **change)
            messages.success(request, f"{'Took back' if takes_back else 'Added'} {money(usd)} of credit.")
            return redirect(request.path)
    meter = next((row.meter for row in rows.of_tenant(tenant) if row.is_credit), None)
    context = {"tenant": tenant, "form": form, "credit": meter, "page": keyset(request, tenant.credits.all())}
    return render(request, "console/budgets/credit.html", context | {"balance_usd": credits.balance(slug)})
