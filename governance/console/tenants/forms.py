"""Forms for a tenant, and the fields that it shares with the ceiling."""

import functools
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from governance.console.forms import Dollars, Search, VersionedForm, note_field, parse_percents
from tenants.fields import zone_names
from tenants.models import Scope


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


class ScopeForm(forms.Form):
    daily_limit_usd = Dollars(label="Daily limit", required=False, help_text="0 refuses everything that costs.")
    no_limit = forms.BooleanField(required=False, widget=forms.CheckboxInput({"data-disables": "daily_limit_usd"}))
    timezone = forms.CharField(label="Time zone", initial="UTC", max_length=64, widget=ZoneInput)
    alert_percents = Percents(
        label="Alert at", initial=[80, 100], required=False, max_length=100, help_text="Percentages of the limit."
    )

    def clean(self) -> dict[str, Any]:
        """An empty field must never come to mean no limit by accident."""
        no_limit = self.cleaned_data.pop("no_limit")
        if "daily_limit_usd" in self.cleaned_data and no_limit != (self.cleaned_data["daily_limit_usd"] is None):
            self.add_error("daily_limit_usd", "Either enter an amount or tick “No limit”.")
        return self.cleaned_data

    @classmethod
    def initial_for(cls, scope: Scope) -> dict[str, Any]:
        saved = {name: getattr(scope, name) for name in cls.base_fields if hasattr(scope, name)}
        return saved | {"no_limit": scope.daily_limit_usd is None}


class TenantForm(ScopeForm):
    name = forms.CharField(label="Name (optional)", max_length=200, required=False)
    runs_per_user_per_minute = forms.IntegerField(
        initial=10, required=False, help_text="How fast one end user may start runs. Empty for no limit."
    )


class NewTenantForm(TenantForm):
    slug = forms.CharField(
        max_length=64,
        help_text="What your code calls this tenant, such as acme. It cannot be changed later.",
        widget=forms.TextInput({"autofocus": True, "autocapitalize": "none", "autocomplete": "off"}),
    )


class ReasonForm(forms.Form):
    reason = note_field("Reason", "For the audit log.")


class ChangeForm(VersionedForm, ReasonForm):
    pass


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
    show = forms.ChoiceField(required=False, choices={"": "Active", "near": "At or over 80%", "archived": "Archived"})
    sort = forms.ChoiceField(
        required=False, choices={"share": "Share used", "spent": "Spent today", "limit": "Daily limit", "name": "Name"}
    )
