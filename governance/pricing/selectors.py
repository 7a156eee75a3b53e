"""Reading prices, outside the ledger's writer."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from django.db import connection
from django.db.models import BooleanField, OuterRef, Q, QuerySet, Subquery
from django.db.models.expressions import RawSQL
from django.db.models.functions import Lower

from governance.pricing.catalog import LOAD_SQL, Catalog, Upstream
from governance.pricing.models import Price, Provider, ToolPrice
from governance.pricing.provider_kinds import SELF_HOSTED
from governance.pricing.rates import Rates
from tenants import clock
from tenants.fields import storable

# One sort, where `in_force` makes a look-up for each row. A join would turn quadratic after a large import, until the
# statistics catch up; an array leaves the planner no such choice.
_CURRENT = """
pricing_price.id = ANY (ARRAY(
    SELECT id FROM (
        SELECT id, source, provider,
            array_agg(provider) FILTER (WHERE source = 'operator') OVER (PARTITION BY model) AS own
        FROM (
            SELECT DISTINCT ON (model, provider, source) id, model, provider, source, effective_until
            FROM pricing_price WHERE effective_from <= %s ORDER BY model, provider, source, effective_from DESC, id DESC
        ) latest WHERE effective_until IS NULL OR effective_until > %s
    ) live WHERE source = 'operator' OR own IS NULL OR NOT own && ARRAY[provider, '']
))
"""


def find_rates(model: str, provider: str | None = None) -> Rates | None:
    """The row that would price a call now."""
    catalog = Catalog()
    while keys := catalog.missing(model=model, provider=provider):
        load(catalog, keys)
    return catalog.rates(model, provider, clock.now())


def pricing_rows(calls: Sequence[tuple[str, str, datetime]]) -> list[Price | None]:
    """The row that would price each (model, provider, moment), in a few queries however many there are."""
    catalog = Catalog()
    while keys := {key for model, provider, _ in calls for key in catalog.missing(model=model, provider=provider)}:
        load(catalog, list(keys))
    ids = [(rates := catalog.rates(*call)) and rates.id for call in calls]
    rows = Price.objects.in_bulk(set(filter(None, ids)))
    return [rows.get(row_id) for row_id in ids]


def find_upstream(slug: str) -> Upstream | None:
    """A provider as the gateway sees it."""
    catalog = Catalog()
    load(catalog, catalog.missing(provider=slug))
    return catalog.provider(slug)


def model_names(provider: Provider) -> list[tuple[str, str, bool]]:
    """Each of a provider's own names, the model that it is priced as, and whether a call to it would be priced."""
    names, now = sorted(provider.models), clock.now()
    rows = pricing_rows([(name, provider.slug, now) for name in names])
    free = provider.free
    return [(name, provider.models[name], free or row is not None) for name, row in zip(names, rows, strict=True)]


def known_providers() -> set[str]:
    """The gateway's providers and their kinds, and those that have bundled prices."""
    bundled = Price.objects.filter(source=Price.Source.BUNDLED).values_list("provider", flat=True).distinct()
    return {*bundled, *Provider.objects.values_list("slug", flat=True), *SELF_HOSTED}


def scheduled_after(price: Price) -> QuerySet[Price]:
    """The operator's rows for the same model and provider that will take this one's place."""
    own = Price.objects.filter(source=Price.Source.OPERATOR, provider=price.provider, model=price.model)
    return own.filter(effective_from__gt=max(price.effective_from, clock.now())).order_by("effective_from")


def tool_key(tool: str) -> str:
    """Names with the same key are one tool. Reports write a tool as tool:NAME, so people type that too."""
    return tool.encode(errors="replace").lower().decode().removeprefix("tool:")


def tool_price(tool: str) -> ToolPrice | None:
    """The row that prices this tool, as `catalog.LOAD_SQL` chooses it."""
    key = tool_key(storable(tool))
    alike = ToolPrice.objects.alias(key=Lower("tool")).filter(key__in=(key, f"tool:{key}"))
    return max(alike, key=lambda row: (row.tool == tool, row.usd_per_call), default=None)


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
    shown = Price.objects.filter(RawSQL(_CURRENT, [clock.now()] * 2, BooleanField()))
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
