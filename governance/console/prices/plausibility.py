"""Rates that are allowed, but more often a slip than meant."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from governance.pricing.services import implausibly_high
from tenants.money import dollars

LOWEST_PLAUSIBLE_PER_MTOK = Decimal("0.001")


def doubts(values: Mapping[str, Any]) -> dict[str, str]:
    """A question for each such field."""
    found = {}
    for name, rate in values.items():
        if name.endswith("_per_mtok") and rate:
            if implausibly_high(rate):
                found[name] = f"{dollars(rate)} for a million tokens is unusually high. Is that meant?"
            elif rate < LOWEST_PLAUSIBLE_PER_MTOK:
                found[name] = f"{dollars(rate)} looks like the price of one token, not of a million. Is that meant?"
    return found
