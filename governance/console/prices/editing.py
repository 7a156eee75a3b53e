"""Adding, overriding and withdrawing a model's price."""

from typing import Any

from django.contrib import messages
from django.core.validators import EMPTY_VALUES
from django.forms import Form
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.confirming import confirmation
from governance.console.forms import posted, problems_on, version_of
from governance.console.prices.forms import NewPriceForm, RevisePriceForm, offer_to_cancel
from governance.console.prices.plausibility import STARTS_NOW, scheduled_notice
from governance.pricing import selectors, services
from governance.pricing.models import Price
from tenants import audit, clock
from tenants.editing import check_version
from tenants.lock import ledger_lock


@allow(get="admin", post="admin")
def create(request: Request) -> HttpResponse:
    form = NewPriceForm(posted(request), initial={"model": request.GET.get("model")})
    if form.is_valid():
        with problems_on(form):
            values = {name: value for name, value in form.cleaned_data.items() if value not in EMPTY_VALUES}
            price = services.add_price(actor=request.user.email, values=values)
            if any(getattr(price, name) not in EMPTY_VALUES for name in services.RATE_FIELDS if name not in values):
                messages.info(request, "What you left empty was kept from the price that this model had.")
            return _saved(request, price, values)
    lead = "If the model already has a price, whatever you leave empty stays as it is."
    context = {"title": "New price", "lead": lead, "form": form, "button": "Add price", "back": "/prices"}
    return render(request, "console/prices/form.html", context)


@allow(get="admin", post="admin")
def revise(request: Request, price_id: int) -> HttpResponse:
    price, now = services.get_price(price_id), clock.now()
    initial: dict[str, object] = {"version": _version(price)}
    if price.effective_from > now:
        initial["effective_from"] = price.effective_from
    else:  # A revision starts from the operator's latest row, so that is what the form must show.
        own = selectors.in_force(now).filter(source=Price.Source.OPERATOR, provider=price.provider, model=price.model)
        price = own.first() or price
    form = RevisePriceForm(posted(request), initial=initial | audit.snapshot(price, services.RATE_FIELDS))
    offer_to_cancel(form, scheduled := list(selectors.scheduled_after(price)))
    if form.is_valid():
        with problems_on(form), ledger_lock():
            check_version(_version(price), form.cleaned_data["version"])
            values = form.edited()
            if values.pop("cancel", False):
                _cancel(request, scheduled)
            return _saved(
                request, services.revise_price(actor=request.user.email, price_id=price.pk, values=values), values
            )
    verb = "Override" if price.source == Price.Source.BUNDLED else "Change"
    lead = "Your price wins over the bundled one, through upgrades too, until you withdraw it."
    context = {"title": f"{verb} {price}", "lead": lead, "form": form, "button": "Save price"}
    return render(request, "console/prices/form.html", context | {"back": f"/prices/{price.pk}"})


@allow(get="admin", post="admin")
def withdraw(request: Request, price_id: int) -> HttpResponse:
    price, form = services.get_price(price_id), Form(posted(request))
    offer_to_cancel(form, scheduled := list(selectors.scheduled_after(price)))
    if form.is_valid():
        with ledger_lock():
            services.withdraw_price(actor=request.user.email, price_id=price_id)
            if form.cleaned_data.get("cancel"):
                _cancel(request, scheduled)
        messages.success(request, f"Withdrew your price for {price}.")
        for later in selectors.scheduled_after(price):
            messages.warning(request, f"{scheduled_notice(later)} You can cancel it under Future prices.")
        return redirect("/prices")
    consequence = "The bundled price applies again. If this model has none, calls to it are refused."
    if price.effective_from > clock.now():
        consequence = "It has not begun, so the present price simply stays in force."
    title = f"Withdraw your price for {price}?"
    return confirmation(request, title, consequence, button="Withdraw price", back=f"/prices/{price_id}", form=form)


def _cancel(request: Request, scheduled: list[Price]) -> None:
    for price in scheduled:
        services.withdraw_price(actor=request.user.email, price_id=price.pk)


def _version(price: Price) -> int:
    return version_of(*selectors.history(price.provider, price.model).values_list("id", "effective_until"))


def _saved(request: Request, price: Price, values: dict[str, Any]) -> HttpResponse:
    messages.success(request, f"Saved the price of {price}.")
    if (asked := values.get("effective_from")) and asked < price.effective_from:
        messages.warning(request, STARTS_NOW)
    return redirect(f"/prices/{price.pk}")
