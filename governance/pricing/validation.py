"""Checks on what operators enter for prices. Nothing here queries the database."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from django.db import models

from governance.pricing.cost import STANDARD_NAMES
from governance.pricing.models import Price
from governance.pricing.rates import COLUMN_RATES
from tenants.editing import assign
from tenants.errors import invalid

LONG_RATE_FIELDS = tuple(f"long_{name}_per_mtok" for name in COLUMN_RATES)
PRICE_FIELDS = (
    "model",
    "provider",
    *(f"{name}_per_mtok" for name in COLUMN_RATES),
    "effective_from",
    "long_context_threshold",
    *LONG_RATE_FIELDS,
    "tier_multipliers",
    "usd_per_search",
    "usd_per_file_search",
    "context_window",
)
MAX_TIERS = 20
MAX_MULTIPLIER = 100
LAST_YEAR = 2200

# The gateway serves a provider at /{slug}/v1/…, and our own paths have that form under these: /tenants/v1/edit.
RESERVED_SLUGS = frozenset({"api", "ofrep", "static", "tenants", "features", "plans"})

Values = Mapping[str, Any]


def require(values: Values, *names: str) -> None:
    if absent := [name for name in names if values.get(name) in (None, "")]:
        raise invalid(dict.fromkeys(absent, "This field is required."))


def assign_scalars(row: models.Model, values: Values, editable: Collection[str]) -> None:
    """`assign`, for text and numbers only. A float counts as the digits that were typed."""
    odd = [n for n, v in values.items() if isinstance(v, bool) or not isinstance(v, str | int | float | Decimal | None)]
    if odd:
        raise invalid({name: "Must be text or a number." if name in editable else "Unknown field." for name in odd})
    assign(row, {name: str(v) if isinstance(v, float | Decimal) else v for name, v in values.items()}, editable)


def assign_price(price: Price, values: Values, now: datetime) -> None:
    scalars = {name: None if value == "" else value for name, value in values.items()}
    if "tier_multipliers" in scalars:
        price.tier_multipliers = _multipliers(scalars.pop("tier_multipliers"))
    if "effective_from" in scalars:
        price.effective_from = max(now, moment(scalars.pop("effective_from")) or now)
    for name in scalars.keys() & {"model", "provider"}:
        if not isinstance(scalars[name], str | None):
            raise invalid({name: "Must be text."})
        scalars[name] = (scalars[name] or "").strip().lower()
    assign_scalars(price, scalars, PRICE_FIELDS)
    price.names = [price.model]
    has_long_rates = any(getattr(price, name) is not None for name in LONG_RATE_FIELDS)
    if has_long_rates and price.long_context_threshold is None:
        raise invalid({"long_context_threshold": "Long-context rates need the input size above which they apply."})
    if price.long_context_threshold is not None and not has_long_rates:
        raise invalid({"long_input_per_mtok": "Enter the rates that apply above the threshold, or remove it."})


def moment(value: object) -> datetime | None:
    if value is None:
        return None
    try:
        found = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else str(value).strip())
    except ValueError:
        raise invalid({"effective_from": "Enter a date or a time, such as 2027-03-01T00:00:00Z."}) from None
    if found.year > LAST_YEAR:
        raise invalid({"effective_from": f"The year must be {LAST_YEAR} or earlier."})
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def _multipliers(value: object) -> dict[str, str]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) or len(value) > MAX_TIERS:
        raise invalid({"tier_multipliers": f'Give up to {MAX_TIERS} tiers and their factors, as {{"priority": "2"}}.'})
    multipliers = {}
    for name, factor in value.items():
        tier = str(name).strip().lower()
        if not re.fullmatch(r"[a-z0-9_-]{1,32}", tier):
            raise invalid({"tier_multipliers": "A tier's name is up to 32 letters, digits, dashes and underscores."})
        if tier in STANDARD_NAMES:
            raise invalid({"tier_multipliers": f"{tier} is billed at the row's own rates, so it takes no factor."})
        try:
            number = Decimal(str(factor))
            fits = 0 <= number <= MAX_MULTIPLIER and number == round(number, 6)
        except InvalidOperation:
            fits = False
        if not fits:
            raise invalid({"tier_multipliers": f"{tier} needs a number from 0 to {MAX_MULTIPLIER}, to six places."})
        multipliers[tier] = f"{abs(number).normalize():f}"
    return multipliers
