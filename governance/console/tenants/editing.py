"""Creating and changing a tenant. The ceiling's page shares the parts that work on any payer."""

from datetime import datetime

from django.contrib import messages
from django.forms import Form
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import escape

from governance.console.access import Request, allow
from governance.console.forms import posted, problems_on
from governance.console.once import once
from governance.console.templatetags.console import duration, moment_text, money
from governance.console.tenants.forms import (
    ChangeExtraForm,
    ChangeForm,
    EditTenantForm,
    ExtraForm,
    NewTenantForm,
    PayerForm,
)
from governance.ledger.budgets.services import priced_name
from tenants import clock, days, services
from tenants.errors import Problem
from tenants.fields import zone_named, zone_names
from tenants.models import GLOBAL, Payer, Tenant

APPLIES = "Saved. It applies from the next call."


@allow(get="admin", post="admin")
def create(request: Request) -> HttpResponse:
    form = NewTenantForm(posted(request), initial={"plan": request.GET.get("plan")})
    if form.is_valid():
        with problems_on(form):
            values = dict(form.cleaned_data)
            tenant = services.create_tenant(actor=request.user.email, slug=values.pop("slug"), values=values)
            messages.success(request, f"Created {tenant}.")
            doubt_allowed_models(request, form)
            return redirect(f"/tenants/{tenant.slug}")
    page = {"title": "New tenant", "button": "Create tenant", "back": "/tenants"}
    return render(request, "console/tenants/form.html", page | payer_form_context(form, None))


@allow(get="admin", post="admin")
def edit(request: Request, slug: str) -> HttpResponse:
    tenant, back = get_tenant(slug), f"/tenants/{slug}"
    form = EditTenantForm(posted(request), initial=EditTenantForm.initial_for(tenant))
    if save_payer(request, form, slug):
        doubt_allowed_models(request, form)
        return redirect(back)
    page = {"title": f"Edit {tenant}", "button": "Save", "back": back}
    return render(request, "console/tenants/form.html", page | payer_form_context(form, tenant))


@allow(get="operator", post="operator")
def change_extra(request: Request, slug: str = GLOBAL) -> HttpResponse:
    payer, back = services.get_payer(slug), _page_of(slug)
    today = days.billing_day(payer, clock.now()).date
    saved = {services.EXTRA: days.extra_on(payer, today), "version": payer.version}
    form = ChangeExtraForm(posted(request), initial=saved)
    if save_payer(request, form, slug):
        return redirect(back)
    lead = f"For {'the ceiling' if slug == GLOBAL else payer}. What has been spent stays spent."
    context = {"title": "Change what was added for today", "lead": lead, "form": form, "button": "Save", "back": back}
    return render(request, "console/form.html", context)


@allow(get="admin")
def next_reset(request: Request) -> HttpResponse:
    payer = services.get_payer(request.GET["of"]) if request.GET.get("of") else None
    return HttpResponse(escape(_reset_sentence(payer, request.GET.get("timezone", "").strip(), clock.now())))


def get_tenant(slug: str) -> Tenant:
    if tenant := Tenant.objects.filter(slug=slug).first():
        return tenant
    raise Problem("not_found", f"There is no tenant named {slug!r}.")


def payer_form_context(form: PayerForm, payer: Payer | None) -> dict[str, object]:
    return {"form": form, "payer": payer, "next_reset": _reset_sentence(payer, form["timezone"].value(), clock.now())}


def save_payer(request: Request, form: ChangeForm, slug: str) -> bool:
    if form.is_valid():
        with problems_on(form):
            services.update_payer(actor=request.user.email, slug=slug, **form.change())
            messages.success(request, APPLIES)
            return True
    return False


def add_extra(request: Request, form: ExtraForm, slug: str) -> bool:
    if form.is_valid():
        with problems_on(form), once(request, back=_page_of(slug)):
            usd, reason = form.cleaned_data["usd"], form.cleaned_data["note"]
            services.add_for_today(actor=request.user.email, slug=slug, usd=usd, reason=reason)
            messages.success(request, f"Added {money(usd)} to today’s limit.")
            return True
    return False


def doubt_allowed_models(request: Request, form: Form) -> None:
    """A mistyped name turns away the model that was meant. It is saved, since it may be a provider's own name."""
    if unpriced := [name for name in form.cleaned_data["allowed_models"] or () if not priced_name(name)]:
        advice = "Check the spelling, since every model that is not on the list is refused."
        messages.warning(request, f"No price is listed for {', '.join(unpriced)}. {advice}")


def _page_of(slug: str) -> str:
    return "/settings" if slug == GLOBAL else f"/tenants/{slug}"


def _reset_sentence(payer: Payer | None, zone: str, now: datetime) -> str:
    if (zone := zone_named(zone)) not in zone_names():
        return "Type a city, and choose its zone from the list."
    ordinary = day = days.billing_day(Tenant(timezone=zone), now)
    if payer:
        day = days.billing_day(payer, now)
        day = day if zone == payer.timezone else days.pinned_day(services.unchanged_day(payer, now), zone)
        day = day if day.resets_at > now else ordinary
    wait = duration((day.resets_at - now).total_seconds() // 60 * 60)
    caveat = "" if day == ordinary else " A change of zone never cuts the open day short. Later days end at midnight."
    return f"The day next resets on {moment_text(day.resets_at, zone)}, in {wait}.{caveat}"
