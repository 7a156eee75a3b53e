"""The decision on one stopped run, or on many."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.db.models import Count, DecimalField, Max, QuerySet
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.http import QueryDict

from governance.console.features.forms import LABELS, limit_field
from governance.console.forms import Moment, note_field
from governance.ledger.models import Run
from governance.ledger.runs.limits import RUN_LIMITS
from governance.ledger.runs.transitions import RATE_REASONS
from tenants.money import ZERO, dollars

# Resuming restarts the deadline and forgets the repeats and the stall score, so those need no raising.
LIMIT_BEHIND = {
    "run_budget": "max_usd",
    "call_budget": "max_call_usd",
    "step_cap": "max_steps",
    "token_cap": "max_tokens",
    "call_timeout": "call_timeout_s",
}
MAY_BE_WRONG = (*RATE_REASONS, "no_progress")
RAISE_FACTOR = 2


@dataclass
class Group:
    """Runs of one feature that stopped for one reason. Each group is given a raised limit of its own."""

    feature: str
    reason: str
    runs: int
    limit: Decimal | None
    needed: Decimal | None  # For the refused call to fit.
    latest: datetime  # When the last of them stopped.

    @property
    def field(self) -> str:
        return f"{self.feature}:{self.reason}"


class DecisionForm(forms.Form):
    action = forms.ChoiceField(choices=[("resume", ""), ("discard", "")], error_messages={"required": "Choose one."})
    # What the page showed. A run that stops later, or again, is not part of this decision.
    seen_until = Moment(widget=forms.HiddenInput)
    seen_runs = forms.IntegerField(widget=forms.HiddenInput, min_value=0)
    model = forms.CharField(
        label="Go on with another model (optional)", required=False, max_length=200, help_text="It must have a price."
    )
    false_positive = forms.BooleanField(
        label="This was a false positive",
        required=False,
        help_text="Exempts it from the progress and rate rules, and teaches the supervisor that its rate is honest.",
    )
    note = note_field("Note", "For the trace and the audit log.")

    def __init__(self, data: QueryDict | None, runs: QuerySet[Run]) -> None:
        self.groups = _groups(runs)
        self.total = sum(group.runs for group in self.groups)
        self.reasons = {group.reason for group in self.groups}
        latest = max((group.latest.isoformat() for group in self.groups), default=None)
        super().__init__(data, initial={"seen_until": latest, "seen_runs": self.total})
        self._raised = [group for group in self.groups if group.reason in LIMIT_BEHIND]
        for group in self._raised:
            self.fields[group.field] = _raised_field(group, named=len(self.groups) > 1)
        shown = {LIMIT_BEHIND[group.reason] for group in self._raised}
        self._others = [name for name in RUN_LIMITS if name not in shown]
        self.fields.update({name: limit_field(name, required=False, blank="Unchanged") for name in self._others})
        if self.reasons.isdisjoint(MAY_BE_WRONG):
            del self.fields["false_positive"]
        if data and data.get("action") == "discard":  # A mistyped limit is no reason to refuse a discard.
            self.fields = {name: self.fields[name] for name in ("action", "seen_until", "seen_runs", "note")}

    def raised_limits(self) -> list[forms.BoundField]:
        return [self[group.field] for group in self._raised if group.field in self.fields]

    def other_limits(self) -> list[forms.BoundField]:
        return [self[name] for name in self._others if name in self.fields]

    def other_limits_in_use(self) -> bool:
        return any(field.value() for field in self.other_limits())

    def choices_for(self, feature: str, reason: str) -> dict[str, Any]:
        """The arguments of `recovery.decide` for such runs."""
        fields = {name: name for name in self._others}
        if reason in LIMIT_BEHIND:
            fields[LIMIT_BEHIND[reason]] = f"{feature}:{reason}"
        asked = {limit: self.cleaned_data.get(field) for limit, field in fields.items()}
        return {
            "action": self.cleaned_data["action"],
            "note": self.cleaned_data["note"],
            "new_limits": {limit: value for limit, value in asked.items() if value is not None},
            "model": self.cleaned_data.get("model"),
            "false_positive": self.cleaned_data.get("false_positive", False) and reason in MAY_BE_WRONG,
        }


def _groups(runs: QuerySet[Run]) -> list[Group]:
    limit, used, requested = (
        Cast(KT(f"stop__{name}"), DecimalField(max_digits=32, decimal_places=12))
        for name in ("limit", "used", "requested")
    )
    rows = runs.filter(state=Run.State.STOPPED).values_list("feature_id", "stop_reason")
    sums = rows.annotate(runs=Count("id"), limit=Max(limit), needed=Max(used + requested), latest=Max("stopped_at"))
    return [Group(*row) for row in sums.order_by("feature_id", "stop_reason")]


def _raised_field(group: Group, *, named: bool) -> forms.Field:
    name = LIMIT_BEHIND[group.reason]
    field, is_money = limit_field(name, required=False, blank="Unchanged"), name.endswith("usd")
    raised = Decimal(max(RAISE_FACTOR * (group.limit or 0), group.needed or 0))
    field.initial = raised.quantize(Decimal("0.01"), "ROUND_UP") if is_money else int(raised)
    field.label = f"{LABELS[name]}{f' for {group.feature}' if named else ''}"
    was = dollars(group.limit or ZERO) if is_money else f"{group.limit or 0:,.0f}"
    field.help_text = f"It was {was}. The new limit is for {'each' if group.runs > 1 else 'this'} run, in total."
    return field
