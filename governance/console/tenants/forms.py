"""Forms for a tenant, and the fields that it shares with the ceiling."""

import functools
import re
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from governance.console.forms import Dollars, Search, VersionedForm, note_field, parse_percents
from tenants.fields import zone_names
from tenants.models import Payer, Plan, Tenant

NONE = "none"


@functools.cache
def _zone_list() -> SafeString:
    options = format_html_join("", '<option value="{}"></option>', ((name,) for name in sorted(zone_names())))
    return format_html('<datalist id="zones">{}</datalist>', options)


class ZoneInput(forms.TextInput):
    """Suggests zones as you type, and asks when the day would next reset."""

    def __init__(self) -> None:
        asking = {"hx-get": "/tenants/-/next-reset", "hx-trigger": "input delay:150ms", "hx-sync": "this:replace"}
        answer = {"hx-target": "#next-reset", "hx-include": "#next-reset-of"}
        super().__init__({"list": "zones", "autocomplete": "off", "spellcheck": "false", **asking, **answer})

    def render(self, *args: Any, **options: Any) -> SafeString:
        return super().render(*args, **options) + _zone_list()


class Percents(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[int]:
        try:
            return parse_percents(super().clean(value))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)


class AllowedModels(forms.CharField):
    """Empty is no list at all, so a list with nothing on it needs a word."""

    def __init__(self, help_text: str) -> None:
        help_text, widget = f"One on each line. {help_text}", forms.Textarea({"rows": 3, "spellcheck": "false"})
        super().__init__(label="Allowed models (optional)", required=False, help_text=help_text, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        return ("\n".join(value) or NONE) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str] | None:
        names = list(dict.fromkeys(re.findall(r"[^\s,;]+", super().clean(value))))
        return [] if [name.lower() for name in names] == [NONE] else names or None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)


class BillingDay(forms.IntegerField):
    def __init__(self) -> None:
        help_text = "Monthly budgets start again on this day, or on the last day of a shorter month."
        super().__init__(initial=1, required=False, min_value=1, max_value=31, help_text=help_text)

    def clean(self, value: Any) -> Any:
        return super().clean(value) or 1


def slug_field(what: str) -> forms.CharField:
    widget = forms.TextInput({"autofocus": True, "autocapitalize": "none", "autocomplete": "off"})
    return forms.CharField(max_length=64, help_text=f"{what} It cannot be changed later.", widget=widget)


def _offer_plans(form: forms.Form, none: str) -> None:
    """Whoever has made no plan is not asked for one."""
    if plans := {plan.slug: str(plan) for plan in Plan.objects.order_by("slug")}:
        form.fields["plan"].choices = {"": none} | plans  # type: ignore[attr-defined]
    else:
        del form.fields["plan"]


class PayerForm(forms.Form):
    daily_limit_usd = Dollars(label="Daily limit", required=False, help_text="0 refuses everything that costs.")
    no_limit = forms.BooleanField(required=False, widget=forms.CheckboxInput({"data-disables": "daily_limit_usd"}))
    timezone = forms.CharField(label="Time zone", initial="UTC", max_length=64, widget=ZoneInput)
    alert_percents = Percents(
        label="Alert at", initial=[80, 100], required=False, max_length=100, help_text="Percentages of the limit."
    )
    billing_day = BillingDay()

    def clean(self) -> dict[str, Any]:
        """An empty field must never come to mean no limit by accident."""
        no_limit = self.cleaned_data.pop("no_limit")
        is_empty = self.cleaned_data.get("daily_limit_usd") is None
        left_to_plan = is_empty and self.cleaned_data.get("plan")
        if "daily_limit_usd" in self.cleaned_data and no_limit != is_empty and not left_to_plan:
            self.add_error("daily_limit_usd", "Either enter an amount or tick “No limit”.")
        return self.cleaned_data

    @classmethod
    def initial_for(cls, payer: Payer) -> dict[str, Any]:
        saved = {name: getattr(payer, name) for name in cls.base_fields if hasattr(payer, name)}
        return saved | {"no_limit": payer.daily_limit_usd is None}


class TenantForm(PayerForm):
    name = forms.CharField(label="Name (optional)", max_length=200, required=False)
    runs_per_user_per_minute = forms.IntegerField(
        initial=10, required=False, help_text="How fast one end user may start runs. Empty for no limit."
    )
    plan = forms.TypedChoiceField(
        required=False, empty_value=None, help_text="Its budgets apply. A daily limit set here replaces the plan’s."
    )
    allowed_models = AllowedModels("Empty leaves it to the plan, or else allows every model.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        _offer_plans(self, "No plan")
        if "plan" in self.fields:
            self.fields["no_limit"].help_text = "The budgets of its plan still apply, a daily one too."

    @classmethod
    def initial_for(cls, payer: Payer) -> dict[str, Any]:
        assert isinstance(payer, Tenant)
        saved = super().initial_for(payer)
        # Unticked on a plan, so that whoever takes the tenant off it must choose a limit, or none.
        return saved | {"plan": payer.plan_id, "no_limit": saved["no_limit"] and not payer.plan_id}

    @property
    def shows_more(self) -> bool:
        return bool(self["allowed_models"].value()) or str(self["billing_day"].value() or 1) != "1"


class NewTenantForm(TenantForm):
    slug = slug_field("What your code calls this tenant, such as acme.")


class ReasonForm(forms.Form):
    reason = note_field("Reason", "For the audit log.")


class ChangeForm(VersionedForm, ReasonForm):
    def change(self) -> dict[str, Any]:
        """As the arguments of a service that updates a row."""
        about = {name: self.cleaned_data[name] for name in ("version", "reason")}
        return about | {"values": {name: value for name, value in self.edited().items() if name not in about}}


class ChangeExtraForm(ChangeForm):
    extra_today_usd = Dollars(label="Added for today", help_text="In all. Enter 0 to take it all back.")
    field_order = ["extra_today_usd"]


class EditTenantForm(TenantForm, ChangeForm):
    pass


class ExtraForm(forms.Form):
    usd = Dollars(label="Add for today")
    note = note_field("Reason")


class ListForm(forms.Form):
    q = Search("Name or slug")
    plan = forms.ChoiceField(required=False)
    show = forms.ChoiceField(required=False, choices={"": "Active", "near": "At or over 80%", "archived": "Archived"})
    sort = forms.ChoiceField(
        required=False, choices={"share": "Share used", "spent": "Spent today", "limit": "Daily limit", "name": "Name"}
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        _offer_plans(self, "Any")
