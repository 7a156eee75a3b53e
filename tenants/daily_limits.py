"""`daily_limit_usd` is a short way to read and write one budget: the plain day of a tenant or of the installation."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from tenants.models import DAILY, GLOBAL, Budget, Payer, Tenant


def _is_daily(table: str) -> str:
    return " AND ".join(f"{table}.{column} = '{value}'" for column, value in DAILY.items())


_OWN = f"own.tenant_id = given.slug AND own.per = 'tenant' AND {_is_daily('own')}"


def of_plans() -> dict[str | None, Decimal]:
    return dict(Budget.objects.filter(plan__isnull=False, per="tenant", **DAILY).values_list("plan_id", "limit_usd"))


def in_force(payer: Payer, planned: Mapping[str | None, Decimal]) -> Decimal | None:
    """`planned` is from `of_plans`."""
    own = payer.daily_limit_usd
    return planned.get(payer.plan_id) if own is None and isinstance(payer, Tenant) else own


def save(payer: Payer, now: datetime) -> None:
    own: dict[str, Any] = {"tenant": None, "per": "all"} if payer.slug == GLOBAL else {"tenant": payer, "per": "tenant"}
    budget = Budget.objects.filter(**own, **DAILY).first()
    if payer.daily_limit_usd is None:
        Budget.objects.filter(**own, **DAILY).delete()
    elif budget is None:
        Budget.objects.create(**own, **DAILY, limit_usd=payer.daily_limit_usd, created_at=now)
    elif budget.limit_usd != payer.daily_limit_usd:
        budget.limit_usd, budget.version = payer.daily_limit_usd, budget.version + 1
        budget.save()


def adding(given: str) -> str:
    """SQL that gives each tenant in `given`, a table of slug and daily_limit_usd, that limit unless it has one."""
    return f"""INSERT INTO tenants_budget (tenant_id, per, limit_usd, version, created_at, {", ".join(DAILY)})
        SELECT slug, 'tenant', daily_limit_usd, 1, spendbrake_now(), {", ".join(f"'{v}'" for v in DAILY.values())}
        FROM {given} WHERE daily_limit_usd IS NOT NULL ON CONFLICT DO NOTHING"""


def saving(given: str) -> list[str]:
    """As `adding`, but the limits that they have are changed or removed too."""
    return [
        f"DELETE FROM tenants_budget own USING {given} given WHERE {_OWN} AND daily_limit_usd IS NULL",
        f"""UPDATE tenants_budget own SET limit_usd = daily_limit_usd, version = own.version + 1
            FROM {given} given WHERE {_OWN} AND limit_usd <> daily_limit_usd""",
        adding(given),
    ]
