import re
from collections.abc import Sequence
from typing import Any

from django import forms

from governance.console.forms import Dollars, Search, VersionedForm, moment_field
from governance.console.lists import Offering
from governance.console.prices.plausibility import Doubts, scheduled_notice
from governance.pricing import selectors
from governance.pricing.models import Price

RATE_LABELS = {
    "input": "Input",
    "output": "Output",
    "cache_read": "Cache read",
    "cache_write": "Cache write",
    "cache_write_1h": "Cache write, 1 hour",
}


def parse_tiers(text: str) -> dict[str, str]:
    """From "priority=2, flex=0.5". Raises ValueError."""
    pairs = [re.split(r"\s*[=:]\s*", part.strip()) for part in re.split("[,;]", text) if part.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("Write each tier with its factor, as in priority=2, flex=0.5.")
    return dict(pairs)


class Tiers(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(f"{tier}={factor}" for tier, factor in value.items()) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        try:
            return parse_tiers(super().clean(value))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)


class RatesForm(forms.Form):
    effective_from = moment_field("In force from", "Empty means now. Calls already charged keep their price.")
    long_context_threshold = forms.IntegerField(label="Above this many input tokens", required=False)
    tier_multipliers = Tiers(label="Service tiers", required=False, help_text="Factors, as in priority=2, flex=0.5.")
    usd_per_search = Dollars(label="Each web search", required=False)
    usd_per_file_search = Dollars(label="Each file search", required=False)
    context_window = forms.IntegerField(label="Context window, in tokens", required=False)
    meant = forms.BooleanField(label="Yes, this is meant", required=False)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.in_doubt = False
        for name, label in RATE_LABELS.items():
            self.fields[f"{name}_per_mtok"] = Dollars(label=label, required=name in ("input", "output"))
            self.fields[f"long_{name}_per_mtok"] = Dollars(label=f"Long {label.lower()}", required=False)

    def clean(self) -> dict[str, Any]:
        questions = Doubts().about(
            {name: v for name, v in self.cleaned_data.items() if name in (*self.changed_data, "model")}
        )
        self.in_doubt = bool(questions)
        if not self.cleaned_data.pop("meant"):
            for name, question in questions.items():
                self.add_error(name, question)
        return self.cleaned_data


class NewPriceForm(RatesForm):
    model = forms.CharField(max_length=200, help_text="As agents name it.")
    provider = forms.CharField(
        label="Provider (optional)",
        max_length=64,
        required=False,
        help_text="Empty means any.",
        widget=Offering(lambda: sorted(selectors.known_providers())),
    )


class RevisePriceForm(RatesForm, VersionedForm):
    pass


def offer_to_cancel(form: forms.BaseForm, scheduled: Sequence[Price]) -> None:
    if scheduled:
        notices = " ".join(map(scheduled_notice, scheduled))
        form.fields["cancel"] = forms.BooleanField(
            label="Also cancel what is scheduled", required=False, help_text=notices
        )


class SearchForm(forms.Form):
    q = Search("Model or provider")


class NewToolForm(forms.Form):
    tool = forms.CharField(max_length=200, help_text="As agents name it, in any letter case.")
    usd_per_call = Dollars(label="Price of a call")


class EditToolForm(VersionedForm):
    usd_per_call = Dollars(label="Price of a call")
