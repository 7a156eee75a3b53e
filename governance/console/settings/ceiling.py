from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.budgets import rows
from governance.console.forms import Dollars, posted
from governance.console.tenants.editing import add_extra, payer_form_context, save_payer
from governance.console.tenants.forms import ChangeForm, ExtraForm, PayerForm
from governance.ledger.reads.reports import today_of
from tenants import clock
from tenants.models import GLOBAL, Ceiling


class CeilingForm(PayerForm, ChangeForm):
    new_tenant_limit_usd = Dollars(
        label="Daily limit for unknown tenants (optional)",
        required=False,
        help_text="With an amount, a tenant is created the first time that a call names it. Empty refuses such calls.",
    )


@allow(get="viewer", post="admin")
def ceiling(request: Request) -> HttpResponse:
    saved = Ceiling.objects.get()
    form = CeilingForm(posted(request), initial=CeilingForm.initial_for(saved))
    return redirect("/settings") if save_payer(request, form, GLOBAL) else _page(request, saved, form, ExtraForm())


@allow(post="operator")
def extra(request: Request) -> HttpResponse:
    form = ExtraForm(request.POST)
    if add_extra(request, form, GLOBAL):
        return redirect("/settings")
    saved = Ceiling.objects.get()
    return _page(request, saved, CeilingForm(initial=CeilingForm.initial_for(saved)), form)


def _page(request: Request, saved: Ceiling, form: CeilingForm, extra_form: ExtraForm) -> HttpResponse:
    others = [row for row in rows.of_installation() if not row.is_daily_limit]
    context = {"today": today_of([saved], clock.now())[GLOBAL], "extra_form": extra_form, "rows": others}
    return render(request, "console/settings/ceiling.html", context | payer_form_context(form, saved))
