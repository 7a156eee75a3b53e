"""Changes to tenants and to the global ceiling."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from tenants import audit, days
from tenants.editing import assign, check_version, differences
from tenants.errors import Problem, invalid
from tenants.lock import ledger_lock
from tenants.models import GLOBAL, AuditEntry, Ceiling, Scope, Tenant

SCOPE_FIELDS = ("timezone", "daily_limit_usd", "alert_percents")
TENANT_FIELDS = ("name", *SCOPE_FIELDS, "runs_per_user_per_minute")
CEILING_FIELDS = (*SCOPE_FIELDS, "new_tenant_limit_usd")
EXTRA = "extra_today_usd"

Values = Mapping[str, Any]


def create_tenant(*, actor: str, slug: str, values: Values) -> Tenant:
    with ledger_lock() as now:
        tenant, entry = _new_tenant(actor, slug, values, now)
        if Tenant.objects.filter(slug=slug).exists():
            taken = f"A tenant named {slug!r} already exists."
            raise Problem("conflict", taken, errors={"slug": taken})
        tenant.save(force_insert=True)
        entry.save()
    return tenant


def update_scope(*, actor: str, slug: str, values: Values, reason: str = "", version: int | None = None) -> Scope:
    """Change a tenant, or the ceiling when `slug` is GLOBAL. `version` is the one that a form was opened at."""
    with ledger_lock() as now:
        scope = get_scope(slug)
        check_version(scope.version, version)
        if entry := _edit(actor, scope, values, now, reason):
            scope.save()
            entry.save()
    return scope


def add_for_today(*, actor: str, slug: str, usd: Decimal, reason: str = "") -> Scope:
    """Add to today's extra, so that two people's additions both count."""
    if not usd.is_finite() or usd <= 0:
        raise invalid({"usd": "Enter an amount above zero."})
    with ledger_lock() as now:
        scope = get_scope(slug)
        extra = days.extra_on(scope, days.billing_day(scope, now).date) + usd
        return update_scope(actor=actor, slug=slug, values={EXTRA: extra}, reason=reason)


def plan_tenants(*, actor: str, rows: Sequence[tuple[str, Values]], now: datetime) -> list["Planned | Problem"]:
    """What creating or updating each (slug, values) would do, with nothing saved."""
    existing = Tenant.objects.in_bulk([slug for slug, _ in rows if "\0" not in slug])
    plans: list[Planned | Problem] = []
    for slug, values in rows:
        try:
            if tenant := existing.get(slug):
                plans.append((tenant, _edit(actor, tenant, values, now, "")))
            else:
                plans.append(_new_tenant(actor, slug, values, now))
        except Problem as problem:
            plans.append(problem)
    return plans


Planned = tuple[Tenant, AuditEntry | None]  # No entry: the tenant is already like that.


def get_scope(slug: str) -> Scope:
    scope = Ceiling.objects.get() if slug == GLOBAL else Tenant.objects.filter(slug=slug).first()
    if scope is None:
        raise Problem("not_found", f"There is no tenant named {slug!r}.")
    return scope


def _new_tenant(actor: str, slug: str, values: Values, now: datetime) -> tuple[Tenant, AuditEntry]:
    if "daily_limit_usd" not in values:
        raise invalid({"daily_limit_usd": "This field is required. Null means no limit."})
    tenant = Tenant(created_at=now)
    assign(tenant, {"slug": slug, "timezone": values.get("timezone", tenant.timezone)}, ("slug", "timezone"))
    _apply(tenant, values, now)
    return tenant, audit.entry(at=now, actor=actor, action="tenant.create", target=slug, after=_shown(tenant, now))


def _edit(actor: str, scope: Scope, values: Values, now: datetime, reason: str) -> AuditEntry | None:
    shown = _shown(scope, now)
    _apply(scope, values, now)
    before, after = differences(shown, _shown(scope, now))
    if not after:
        return None
    scope.version += 1
    action, target = ("global.update", "global") if scope.slug == GLOBAL else ("tenant.update", scope.slug)
    return audit.entry(at=now, actor=actor, action=action, target=target, reason=reason, before=before, after=after)


def _apply(scope: Scope, values: Values, now: datetime) -> None:
    open_day, zone = days.billing_day(scope, now), scope.timezone
    assign(scope, {name: value for name, value in values.items() if name != EXTRA}, _fields(scope))
    scope.alert_percents = sorted(set(scope.alert_percents))
    if scope.timezone != zone:
        scope.pinned_date, scope.pinned_until = days.pinned_day(open_day, scope.timezone)
    if EXTRA in values:
        try:
            assign(scope, {"extra_usd": values[EXTRA]}, ("extra_usd",))
        except Problem as problem:
            raise invalid({EXTRA: problem.extra["errors"]["extra_usd"]}) from None
        scope.extra_date = open_day.date


def _fields(scope: Scope) -> tuple[str, ...]:
    return CEILING_FIELDS if isinstance(scope, Ceiling) else TENANT_FIELDS


def _shown(scope: Scope, now: datetime) -> dict[str, Any]:
    return {**audit.snapshot(scope, _fields(scope)), EXTRA: days.extra_on(scope, days.billing_day(scope, now).date)}
