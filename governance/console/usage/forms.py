from datetime import date
from typing import Any

from django import forms
from django.http import QueryDict

from governance.console.forms import Dollars, name_field
from governance.console.lists import FeatureSlug, PlanSlug, TenantSlug
from governance.console.periods import PeriodForm
from governance.ledger.reads.reports import NONE

FILTERS = ("tenant", "plan", "user", "key", "feature", "model", "provider")
OPTIONAL = ("plan", "user", "key", "model", "provider")  # A charge may lack these.
GROUPS = ("month", "day", *FILTERS)


class SelectionForm(PeriodForm):
    """The same names as `GET /api/v1/usage`, and `without`."""

    tenant = TenantSlug()
    plan = PlanSlug()
    user = forms.CharField(required=False, max_length=200, strip=False)
    key = forms.RegexField(
        r"^[0-9]{1,15}$",
        label="Key number",
        required=False,
        strip=True,
        error_messages={"invalid": "Enter the key’s number, such as 12."},
    )
    feature = FeatureSlug()
    model = name_field("Model")
    provider = name_field("Provider")
    without = forms.MultipleChoiceField(
        label="Only charges with no",
        choices=[(name, name.capitalize()) for name in OPTIONAL],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, query: QueryDict, today: date) -> None:
        super().__init__(query, today)
        if "without" not in query:  # A report's "No user" row leads here.
            del self.fields["without"]

    def clean_without(self) -> list[str]:
        lacking: list[str] = self.cleaned_data["without"]
        if named := next((name for name in lacking if self.cleaned_data.get(name)), None):
            raise forms.ValidationError(f"Either name a {named} or ask for charges with none.")
        return lacking

    def selection(self) -> dict[str, Any]:
        """As the arguments of `reports.usage`."""
        given = self.cleaned_data
        only = {name: NONE if name in given.get("without", ()) else given[name] for name in FILTERS}
        return {"first": given["from"], "last": given["to"], **only}


class UsageForm(SelectionForm):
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
        chosen = set(self.cleaned_data["group_by"])
        if "user" in chosen and not self.cleaned_data["tenant"]:  # Two tenants' users may share a name.
            chosen.add("tenant")
        return [group for group in GROUPS if group in chosen]


class ChargesForm(SelectionForm):
    estimated = forms.ChoiceField(label="Charges", choices=[("", "All"), ("true", "Estimated only")], required=False)


class CorrectionForm(forms.Form):
    was_usd = forms.DecimalField(widget=forms.HiddenInput)
    usd = Dollars(label="Real cost", help_text="What the provider billed for this call.")
    reason = forms.CharField(label="Reason", max_length=1000, help_text="For the trace and the audit log.")
