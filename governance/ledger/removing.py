"""Deleting a tenant or a feature that was made by mistake. One that has reserved is part of the ledger's history."""

from datetime import datetime, timedelta

from flags.models import Switch
from governance.ledger import ids
from governance.ledger.models import (
    DEFAULT_FEATURE,
    Alert,
    Checkpoint,
    Counter,
    DayTotal,
    Feature,
    Hold,
    PrunedTotal,
    RefusalTotal,
    Run,
    RunEvent,
    Stop,
    UsageTotal,
)
from governance.ledger.runs.limits import FEATURE_FIELDS
from tenants import audit, clock
from tenants.errors import Problem
from tenants.lock import ledger_lock
from tenants.models import GLOBAL, ApiKey, Budget, Tenant

MOST_RUNS_DELETED = 1000  # Agents wait meanwhile.


def has_history(tenant: Tenant) -> bool:
    since = tenant.created_at.date() - timedelta(days=1)
    return (
        Hold.objects.filter(tenant=tenant).exists()
        or UsageTotal.objects.filter(payer=tenant.slug).exists()
        or PrunedTotal.objects.filter(date__gte=since, tenant_id=tenant.slug).exists()
        or Run.objects.filter(tenant=tenant)[MOST_RUNS_DELETED:].exists()
    )


def delete_tenant(*, actor: str, slug: str) -> None:
    """With its keys, channels, budgets, switch, alerts and runs. The audit log keeps its entries."""
    with ledger_lock():
        tenant = Tenant.objects.filter(slug=slug).first()
        if tenant is None:
            raise Problem("not_found", f"There is no tenant named {slug!r}.")
        if has_history(tenant):
            raise Problem("conflict", f"Tenant {slug!r} has a history, so it cannot be deleted. Set archived instead.")
        before = audit.snapshot(tenant, ("name", "timezone", "daily_limit_usd", "plan_id"))
        before |= {"keys": tenant.keys.count(), "channels": tenant.channels.count()}
        for of_runs in (RunEvent, Checkpoint):
            of_runs.objects.filter(run__tenant=tenant).delete()
        for of_tenants in (Stop, Alert, Run, Counter, ApiKey):
            of_tenants.objects.filter(tenant_id=slug).delete()
        for totals in (DayTotal, RefusalTotal):  # A refusal makes these too.
            totals.objects.filter(payer=slug).delete()
        Switch.objects.filter(scope=Switch.Scope.TENANT, name=slug).delete()
        tenant.channels.all().delete()
        tenant.delete()
        audit.record(actor=actor, action="tenant.delete", target=slug, before=before)


def feature_in_use(feature: Feature, *, since: datetime | None = None) -> str | None:
    """Why it cannot be deleted. Holds have no index by feature, so only those made `since` are read."""
    slug, since = feature.slug, since or feature.created_at
    if slug == DEFAULT_FEATURE:
        return "Calls that name no feature use it."
    if ApiKey.objects.filter(feature=slug, revoked_at=None).exists():
        return "An agent key is bound to it."
    if Budget.objects.filter(feature=slug).exists():
        return "A budget names it."
    if (
        Run.objects.filter(feature=feature).exists()
        or UsageTotal.objects.filter(payer=GLOBAL, feature=slug).exists()
        or Hold.objects.filter(id__gte=ids.new_id(since - ids.CLOCK_SKEW), feature=feature).exists()
    ):
        return "It has runs or calls, which are kept."
    return None


def delete_feature(*, actor: str, slug: str) -> None:
    feature, looked_at = Feature.objects.filter(slug=slug).first(), clock.now()
    if feature is None:
        raise Problem("not_found", f"There is no feature named {slug!r}.")
    obstacle = feature_in_use(feature)  # The long look comes before the lock.
    with ledger_lock():
        if obstacle := obstacle or feature_in_use(feature, since=looked_at):
            raise Problem("conflict", f"Feature {slug!r} cannot be deleted. {obstacle}")
        Switch.objects.filter(scope=Switch.Scope.FEATURE, name=slug).delete()
        audit.record(actor=actor, action="feature.delete", target=slug, before=audit.snapshot(feature, FEATURE_FIELDS))
        feature.delete()
