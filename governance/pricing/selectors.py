"""Reading prices, outside the ledger's writer."""

from datetime import datetime

import msgspec
from django.db import connection
from django.db.models import OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Concat

from governance.pricing.catalog import LOAD_SQL, Catalog
from governance.pricing.models import Price
from governance.pricing.rates import Rates
from tenants import clock
from tenants.fields import storable

KEY = Concat("provider", Value("/"), "model")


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
    line = begun.filter(source=OuterRef("source"), provider=OuterRef("provider"), model=OuterRef("model"))
    latest = line.order_by("-effective_from", "-id").values("id")[:1]
    return begun.filter(id=Subquery(latest)).exclude(effective_until__lte=at)


def current_prices(search: str = "") -> QuerySet[Price]:
    """The rows in force, less the bundled ones that an operator has overridden, with the operator's first."""
    prices = in_force(clock.now()).alias(key=KEY)
    # NOT IN is hashed. An anti-join turns quadratic after a large import, until the statistics catch up.
    own = prices.filter(source=Price.Source.OPERATOR)
    overridden = Q(model__in=own.filter(provider="").values("model")) | Q(key__in=own.values(overriding=KEY))
    shown = prices.exclude(overridden, source=Price.Source.BUNDLED)
    return _matching(shown, search).order_by("-source", "model", "provider")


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
