"""What can be imported: the columns of tenants and of prices, and the services that plan and save them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from governance.console.forms import parse_percents
from governance.console.imports import cells
from governance.console.prices.forms import parse_tiers
from governance.console.prices.plausibility import STARTS_NOW, Doubts, scheduled_notice
from governance.pricing import selectors
from governance.pricing import services as pricing
from governance.pricing.models import Price
from tenants import clock, imports
from tenants.errors import Problem
from tenants.models import AuditEntry, Plan, Tenant

Values = dict[str, Any]
Outcomes = Sequence[tuple[object, AuditEntry | None] | Problem]
NO_LIMIT = frozenset({"none", "no limit", "unlimited", "null"})


class Kind(NamedTuple):
    noun: str
    key: str  # The column that names a row.
    amounts: Sequence[str]
    dates: Sequence[str]
    parsers: Mapping[str, Callable[[str], Any]]  # For the other columns.
    aliases: Mapping[str, str]
    unlimited: Sequence[str]  # The columns that may say "none".
    plan: Callable[[str, list[Values]], tuple[Outcomes, Callable[[], None]]]  # Also returns how to save it.
    # Makes the function that says what to check about a row, given its values and what would be saved.
    reviewer: Callable[[], Callable[[Values, Any], list[str]]]


def _plan_tenants(actor: str, rows: list[Values]) -> tuple[Outcomes, Callable[[], None]]:
    # A plan is known by its slug or its name, in any letter case. It may itself be called "unlimited".
    plans = list(Plan.objects.all())
    names = Counter(each.name.casefold() for each in plans)
    meant: dict[str, str | None] = {"none": None}
    meant |= {each.name.casefold(): each.slug for each in plans if names[each.name.casefold()] == 1}
    meant |= {each.slug.casefold(): each.slug for each in plans}
    rows = [row | {"plan": meant.get(row["plan"].casefold(), row["plan"])} if "plan" in row else row for row in rows]
    pairs = [(row.get("slug", ""), {name: value for name, value in row.items() if name != "slug"}) for row in rows]
    plan = imports.plan(actor=actor, rows=pairs)
    return plan.rows, lambda: imports.carry_out(plan)


def _plan_prices(actor: str, rows: list[Values]) -> tuple[Outcomes, Callable[[], None]]:
    def save() -> None:
        for outcome in pricing.import_prices(actor=actor, rows=rows):
            if isinstance(outcome, Problem):
                raise outcome

    return pricing.plan_prices(actor=actor, rows=rows), save


def _review_tenant(values: Values, tenant: Tenant) -> list[str]:
    notes = [] if values["slug"] == tenant.slug else [f"This is the tenant {tenant.slug}, in another letter case."]
    return [*notes, "This tenant is archived, and stays so."] if tenant.archived else notes


def _price_reviewer() -> Callable[[Values, Price], list[str]]:
    doubts, now = Doubts(), clock.now()
    scheduled = {str(row): row for row in selectors.scheduled_prices().filter(source=Price.Source.OPERATOR).reverse()}

    def review(values: Values, price: Price) -> list[str]:
        notes = list(doubts.about(values).values())
        if "effective_from" in values and price.effective_from <= now:
            notes.append(STARTS_NOW)
        if (later := scheduled.get(str(price))) and later.effective_from > price.effective_from:
            notes.append(f"{scheduled_notice(later)} You can cancel it under Future prices.")
        return notes

    return review


TENANTS = Kind(
    noun="tenant",
    key="slug",
    amounts=["daily_limit_usd"],
    dates=[],
    parsers={
        "slug": str,
        "name": str,
        "timezone": str,
        "plan": str,
        "billing_day": cells.whole_number,
        "alert_percents": parse_percents,
        "runs_per_user_per_minute": cells.whole_number,
    },
    aliases={"tenant": "slug", "daily limit": "daily_limit_usd", "limit": "daily_limit_usd", "zone": "timezone"},
    unlimited=["daily_limit_usd", "runs_per_user_per_minute"],
    plan=_plan_tenants,
    reviewer=lambda: _review_tenant,
)
PRICES = Kind(
    noun="price",
    key="model",
    amounts=[name for name in pricing.PRICE_FIELDS if "_per_" in name],
    dates=["effective_from"],
    parsers={
        "model": str,
        "provider": str,
        "long_context_threshold": cells.whole_number,
        "context_window": cells.whole_number,
        "tier_multipliers": parse_tiers,
    },
    aliases={name.removesuffix("_per_mtok"): name for name in pricing.PRICE_FIELDS},
    unlimited=[name for name in pricing.RATE_FIELDS if name not in ("model", "provider")],
    plan=_plan_prices,
    reviewer=_price_reviewer,
)
