"""Changes to plans."""

from collections.abc import Mapping
from typing import Any

from tenants import audit
from tenants.editing import assign, check_version, differences
from tenants.errors import Problem
from tenants.lock import ledger_lock
from tenants.models import Plan

PLAN_FIELDS = ("name", "allowed_models")


def create_plan(*, actor: str, slug: str, values: Mapping[str, Any]) -> Plan:
    plan = Plan()
    assign(plan, {"slug": slug}, ("slug",))
    assign(plan, values, PLAN_FIELDS)
    with ledger_lock() as plan.created_at:
        if twin := Plan.objects.filter(slug__iexact=slug).first():
            taken = f"A plan named {twin.slug!r} already exists."
            raise Problem("conflict", taken, errors={"slug": taken})
        plan.save(force_insert=True)
        audit.record(actor=actor, action="plan.create", target=slug, after=audit.snapshot(plan, PLAN_FIELDS))
    return plan


def update_plan(
    *, actor: str, slug: str, values: Mapping[str, Any], reason: str = "", version: int | None = None
) -> Plan:
    with ledger_lock():
        plan = get_plan(slug)
        check_version(plan.version, version)
        old = audit.snapshot(plan, PLAN_FIELDS)
        assign(plan, values, PLAN_FIELDS)
        before, after = differences(old, audit.snapshot(plan, PLAN_FIELDS))
        if after:
            plan.version += 1
            plan.save()
            audit.record(actor=actor, action="plan.update", target=slug, reason=reason, before=before, after=after)
    return plan


def delete_plan(*, actor: str, slug: str, reason: str = "") -> None:
    """With its budgets."""
    with ledger_lock():
        plan = get_plan(slug)
        if count := plan.tenants.count():
            who = f"{count:,} tenants are" if count > 1 else f"The tenant {plan.tenants.get().slug!r} is"
            raise Problem("conflict", f"{who} on the plan {slug!r}. A plan in use cannot be deleted.", tenants=count)
        audit.record(
            actor=actor, action="plan.delete", target=slug, reason=reason, before=audit.snapshot(plan, PLAN_FIELDS)
        )
        plan.delete()


def get_plan(slug: str) -> Plan:
    plan = Plan.objects.filter(slug=slug).first()
    if plan is None:
        raise Problem("not_found", f"There is no plan named {slug!r}.")
    return plan
