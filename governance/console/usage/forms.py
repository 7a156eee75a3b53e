from datetime import date
from typing import Any

from django import forms
from django.http import QueryDict

from governance.console.forms import Dollars, name_field
from governance.console.lists import TenantSlug
from governance.console.periods import PeriodForm

FILTERS = ("tenant", "feature", "model", "provider")
GROUPS = ("day", *FILTERS)


class ScopeForm(PeriodForm):
    """The same names as `GET /api/v1/usage`."""

    tenant = TenantSlug()
    feature = name_field("Feature")
    model = name_field("Model")
    provider = name_field("Provider")

    def scope(self) -> dict[str, Any]:
        """As the arguments of `reports.usage`."""
        given = self.cleaned_data
        return {"first": given["from"], "last": given["to"], **{name: given[name] for name in FILTERS}}


class UsageForm(ScopeForm):
    group_by = forms.MultipleChoiceField(
        label="Group by",
        choices=[(group, group.capitalize()) for group in GROUPS],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, query: QueryDict, today: date) -> None:
        data = query.copy()
        data.setlist("group_by", ",".join(data.getlist("group_by") or ["feature"]).split(","))
        super().__init__(data, today)

    def groups(self) -> list[str]:
        return [group for group in GROUPS if group in self.cleaned_data["group_by"]]


class ChargesForm(ScopeForm):
    estimated = forms.ChoiceField(label="Charges", choices=[("", "All"), ("true", "Estimated only")], required=False)


class CorrectionForm(forms.Form):
    was_usd = forms.DecimalField(widget=forms.HiddenInput)
    usd = Dollars(label="Real cost", help_text="What the provider billed for this call.")
    reason = forms.CharField(label="Reason", max_length=1000, help_text="For the trace and the audit log.")
