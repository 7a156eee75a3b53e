"""The decision on one stopped run, or on many."""

from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Count, Max, QuerySet
from django.http import QueryDict

from governance.console.features.forms import LABELS, limit_field
from governance.console.forms import note_field
from governance.console.recovery.raising import LIMIT_BEHIND, Raised, raised_limits
from governance.ledger.models import Run, Stop
from governance.ledger.runs.limits import RUN_LIMITS
from governance.ledger.runs.transitions import RATE_REASONS

MAY_BE_WRONG = (*RATE_REASONS, "no_progress")
FOR_A_DISCARD = ("action", "seen_stop", "seen_runs", "note")


class DecisionForm(forms.Form):
    action = forms.ChoiceField(choices=[("resume", ""), ("discard", "")], error_messages={"required": "Choose one."})
    # What the page showed. A run that stops later, or again, is not part of this decision.
    seen_stop = forms.IntegerField(widget=forms.HiddenInput, min_value=0, max_value=2**62)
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
        latest_stop = Stop.objects.aggregate(id=Max("id", default=0))["id"]
        self._stopped = runs.filter(state=Run.State.STOPPED)
        self.reasons = dict(self._stopped.values_list("stop_reason").annotate(Count("id")))
        self.total = sum(self.reasons.values())
        super().__init__(data, initial={"seen_stop": latest_stop, "seen_runs": self.total})
        self._raised = raised_limits(self._stopped)
        self._raising: dict[str, forms.Field] = {}
        for (feature, reason), by_run in self._raised.items():
            self._raising |= _raising_fields(feature, reason, by_run, named=len(self._raised) > 1)
        shown = {LIMIT_BEHIND[reason] for _, reason in self._raised}
        self._others = [name for name in RUN_LIMITS if name not in shown]
        self.fields |= self._raising | {
            name: limit_field(name, required=False, blank="Unchanged") for name in self._others
        }
        if self.reasons.keys().isdisjoint(MAY_BE_WRONG):
            del self.fields["false_positive"]
        if data and data.get("action") == "discard":  # A mistyped limit is no reason to refuse a discard.
            self.fields = {name: self.fields[name] for name in FOR_A_DISCARD}

    def raised_limits(self) -> list[forms.BoundField]:
        return [self[name] for name in self._raising if name in self.fields]

    def other_limits(self) -> list[forms.BoundField]:
        return [self[name] for name in self._others if name in self.fields]

    def other_limits_in_use(self) -> bool:
        return any(field.value() for field in self.other_limits())

    def seen(self) -> QuerySet[Run]:
        """The runs that still wait, for the same stop as when the form was opened."""
        since = Stop.objects.filter(id__gt=self.cleaned_data["seen_stop"], run__isnull=False)
        return self._stopped.exclude(id__in=since.values("run_id"))

    def choices_for(self, run_id: UUID, feature: str, reason: str) -> dict[str, Any]:
        """The arguments of `recovery.decide` for one run."""
        given = self.cleaned_data
        asked = {name: given.get(name) for name in self._others}
        if reason in LIMIT_BEHIND:
            own = self._raised[feature, reason].get(run_id) if given.get(f"{feature}:{reason}:own") else None
            typed = given.get(f"{feature}:{reason}")
            asked[LIMIT_BEHIND[reason]] = own if typed is None else typed
        return {
            "action": given["action"],
            "note": given["note"],
            "new_limits": {limit: value for limit, value in asked.items() if value is not None},
            "model": given.get("model"),
            "false_positive": given.get("false_positive", False) and reason in MAY_BE_WRONG,
        }


def _raising_fields(feature: str, reason: str, by_run: dict[UUID, Raised], *, named: bool) -> dict[str, forms.Field]:
    """One value, filled in, where it suits all these runs. Otherwise each run can be given its own."""
    name, values = LIMIT_BEHIND[reason], set(by_run.values())
    label = f"{LABELS[name]}{f' for {feature}' if named else ''}"
    field = limit_field(name, required=False, blank="Unchanged")
    field.help_text = f"The new limit of {'each' if len(by_run) > 1 else 'this'} run, in total."
    if len(values) == 1:
        field.label, field.initial = label, values.pop()
        return {f"{feature}:{reason}": field}
    low, high = (f"{'$' if name.endswith('usd') else ''}{end(filter(None, values), default=0):,}" for end in (min, max))
    own = forms.BooleanField(label=f"{label}: give each run twice its own", required=False, initial=True)
    own.help_text = f"Or more, if its refused call or its feature has more. That is from {low} to {high}."
    field.label, field.widget.attrs["placeholder"] = "Or give them all the same", ""
    return {f"{feature}:{reason}:own": own, f"{feature}:{reason}": field}
