"""Reading prices, outside the ledger's writer."""

from datetime import datetime

import msgspec
from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet

from governance.pricing.catalog import LOAD_SQL, Catalog
from governance.pricing.models import Price
from governance.pricing.rates import Rates
from tenants import clock
from tenants.fields import storable


def find_rates(model: str, provider: str | None = None) -> Rates | None:
    """The row that would price a call now."""
    catalog = Catalog()
    load(catalog, catalog.missing(model=model, provider=provider))
    return catalog.rates(model, provider, clock.now())


def load(catalog: Catalog, keys: list[str]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT ({LOAD_SQL.replace('$1', '%s')})::text", [msgspec.json.encode(keys).decode()])
        catalog.fill(keys, cursor.fetchone()[0].encode())


def in_force(at: datetime) -> QuerySet[Price]:
    """The latest row of each source, provider and model, unless it has ended."""
    begun = Price.objects.filter(effective_from__lte=at)
    successors = begun.filter(
        Q(effective_from__gt=OuterRef("effective_from")) | Q(id__gt=OuterRef("id")),
        effective_from__gte=OuterRef("effective_from"),
        source=OuterRef("source"),
        provider=OuterRef("provider"),
        model=OuterRef("model"),
    )
    return begun.filter(~Exists(successors)).exclude(effective_until__lte=at)


def current_prices(search: str = "") -> QuerySet[Price]:
    """The rows in force, less the bundled ones that an operator has overridden, with the operator's first."""
    prices = in_force(clock.now())
    overrides = prices.filter(
        Q(provider=OuterRef("provider")) | Q(provider=""),
        source=Price.Source.OPERATOR,
        source__gt=OuterRef("source"),  # Only a bundled row is overridden.
        model=OuterRef("model"),
    )
    return _matching(prices.filter(~Exists(overrides)), search).order_by("-source", "model", "provider")


def scheduled_prices(search: str = "") -> QuerySet[Price]:
    """The rows that have yet to take effect, soonest first."""
    return _matching(Price.objects.filter(effective_from__gt=clock.now()), search).order_by("effective_from", "id")


def history(provider: str | None, model: str) -> QuerySet[Price]:
    """Every row of that model at that provider or for any provider, newest first."""
    prices = Price.objects.filter(provider__in={storable(provider or "").lower(), ""}, model=storable(model).lower())
    return prices.order_by("-effective_from", "-id")


def _matching(prices: QuerySet[Price], search: str) -> QuerySet[Price]:
    for word in storable(search).lower().split()[:10]:
        prices = prices.filter(Q(model__contains=word) | Q(provider__contains=word) | Q(names__contains=[word]))
    return prices
