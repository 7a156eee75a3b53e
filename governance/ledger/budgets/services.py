"""Changes to budgets. Each applies from the next call, and meets what has already been spent and held."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db.models import F, Q

from governance.ledger.budgets import credits, matching, periods, wording
from governance.ledger.engine.budget_rows import BudgetState
from governance.ledger.models import Feature, ObservedTotal
from governance.pricing.models import Price
from governance.pricing.names import unnumbered, without_host
from governance.pricing.selectors import find_rates
from tenants import audit, crowding, subjects
from tenants.editing import assign, check_text, check_version, differences
from tenants.errors import Problem, invalid, unknown
from tenants.lock import ledger_lock
from tenants.models import ApiKey, Budget, Ceiling, Plan, Tenant
from tenants.money import ZERO
from tenants.services import EXTRA, update_payer

# What a budget counts is fixed. To count something else, add another: no spend is lost by it.
FIXED = ("plan", "tenant", "per", "period", "feature", "model", "user", "key")
EDITABLE = ("limit_usd", "mode", "alert_percents")

Values = Mapping[str, Any]


def create_budget(*, actor: str, values: Values, reason: str = "") -> Budget:
    """`values` has the API's names: those of FIXED and EDITABLE."""
    if missing := [name for name in ("period", "limit_usd") if values.get(name) is None]:
        raise invalid(dict.fromkeys(missing, "This field is required."))
    check_text(**values)
    budget = Budget(plan_id=values.get("plan"), tenant_id=values.get("tenant"))
    budget.per, budget.subject = _counted(values)
    narrowing = {
        "period": values["period"],
        "feature": values.get("feature") or "",
        "model": _model(values.get("model")),
    }
    assign(budget, narrowing, narrowing)
    _set(budget, {name: value for name, value in values.items() if name not in FIXED})
    with ledger_lock() as now:
        _check_names(budget)
        budget.created_at = now
        _save(actor, budget, now, reason)
        crowding.check(budget.tenant_id, budget.subject)
        _record(actor, "budget.create", budget, reason, after=shown(budget))
        _clear_extras(actor, budget, now, reason)
    return budget


def update_budget(
    *, actor: str, budget_id: int, values: Values, reason: str = "", version: int | None = None
) -> Budget:
    """`values` may repeat a FIXED field, but not change it."""
    with ledger_lock() as now:
        budget = get_budget(budget_id)
        check_version(budget.version, version)
        old = shown(budget)
        if moved := [name for name in FIXED if values.get(name, old[name]) != old[name]]:
            raise invalid(dict.fromkeys(moved, "This cannot be changed. Add another budget, and delete this one."))
        _set(budget, {name: value for name, value in values.items() if name not in FIXED})
        before, after = differences(old, shown(budget))
        if after:
            budget.version += 1
            _save(actor, budget, now, reason)
            if "mode" in after:
                crowding.check(budget.tenant_id, budget.subject)
            _record(actor, "budget.update", budget, reason, before=before, after=after)
            if after.keys() & {"limit_usd", "mode"}:
                _clear_extras(actor, budget, now, reason)
    return budget


def delete_budget(*, actor: str, budget_id: int, reason: str = "") -> None:
    with ledger_lock():
        budget = get_budget(budget_id)
        _record(actor, "budget.delete", budget, reason, before=shown(budget))
        _note_on_owner(budget)
        budget.delete()
    ObservedTotal.objects.filter(budget_id=budget_id).delete()


def get_budget(budget_id: int) -> Budget:
    budget = Budget.objects.filter(pk=budget_id).first()
    if budget is None:
        raise Problem("not_found", f"There is no budget {budget_id}.")
    return budget


def shown(budget: Budget) -> dict[str, Any]:
    """Under the names that `create_budget` takes."""
    fixed = (budget.plan_id, budget.tenant_id, budget.per, budget.period, budget.feature, budget.model, budget.user)
    values = dict(zip(FIXED, (*fixed, budget.key), strict=True))
    return {name: value or None for name, value in values.items()} | audit.snapshot(budget, EDITABLE)


def state_of(budget: Budget) -> BudgetState:
    """For `periods` and `wording`."""
    return msgspec.convert(budget, BudgetState, from_attributes=True)


def _counted(values: Values) -> tuple[str, str]:
    """Its `per` and its subject."""
    plan, tenant, per, user, key = (values.get(name) for name in ("plan", "tenant", "per", "user", "key"))
    if plan is not None and tenant is not None:
        raise invalid({"plan": "A budget belongs to a plan or to a tenant, not to both."})
    if user is not None and key is not None:
        raise invalid({"user": "A budget can name a user or a key, not both."})
    if named := "user" if user is not None else "key" if key is not None else None:
        if tenant is None:
            raise invalid({"tenant": f"A budget for one {named} belongs to a tenant."})
        if per not in (None, named):
            raise invalid({"per": f"A budget for one {named} counts per {named}."})
        if user == "":
            raise invalid({"user": "Name the user, or leave this out for a budget that each user has."})
        return named, subjects.of_key(key) if key is not None else subjects.of_user(str(user))
    if plan is None and tenant is None:
        if per not in (None, "all"):
            raise invalid({"per": "Name a plan or a tenant. With neither, a budget is the installation's, per all."})
        return "all", subjects.EVERYBODY
    if per not in (None, "tenant", "user", "key"):
        raise invalid({"per": "Choose tenant, user or key. Only the installation's budgets count all."})
    return per or "tenant", subjects.EVERYBODY


