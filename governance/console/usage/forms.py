from datetime import date, timedelta
from typing import Any

from django import forms
from django.http import QueryDict

from governance.console.forms import Dollars, name_field
from governance.ledger.reads.reports import GROUPS

DEFAULT_DAYS = 30
FILTERS = ("tenant", "feature", "model", "provider")
EARLIEST, LATEST = date(2000, 1, 1), date(2999, 12, 31)


class Day(forms.DateField):
    widget = forms.DateInput(attrs={"type": "date"})

    def validate(self, value: date) -> None:
        super().validate(value)
        if not EARLIEST <= value <= LATEST:
            raise forms.ValidationError(f"Enter a date from {EARLIEST.year} to {LATEST.year}.")


class PeriodForm(forms.Form):
    """The same names as `GET /api/v1/usage`. Without dates, the last 30 days."""

    to = Day(label="To")
    tenant = name_field("Tenant")
    feature = name_field("Feature")
    model = name_field("Model")
    provider = name_field("Provider")

    def __init__(self, query: QueryDict, today: date) -> None:
        data = query.copy()
        for name, default in (("from", today - timedelta(days=DEFAULT_DAYS - 1)), ("to", today)):
            data[name] = data.get(name) or default.isoformat()
        super().__init__(data)
        self.fields = {"from": Day(label="From"), **self.fields}

    def clean(self) -> None:
        first, last = self.cleaned_data.get("from"), self.cleaned_data.get("to")
        if first and last and first > last:
            self.add_error("from", "This is after the end of the period.")

    def scope(self) -> dict[str, Any]:
        """As the arguments of `reports.usage`."""
        given = self.cleaned_data
        return {"first": given["from"], "last": given["to"], **{name: given[name] for name in FILTERS}}


class UsageForm(PeriodForm):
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


class ChargesForm(PeriodForm):
    estimated = forms.ChoiceField(label="Charges", choices=[("", "All"), ("true", "Estimated only")], required=False)


class CorrectionForm(forms.Form):
    was_usd = forms.DecimalField(widget=forms.HiddenInput)
    usd = Dollars(label="Real cost", help_text="What the provider billed for this call.")
    reason = forms.CharField(label="Reason", max_length=1000, help_text="For the trace and the audit log.")
