from typing import Any

from django import forms

from flags.keys import DEFAULT_MESSAGE
from flags.models import Switch
from governance.console.forms import VersionedForm


class TargetForm(forms.Form):
    scope = forms.ChoiceField(label="Kind", choices=[(kind, kind.title()) for kind in ("tenant", "feature", "model")])
    name = forms.CharField(max_length=200, widget=forms.TextInput(attrs={"autocomplete": "off"}))

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("scope") == Switch.Scope.MODEL and "name" in self.cleaned_data:
            self.cleaned_data["name"] = self.cleaned_data["name"].lower()
        return self.cleaned_data


class EngageForm(forms.Form):
    reason = forms.CharField(
        max_length=1000,
        help_text="For your colleagues and the audit log. Agents never see it.",
        widget=forms.TextInput(attrs={"autocomplete": "off"}),
    )
    message = forms.CharField(
        label="Message for end users (optional)",
        max_length=500,
        required=False,
        widget=forms.TextInput(attrs={"placeholder": DEFAULT_MESSAGE}),
    )


class LiftForm(VersionedForm):
    resume = forms.BooleanField(required=False, help_text="Otherwise they wait for a decision under Recovery.")
    reason = forms.CharField(label="Note (optional)", max_length=1000, required=False)