def priced_name(model: str) -> str | None:
    """The name of its price row, which every other name of the model leads to."""
    if rates := find_rates(model):
        return rates.model if rates.own_name else _at_every_provider(rates.model)
    return model.lower() if Price.objects.filter(model=model.lower()).exists() else None  # At some provider only.


def _model(name: str | None) -> str:
    """A mistyped one would limit nothing."""
    if not name:
        return ""
    if priced := priced_name(name):
        return priced
    text = f"The model {name!r} has no price. Check the name."
    raise Problem("unknown_model", text, errors={"model": text})


def _at_every_provider(row: str) -> str:
    """The maker's name in place of a host's. It has no release number if the model is also sold without one."""
    if (makers := find_rates(without_host(row))) and matching.covers_model(makers.model, row):
        row = makers.model
    plain = find_rates(unnumbered(row))
    return unnumbered(row) if plain and plain.model == row else row


def _set(budget: Budget, values: Values) -> None:
    assign(budget, values, EDITABLE)
    budget.alert_percents = budget.alert_percents and sorted(set(budget.alert_percents))


def _check_names(budget: Budget) -> None:
    if budget.plan_id is not None and not Plan.objects.filter(slug=budget.plan_id).exists():
        raise invalid({"plan": f"There is no plan named {budget.plan_id!r}."})
    if budget.tenant_id is not None and not Tenant.objects.filter(slug=budget.tenant_id).exists():
        raise unknown("tenant", budget.tenant_id)
    if budget.feature and not Feature.objects.filter(slug=budget.feature).exists():
        raise unknown("feature", budget.feature)
    if budget.key is not None:
        key = ApiKey.objects.exclude(role=ApiKey.Role.READER).filter(pk=budget.key).first()
        if key is None or key.tenant_id not in (None, budget.tenant_id):
            raise invalid({"key": f"There is no key {budget.key} that can spend for {budget.tenant_id!r}."})


def _save(actor: str, budget: Budget, now: datetime, reason: str) -> None:
    alike = audit.snapshot(budget, ("plan_id", "tenant_id", "subject", "per", "period", "feature", "model", "mode"))
    state = state_of(budget)
    if twin := Budget.objects.filter(**alike).exclude(pk=budget.pk).first():
        detail = f"This is a duplicate of budget {twin.pk}: the same {wording.name(state)} already exists."
        raise Problem("conflict", f"{detail} Change that one's limit instead.", duplicate_of=twin.pk)
    if periods.is_credit(state):
        credits.bring_to_limit(actor, budget, now, reason)
    budget.save()
    _note_on_owner(budget)


def _clear_extras(actor: str, budget: Budget, now: datetime, reason: str) -> None:
    """Whoever sets a daily limit to nothing means today too, as on a tenant's form."""
    if budget.limit_usd or not periods.is_daily_limit(state_of(budget)):
        return
    limited: Any = Tenant.objects.filter(slug=budget.tenant_id) if budget.tenant_id else Ceiling.objects.all()
    if budget.plan_id:
        limited = Tenant.objects.filter(Q(daily_limit_usd=None), plan=budget.plan_id)
    lately = now.date() - timedelta(days=2)  # A day may still be open somewhere, or have been stretched by a new zone.
    for slug in limited.filter(extra_usd__gt=0, extra_date__gte=lately).values_list("slug", flat=True):
        update_payer(actor=actor, slug=slug, values={EXTRA: ZERO}, reason=reason)


def _note_on_owner(budget: Budget) -> None:
    """A tenant's form and the ceiling's also edit their daily limit, and must notice a change made here."""
    if (budget.period, budget.subject, budget.plan_id) == ("day", subjects.EVERYBODY, None):
        owners = Tenant.objects.filter(slug=budget.tenant_id) if budget.tenant_id else Ceiling.objects.all()
        owners.update(version=F("version") + 1)


def _record(actor: str, action: str, budget: Budget, reason: str, **sides: Values) -> None:
    owner = f"plan {budget.plan_id}" if budget.plan_id else budget.tenant_id or "the installation"
    name = f"{'observing ' if budget.mode == Budget.Mode.OBSERVE else ''}{wording.name(state_of(budget))} of {owner}"
    if budget.per in ("user", "key"):
        name += f", for {budget.per} {budget.user or budget.key}" if budget.subject else f", for each {budget.per}"
    about = {"target": str(budget.pk), "subject": name}
    audit.record(actor=actor, action=action, tenant=budget.tenant_id, reason=reason, **about, **sides)
