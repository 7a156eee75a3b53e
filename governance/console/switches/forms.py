from django import forms

from flags.keys import DEFAULT_MESSAGE
from governance.console.forms import VersionedForm, note_field, problems_on
from governance.ledger.commands.switching import target_name


class TargetForm(forms.Form):
    scope = forms.ChoiceField(label="Kind", choices=[(kind, kind.title()) for kind in ("tenant", "feature", "model")])
    name = forms.CharField(max_length=200, widget=forms.TextInput(attrs={"autocomplete": "off"}))

    def clean(self) -> None:
        if not self.errors:
            with problems_on(self, field="name"):
                self.cleaned_data["name"] = target_name(**self.cleaned_data)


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
    reason = note_field("Note")
