"""Prepaid credit: a list of top-ups that is only added to. Their sum is the limit of the tenant's prepaid budget."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db.models import QuerySet, Sum

from governance.ledger.budgets.periods import CREDIT
from governance.ledger.models import Counter
from tenants import audit, crowding, subjects
from tenants.editing import check_text
from tenants.errors import Problem, invalid
from tenants.lock import ledger_lock
from tenants.models import DAILY, Budget, Credit, Tenant
from tenants.money import MAX_USD, ZERO, dollars, rounded

_PREPAID: dict[str, Any] = DAILY | {"per": "tenant", "period": "prepaid"}


def add_credit(*, actor: str, slug: str, usd: Decimal, reason: str = "", idempotency_key: str | None = None) -> Credit:
    """A negative amount takes credit back. The tenant's first top-up starts its prepaid budget."""
    check_text(reason=reason, idempotency_key=idempotency_key)
    if not (usd.is_finite() and 0 < abs(usd) <= MAX_USD):
        raise invalid({"usd": f"Enter an amount of up to {MAX_USD:,}, other than 0. A negative one takes credit back."})
    usd = rounded(abs(usd)).copy_sign(usd)
    with ledger_lock() as now:
        if not Tenant.objects.filter(slug=slug).exists():
            raise Problem("not_found", f"There is no tenant named {slug!r}.")
        if idempotency_key and (earlier := Credit.objects.filter(tenant=slug, idempotency_key=idempotency_key).first()):
            if (earlier.usd, earlier.reason) != (usd, reason):
                raise Problem("idempotency_mismatch", "This Idempotency-Key was used for a different credit.")
            return earlier
        credit = Credit(tenant_id=slug, usd=usd, reason=reason, actor=actor, at=now, idempotency_key=idempotency_key)
        budget = Budget.objects.filter(tenant=slug, **_PREPAID).first()
        budget = budget or Budget(tenant_id=slug, created_at=now, version=0, **_PREPAID)
        _add(credit, budget, "usd")
        budget.limit_usd, budget.version = paid_in(slug), budget.version + 1
        budget.save()
        if budget.version == 1:
            crowding.check(slug)
    return credit


def bring_to_limit(actor: str, budget: Budget, now: datetime, reason: str) -> None:
    """When the prepaid budget's limit is set directly, the list gets the difference. Call it under the lock."""
    assert budget.tenant_id
    if usd := budget.limit_usd - paid_in(budget.tenant_id):
        reason = reason or "The prepaid budget's limit was set."
        _add(Credit(tenant_id=budget.tenant_id, usd=usd, reason=reason, actor=actor, at=now), budget, "limit_usd")


def paid_in(slug: str) -> Decimal:
    total: Decimal = Credit.objects.filter(tenant=slug).aggregate(usd=Sum("usd", default=ZERO))["usd"]
    return total


def balance(slug: str) -> Decimal:
    """What is neither spent nor held. A settle above its hold can take it below zero."""
    used = _counter(slug).first()
    return paid_in(slug) - (used.spent_usd + used.held_usd if used else ZERO)


def _counter(slug: str) -> QuerySet[Counter]:
    return Counter.objects.filter(tenant_id=slug, subject=subjects.EVERYBODY, period=CREDIT)


def _add(credit: Credit, budget: Budget, field: str) -> None:
    """The caller saves the budget."""
    slug, left = credit.tenant_id, balance(credit.tenant_id)
    if credit.usd < 0 and left + credit.usd < 0:
        unused = f"Only {dollars(max(left, ZERO))} of the credit is neither spent nor held"
        raise invalid({field: f"{unused}, so taking back {dollars(-credit.usd)} would take it below zero."})
    credit.save()
    if credit.usd > 0:  # For alerts, each top-up begins a period.
        budget.alerts_from_usd = _counter(slug).values_list("spent_usd", flat=True).first()
        _counter(slug).update(alerted=[])
    sides = {"before": {"balance_usd": left}, "after": {"balance_usd": left + credit.usd}}
    audit.record(actor=credit.actor, action="tenant.credit", target=slug, reason=credit.reason, **sides)
