"""Changes to tenants and to the global ceiling."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db import connection

from tenants import audit, crowding, daily_limits, days, months
from tenants.editing import assign, assign_as, check_version, differences
from tenants.errors import Problem, invalid
from tenants.fields import zone_named
from tenants.lock import ledger_lock
from tenants.models import GLOBAL, AuditEntry, Budget, Ceiling, Payer, Plan, Tenant
from tenants.slugs import stored_slug, stored_slugs

PAYER_FIELDS = ("timezone", "billing_day", "daily_limit_usd", "alert_percents")
TENANT_FIELDS = ("name", *PAYER_FIELDS, "runs_per_user_per_minute", "plan", "allowed_models", "archived")
CEILING_FIELDS = (*PAYER_FIELDS, "new_tenant_limit_usd")
EXTRA = "extra_today_usd"
LIMIT = "daily_limit_usd"

Values = Mapping[str, Any]


def create_tenant(*, actor: str, slug: str, values: Values) -> Tenant:
    with ledger_lock() as now:
        tenant, entry = _new_tenant(actor, slug, values, now, _plan_slugs())
        if twin := Tenant.objects.filter(slug=stored_slug(slug)).first():
            taken = f"A tenant named {twin.slug!r} already exists{', and is archived' if twin.archived else ''}."
            raise Problem("conflict", taken, errors={"slug": taken})
        tenant.save(force_insert=True)
        _finish(tenant, entry, now)
    return tenant


def update_payer(*, actor: str, slug: str, values: Values, reason: str = "", version: int | None = None) -> Payer:
    """Change a tenant, or the ceiling when `slug` is GLOBAL. `version` is the one that a form was opened at."""
    with ledger_lock() as now:
        payer = get_payer(slug)
        check_version(payer.version, version)
        if entry := _edit(actor, payer, values, now, reason, _plan_slugs()):
            payer.save()
            _finish(payer, entry, now)
    return payer


def add_for_today(*, actor: str, slug: str, usd: Decimal, reason: str = "") -> Payer:
    """Add to today's extra, so that two people's additions both count."""
    if not usd.is_finite() or usd <= 0:
        raise invalid({"usd": "Enter an amount above zero."})
    with ledger_lock() as now:
        payer = get_payer(slug)
        extra = days.extra_on(payer, days.billing_day(payer, now).date) + usd
        return update_payer(actor=actor, slug=slug, values={EXTRA: extra}, reason=reason)


def plan_tenants(*, actor: str, rows: Sequence[tuple[str, Values]], now: datetime) -> list[Planned | Problem]:
    """What creating or updating each (slug, values) would do, with nothing saved."""
    stored = stored_slugs(slug for slug, _ in rows)
    existing = Tenant.objects.in_bulk(stored.values())
    known = _plan_slugs()
    plans: list[Planned | Problem] = []
    for slug, values in rows:
        try:
            if tenant := existing.get(stored.get(slug, "")):
                plans.append((tenant, _edit(actor, tenant, values, now, "", known)))
            else:
                plans.append(_new_tenant(actor, slug, values, now, known))
        except Problem as problem:
            plans.append(problem)
    return plans


Planned = tuple[Tenant, AuditEntry | None]  # No entry: the tenant is already like that.


def get_payer(slug: str) -> Payer:
    payer = Ceiling.objects.get() if slug == GLOBAL else Tenant.objects.filter(slug=slug).first()
    if payer is None:
        raise Problem("not_found", f"There is no tenant named {slug!r}.")
    return payer


def unchanged_day(payer: Payer, now: datetime) -> days.Day:
    """The open day as it was before any change of zone, so that changing the zone back leaves it as it was."""
    day = days.billing_day(payer, now)
    is_pinned = payer.pinned_until is not None and now < payer.pinned_until
    return day._replace(resets_at=payer.unpinned_end) if is_pinned and payer.unpinned_end else day


def _plan_slugs() -> set[str]:
    return set(Plan.objects.values_list("slug", flat=True))


def _finish(payer: Payer, entry: AuditEntry, now: datetime) -> None:
    """The rest of a change, once the row itself has been saved."""
    if entry.after and entry.after.keys() & {LIMIT, "plan"}:
        daily_limits.save(payer, now)
        crowding.check(None if payer.slug == GLOBAL else payer.slug)
    entry.save()


def _new_tenant(
    actor: str, slug: str, values: Values, now: datetime, plans: Collection[str]
) -> tuple[Tenant, AuditEntry]:
    if LIMIT not in values and not values.get("plan"):
        raise invalid({LIMIT: "This field is required without a plan. Null means no limit."})
    tenant = Tenant(created_at=now)
    tenant.daily_limit_usd = None
    calendar = {name: values.get(name, getattr(tenant, name)) for name in ("timezone", "billing_day")}
    calendar["timezone"] = zone_named(calendar["timezone"])
    assign(tenant, {"slug": slug, **calendar}, ("slug", *calendar))
    _apply(tenant, values, now, plans)
    return tenant, audit.entry(at=now, actor=actor, action="tenant.create", target=slug, after=_shown(tenant, now))


def _edit(
    actor: str, payer: Payer, values: Values, now: datetime, reason: str, plans: Collection[str]
) -> AuditEntry | None:
    shown = _shown(payer, now)
    _apply(payer, values, now, plans)
    before, after = differences(shown, _shown(payer, now))
    if not after:
        return None
    payer.version += 1
    action, target = ("global.update", "global") if payer.slug == GLOBAL else ("tenant.update", payer.slug)
    return audit.entry(at=now, actor=actor, action=action, target=target, reason=reason, before=before, after=after)


def _apply(payer: Payer, values: Values, now: datetime, plans: Collection[str]) -> None:
    open_day, zone, billing_day = unchanged_day(payer, now), payer.timezone, payer.billing_day
    open_month, columns = months.pin(payer, open_day.date), dict(values)
    if isinstance(payer, Tenant) and "plan" in columns:
        if (plan := columns.pop("plan")) is not None and plan not in plans:
            raise invalid({"plan": f"There is no plan named {plan!r}."})
        payer.plan_id = plan
    if "timezone" in columns:
        columns["timezone"] = zone_named(columns["timezone"])
    if LIMIT in columns:
        _set_daily_limit(payer, columns.pop(LIMIT))
    if EXTRA in columns:
        assign_as(EXTRA, payer, "extra_usd", columns.pop(EXTRA))
        payer.extra_date = open_day.date
    assign(payer, columns, _fields(payer))
    payer.alert_percents = sorted(set(payer.alert_percents))
    if payer.timezone != zone:
        payer.pinned_date, payer.pinned_until = days.pinned_day(open_day, payer.timezone)
        payer.unpinned_end = open_day.resets_at
    if payer.billing_day != billing_day and _has_reserved(payer):
        payer.pinned_month_first, payer.pinned_month_through = open_month


def _set_daily_limit(payer: Payer, usd: Any) -> None:
    if usd is not None:
        assign_as(LIMIT, budget := Budget(), "limit_usd", usd)
        usd = budget.limit_usd
    if usd == 0 != payer.daily_limit_usd:  # Whoever sets it to nothing means today too.
        payer.extra_usd = usd
    payer.daily_limit_usd = usd


def _has_reserved(payer: Payer) -> bool:
    with connection.cursor() as cursor:  # The ledger's models cannot be imported from here.
        cursor.execute("SELECT FROM ledger_daytotal WHERE payer = %s LIMIT 1", [payer.slug])
        return bool(cursor.rowcount)


def _fields(payer: Payer) -> tuple[str, ...]:
    return CEILING_FIELDS if isinstance(payer, Ceiling) else TENANT_FIELDS


def _shown(payer: Payer, now: datetime) -> dict[str, Any]:
    shown = {name: getattr(payer, "plan_id" if name == "plan" else name) for name in _fields(payer)}
    return shown | {EXTRA: days.extra_on(payer, days.billing_day(payer, now).date)}
