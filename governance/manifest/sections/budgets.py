from collections.abc import Hashable, Iterator, Sequence

from django.db import models

from governance.ledger.budgets import plans, services
from governance.manifest.sections.base import Change, OneByOne, Stored, Values, columns_of, without
from tenants.errors import Problem, invalid
from tenants.models import DAILY, Budget, Plan


class Plans(OneByOne):
    name = "plans"
    columns = columns_of(Plan, "slug", *plans.PLAN_FIELDS)

    def stored(self) -> Iterator[Stored]:
        return (Stored(values["slug"], values) for values in Plan.objects.order_by("slug").values(*self.columns))

    def save_one(self, actor: str, change: Change) -> None:
        service = plans.update_plan if change.old else plans.create_plan
        service(actor=actor, slug=change.entry.values["slug"], values=without(change.values, "slug"))

    def remove(self, actor: str, old: Stored) -> None:
        plans.delete_plan(actor=actor, slug=old.pk)


class Budgets(OneByOne):
    name = "budgets"
    columns = columns_of(
        Budget,
        *services.FIXED,
        *services.EDITABLE,
        **dict.fromkeys(("plan", "tenant", "user"), models.TextField()),
        key=models.BigIntegerField(),
    )
    required = ("period",)

    def stored(self) -> Iterator[Stored]:
        for budget in Budget.objects.order_by("plan", "tenant", "id"):
            if not _is_credit(values := services.shown(budget)):
                yield Stored(budget.pk, values)

    def keys(self, values: Values) -> Sequence[Hashable]:
        return [tuple(values[name] for name in (*services.FIXED, "mode"))]

    def label(self, values: Values) -> str:
        return ", ".join(f"{name} {values[name]}" for name in (*services.FIXED, "mode") if values[name])

    def normalised(self, values: Values) -> Values:
        values = dict.fromkeys(services.FIXED) | values
        owners_per = "tenant" if values["plan"] or values["tenant"] else "all"
        values["per"] = values["per"] or next((name for name in ("user", "key") if values[name]), owners_per)
        values["mode"] = values.get("mode") or "enforce"
        if model := values["model"]:
            values["model"] = services.priced_name(model) or model.lower()
        if _is_credit(values):
            raise invalid({"period": "A tenant's credit is money, and no setting. Add it in the console or the API."})
        if _is_daily_limit(values) and "limit_usd" in values:
            raise invalid({"limit_usd": "Give this as `daily_limit_usd`, of the tenant or under `global`."})
        return values

    def exported(self, values: Values) -> Values | None:
        if _is_daily_limit(values):
            if values["alert_percents"] is None:
                return None
            values = without(values, "limit_usd")
        return {name: value for name, value in values.items() if value is not None or name == "alert_percents"}

    def save_one(self, actor: str, change: Change) -> None:
        values = change.entry.values
        if _is_daily_limit(values):  # An earlier section may have just made or removed it.
            daily = Budget.objects.filter(tenant=values["tenant"], plan=None, per=values["per"], **DAILY).first()
            if daily is None:
                raise Problem("invalid", "This is a daily limit that is not set. Give its `daily_limit_usd` too.")
            services.update_budget(actor=actor, budget_id=daily.pk, values=values)
        elif change.old:
            services.update_budget(actor=actor, budget_id=change.old.pk, values=change.values)
        else:
            services.create_budget(actor=actor, values=values)

    def is_removable(self, values: Values) -> bool:
        return not _is_daily_limit(values)

    def remove(self, actor: str, old: Stored) -> None:
        services.delete_budget(actor=actor, budget_id=old.pk)


def _is_whole(values: Values) -> bool:
    """It enforces all the spend of one tenant, or of the installation."""
    narrowed = values["plan"] or values["feature"] or values["model"]
    return not narrowed and values["per"] in ("tenant", "all") and values["mode"] == "enforce"


def _is_daily_limit(values: Values) -> bool:
    return values["period"] == "day" and _is_whole(values)


def _is_credit(values: Values) -> bool:
    return values["period"] == "prepaid" and bool(values["tenant"]) and _is_whole(values)
