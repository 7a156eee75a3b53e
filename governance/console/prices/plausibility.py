"""Prices that are allowed, but more often a slip than meant."""

import difflib
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from governance.console.templatetags.console import moment_text
from governance.ledger.models import UsageTotal
from governance.ledger.reads.reports import usage_rows
from governance.pricing import selectors
from governance.pricing.models import Price, Provider
from governance.pricing.names import provider_id
from governance.pricing.services import implausibly_high
from tenants import clock
from tenants.money import dollars

LOWEST_PLAUSIBLE_PER_MTOK = Decimal("0.001")
LATELY = timedelta(days=30)
STARTS_NOW = "That start is in the past, so the price is in force from now. Calls already charged keep their price."


def used_lately() -> QuerySet[UsageTotal]:
    return usage_rows(first=clock.now().date() - LATELY, last=None, by_tenant=False)


def scheduled_notice(later: Price) -> str:
    rates = f"{dollars(later.input_per_mtok)} in and {dollars(later.output_per_mtok)} out"
    return f"A scheduled price of {rates} takes over on {moment_text(later.effective_from)}."


class Doubts:
    """Asks the database once, however many prices it is shown."""

    def about(self, values: Mapping[str, Any]) -> dict[str, str]:
        """A question for each doubtful field."""
        provider, model = (values.get(name, "").lower() for name in ("provider", "model"))
        found = self.about_names(provider, model)
        for name, rate in values.items():
            if name.endswith("_per_mtok") and rate:
                if implausibly_high(rate):
                    found[name] = f"{dollars(rate)} for a million tokens is unusually high."
                elif rate < LOWEST_PLAUSIBLE_PER_MTOK:
                    found[name] = f"{dollars(rate)} looks like the price of one token, not of a million."
        return {name: f"{doubt} Is that meant?" for name, doubt in found.items()}

    def about_names(self, provider: str, model: str) -> dict[str, str]:
        """Why a price under these names may never apply."""
        if provider and provider not in self._providers:
            close = difflib.get_close_matches(provider_id(provider), self._providers, n=1)
            unknown = f"No provider is called {provider}{f' (there is {close[0]})' if close else ''}"
            return {"provider": f"{unknown}, so this applies only to reservations that send that name."}
        if provider and (priced_as := self._priced_as.get(provider, {}).get(model)):
            return {"model": f"The provider {provider} is set to price {model} as {priced_as}, so this does not apply."}
        return {}

    @cached_property
    def _providers(self) -> set[str]:
        return selectors.known_providers() | set(used_lately().values_list("provider", flat=True).distinct())

    @cached_property
    def _priced_as(self) -> dict[str, dict[str, str]]:
        return dict(Provider.objects.values_list("slug", "models"))
