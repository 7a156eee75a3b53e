from typing import Any

from django import forms

from governance.console.forms import Dollars, note_field
from governance.console.lists import FeatureSlug
from governance.console.tenants.forms import NONE, ChangeForm, Percents, ReasonForm

PERIODS = {
    "day": "A day",
    "week": "A week, from Monday",
    "month": "A month, from the billing day",
    "prepaid": "In all, with no reset",
}
MODES = {"enforce": "Enforce: refuse what does not fit", "observe": "Observe: only count what it would have refused"}


def _optional(label: str, help_text: str = "", **options: Any) -> forms.CharField:
    return forms.CharField(
        label=label, required=False, empty_value=None, max_length=200, help_text=help_text, **options
    )


def key_field(label: str, help_text: str = "") -> forms.IntegerField:
    return forms.IntegerField(label=label, required=False, min_value=1, max_value=2**63 - 1, help_text=help_text)


class OwnPercents(Percents):
    """Empty takes the tenant's, so raising no alert needs a word."""

    def prepare_value(self, value: Any) -> Any:
        return NONE if value == [] else super().prepare_value(value)

    def clean(self, value: Any) -> Any:
        return [] if (value or "").strip().lower() == NONE else super().clean(value) or None


class LimitForm(forms.Form):
    limit_usd = Dollars(label="Limit", help_text="The period’s earlier spend counts too, except against credit.")
    mode = forms.ChoiceField(choices=MODES, initial="enforce", widget=forms.RadioSelect)
    alert_percents = OwnPercents(
        label="Alert at (optional)",
        required=False,
        max_length=100,
        help_text="Percentages of the limit, or “none”. Empty takes those of the tenant or of the ceiling, "
        "except that users’ budgets then raise no alerts.",
    )


class NewBudgetForm(LimitForm, ReasonForm):
    period = forms.ChoiceField(choices=PERIODS, initial="month")
    per = forms.ChoiceField(label="Counted for", initial="tenant")
    feature = FeatureSlug(label="Only this feature", empty_value=None)
    model = _optional("Only this model")
    user = _optional("Only this user", "It replaces the like budget that each user has.")
    key = key_field("Only this key", "Its number, as under Settings, Keys.")

    def __init__(self, *args: Any, plan: str | None, tenant: str | None, **options: Any) -> None:
        super().__init__(*args, **options)
        whole = "The whole tenant" if tenant else "Each tenant"
        self.fields["per"].choices = {"tenant": whole, "user": "Each user", "key": "Each key"}  # type: ignore[attr-defined]
        for name in () if tenant else ("user", "key") if plan else ("per", "user", "key"):
            del self.fields[name]
        if named := next((name for name in ("user", "key") if name in self.fields and self.initial.get(name)), None):
            self.initial["per"] = named

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("user") or self.cleaned_data.get("key"):  # Naming one says whose spend is counted.
            self.cleaned_data.pop("per", None)
        return self.cleaned_data


class EditBudgetForm(LimitForm, ChangeForm):
    field_order = ["limit_usd", "mode", "alert_percents"]


class CreditForm(forms.Form):
    usd = Dollars(label="Amount")
    note = note_field("Reason")

    def clean_usd(self) -> Any:
        if not self.cleaned_data["usd"]:
            raise forms.ValidationError("Enter an amount above 0.")
        return self.cleaned_data["usd"]


class SubjectForm(forms.Form):
    user = _optional("User", strip=False)
    key = key_field("Key number")
