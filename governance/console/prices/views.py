"""Reading prices."""

from datetime import datetime

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from governance.console.access import Request, allow
from governance.console.paging import by_position
from governance.console.prices.forms import RATE_LABELS, SearchForm
from governance.console.prices.plausibility import Doubts, scheduled_notice, used_lately
from governance.ledger.models import UnpricedModel
from governance.pricing import selectors, services
from governance.pricing.models import Price
from tenants import clock

COMMON_PROVIDERS = ("anthropic", "openai")
UNPRICED_CHECKED = 100
UNPRICED_SHOWN = 8
HISTORY_SHOWN = 100


@allow(get="viewer")
def index(request: Request) -> HttpResponse:
    form = SearchForm(request.GET)
    prices = selectors.current_prices(form.cleaned_data["q"] if form.is_valid() else "").defer("details")
    # Of well over a thousand rows, those that matter come first.
    lately = used_lately()
    used = Q(model__in=lately.values("model"), provider__in=lately.values("provider"))
    prices = prices.annotate(used=used, common=Q(provider__in=COMMON_PROVIDERS))
    prices = prices.order_by("-source", "-used", "-common", "-from_maker", "model", "provider")
    page = by_position(request, lambda start, end: prices[start:end])
    return render(request, "console/prices/index.html", {"form": form, "page": page, "unpriced": _still_unpriced()})


@allow(get="viewer")
def future(request: Request) -> HttpResponse:
    page = by_position(request, lambda start, end: selectors.scheduled_prices()[start:end])
    return render(request, "console/prices/future.html", {"page": page})


@allow(get="viewer")
def detail(request: Request, price_id: int) -> HttpResponse:
    price, now = services.get_price(price_id), clock.now()
    history = list(selectors.history(price.provider, price.model)[:HISTORY_SHOWN])
    live = list(selectors.in_force(now).filter(model=price.model, provider__in=(price.provider, "")))
    context = {
        "price": price,
        "standing": _standing(price, live, now),
        "rates": [
            (label, getattr(price, f"{name}_per_mtok"), getattr(price, f"long_{name}_per_mtok"))
            for name, label in RATE_LABELS.items()
        ],
        "tiers": price.tier_multipliers.items(),
        "aliases": [name for name in price.names if name != price.model],
        "history": [(row, _standing(row, live, now)) for row in history],
    }
    if context["standing"] != "Ended":
        context["scheduled"] = [(row, scheduled_notice(row)) for row in selectors.scheduled_after(price)]
        context["doubts"] = Doubts().about_names(price.provider, price.model).values()
    return render(request, "console/prices/detail.html", context)


def _standing(price: Price, live: list[Price], now: datetime) -> str:
    if price.effective_from > now:
        return "Future"
    if price not in live:
        return "Ended"
    overridden = price.source == Price.Source.BUNDLED and any(row.source == Price.Source.OPERATOR for row in live)
    return "Overridden" if overridden else "In force"


def _still_unpriced() -> list[UnpricedModel]:
    """The models that agents asked for most lately, less those that have been given a price since."""
    asked = list(UnpricedModel.objects.order_by("-asked_at")[:UNPRICED_CHECKED])
    now = clock.now()
    prices = selectors.pricing_rows([(row.model, "", now) for row in asked])
    return [row for row, price in zip(asked, prices, strict=True) if price is None][:UNPRICED_SHOWN]
