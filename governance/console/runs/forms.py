from django import forms
from django.db.models import QuerySet

from governance.console.forms import name_field, note_field
from governance.console.lists import FeatureSlug, TenantSlug
from governance.ledger.models import Run
from governance.ledger.reads.filters import RunFilter

REASONS = [("", "Any"), *((code, label.capitalize()) for code, label in Run.StopReason.choices)]


class StoppedRunsForm(forms.Form):
    stop_reason = forms.ChoiceField(label="Stop reason", choices=REASONS, required=False)
    tenant = TenantSlug()
    feature = FeatureSlug()
    user = name_field("User")
    switch = forms.CharField(required=False, max_length=300, widget=forms.HiddenInput)

    def narrow(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        """A filter that makes no sense matches nothing, so it never widens an export or a decision."""
        matching: QuerySet[Run] = RunFilter(self.cleaned_data, runs).qs if self.is_valid() else runs.none()
        return matching


class RunsForm(StoppedRunsForm):
    state = forms.ChoiceField(label="State", choices=[("", "Any"), *Run.State.choices], required=False)
    field_order = ["state"]


class StopForm(forms.Form):
    note = note_field("Note", "For the trace and the audit log.")


class StretchForm(forms.Form):
    through = forms.UUIDField(required=False)
