from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib.postgres.forms import SimpleArrayField
from django.http import QueryDict

from governance.console.forms import Dollars, VersionedForm, note_field
from governance.ledger.models import Feature
from governance.ledger.runs.limits import FEATURE_FIELDS, RUN_LIMITS

LABELS = {
    "max_usd": "Run budget",
    "max_steps": "Step cap",
    "max_tokens": "Token cap",
    "deadline_s": "Deadline (s)",
    "max_call_usd": "Cap per call",
    "call_timeout_s": "Call timeout (s)",
    "default_output_tokens": "Output cap (tokens)",
    "min_output_tokens": "Lowest output cap (tokens)",
    "unbounded_call_usd": "Held for hosted code, MCP or images",
    "repeat_limit": "Identical tool calls",
    "stall_limit": "Steps with nothing new",
    "normal_tokens_per_s": "Normal rate (tokens a second)",
    "rate_multiple": "Fast rule: times normal",
    "rate_sustain_s": "Fast rule: held for (s)",
    "slow_burn_multiple": "Slow burn: times normal",
    "slow_burn_sustain_s": "Slow burn: held for (s)",
    "rate_min_usd": "A learned rule spares runs under",
}
BLANK_MEANS = {
    "unbounded_call_usd": "Refuse them",
    "normal_tokens_per_s": "Learned",
    "rate_multiple": "Off",
    "slow_burn_multiple": "Off",
}
FITTING = ["min_output_tokens", "unbounded_call_usd"]
LOOPS = ["stall_limit", "stall_mode", "polling_tools", "repeat_limit"]
SECTIONS = {
    "Limits of each run": [name for name in LABELS if name in RUN_LIMITS and name not in LOOPS],
    "Loops": LOOPS,
    "Making calls fit": FITTING,
    "At a limit": ["on_limit", "fallback_model"],
    "Rate rules": ["rate_mode", *(name for name in LABELS if name not in (*RUN_LIMITS, *FITTING))],
}
MODES = [("enforce", "Enforce: stop the run"), ("observe", "Observe: only record it")]
AT_A_LIMIT = {"stop": "Stop the run", "ask": "Stop it and send an alert", "downgrade": "Go on with a cheaper model"}


def limit_field(name: str, *, required: bool, blank: str) -> forms.Field:
    """With the model's own bounds. `blank` says what leaving it empty means."""
    column: Any = Feature._meta.get_field(name)
    field = Dollars() if name.endswith("usd") else column.formfield(initial=None)
    field.label, field.required, field.validators = LABELS[name], required, [*column.validators]
    if not required:
        field.widget.attrs["placeholder"] = blank
    return field


class LimitsForm(forms.Form):
    on_limit = forms.ChoiceField(label="When a run reaches one", choices=list(AT_A_LIMIT.items()))
    fallback_model = forms.CharField(label="Cheaper model", required=False, max_length=200, empty_value=None)
    rate_mode = forms.ChoiceField(label="Mode", choices=MODES)
    stall_mode = forms.ChoiceField(label="When a run takes that many", choices=MODES)
    polling_tools = SimpleArrayField(
        forms.CharField(max_length=200),
        label="Tools that poll",
        required=False,
        max_length=100,
        widget=forms.TextInput({"placeholder": "job_status, sleep"}),
        help_text="Their unchanged results count for nothing.",
    )

    def __init__(self, data: Any, feature: Feature, **options: Any) -> None:
        current = {name: getattr(feature, name) for name in (*FEATURE_FIELDS, "version")}
        super().__init__(data, initial=current, **options)
        for name in LABELS:
            optional = Feature._meta.get_field(name).null
            self.fields[name] = limit_field(name, required=not optional, blank=BLANK_MEANS.get(name, "No limit"))

    def sections(self) -> dict[str, list[forms.BoundField]]:
        return {title: [self[name] for name in names] for title, names in SECTIONS.items()}

    def limits(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in FEATURE_FIELDS}


class CreateForm(LimitsForm):
    slug = forms.CharField(label="Name", max_length=64, help_text="What agents send as feature, such as support-agent.")


class EditForm(LimitsForm, VersionedForm):
    reason = note_field("Reason", "For the audit log.")

    def edits_as_query(self) -> str:
        """The changed limits, for an address that can be shared."""
        return urlencode({name: self[name].data or "" for name in self.edited() if name in FEATURE_FIELDS})

    @classmethod
    def from_query(cls, query: QueryDict, feature: Feature) -> EditForm:
        saved = {field.name: field.value() for field in cls(None, feature)}
        return cls(saved | {name: query[name] for name in FEATURE_FIELDS if name in query}, feature)
