"""What the console's forms share. Forms parse; services validate."""

import json
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict

from governance.ledger.reads.filters import in_utc
from tenants.errors import Problem, invalid
from tenants.money import MAX_USD, plain

# A lone comma, as in 1,200, is a decimal comma to half the world, so it does not count.
GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+\.\d*|[1-9]\d{0,2}(,\d{3}){2,}")


def posted(request: HttpRequest) -> QueryDict | None:
    """The data to bind a form to: none for a GET."""
    return request.POST if request.method == "POST" else None


def require_valid(form: forms.BaseForm) -> None:
    """For a download, which has no page on which to show the form's errors."""
    if not form.is_valid():
        raise invalid({name: " ".join(map(str, errors)) for name, errors in form.errors.items()})


@contextmanager
def problems_on(form: forms.BaseForm, field: str = "") -> Iterator[None]:
    """Show a service's Problem on the form, beside `field` or those that it names, and carry on after the block."""
    try:
        yield
    except Problem as problem:
        if problem.code == "unavailable":
            raise
        if problem.code == "conflict" and isinstance(form, VersionedForm):
            form.catch_up()
        named = field or problem.code.removeprefix("unknown_")
        for name, text in (problem.extra.get("errors") or {named: problem.detail}).items():
            shown = name in form.fields and not form[name].is_hidden
            form.add_error(name if shown else None, text)


class MoneyInput(forms.TextInput):
    template_name = "console/parts/money_input.html"


class Dollars(forms.DecimalField):
    """An amount, typed with or without its dollar sign."""

    widget = MoneyInput(attrs={"inputmode": "decimal", "autocomplete": "off"})
    default_error_messages = {"invalid": "Enter an amount with a decimal point and no commas, such as 1200.50."}

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"min_value": 0, "max_value": MAX_USD, "decimal_places": 12, **options})

    def prepare_value(self, value: Any) -> Any:
        return plain(value) if isinstance(value, Decimal) else value

    def to_python(self, value: Any) -> Any:
        if isinstance(value, str):
            value = value.strip().removeprefix("$")
            value = value.replace(",", "") if GROUPED.fullmatch(value) else value
        return super().to_python(value)


class Search(forms.CharField):
    def __init__(self, placeholder: str) -> None:
        widget = forms.SearchInput(attrs={"placeholder": placeholder, "autocomplete": "off"})
        super().__init__(label="Search", required=False, max_length=200, widget=widget)


def name_field(label: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=200)


def note_field(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=f"{label} (optional)", required=False, max_length=1000, help_text=help_text)


def parse_percents(text: str) -> list[int]:
    """Raises ValueError with a sentence."""
    if found := re.search(r"\d+,\d\b", text):
        raise ValueError(f"“{found[0]}” could be one percentage or two. Put a space after the comma, as in 80, 100.")
    words = [re.sub(r"\.0{1,2}$", "", word) for word in re.findall(r"[^\s,;%]+", text)]
    if not all(word.isdecimal() and len(word) <= 4 and 1 <= int(word) <= 1000 for word in words):
        raise ValueError("Enter whole percentages from 1 to 1000, such as 80, 100.")
    return [int(word) for word in words]


class VersionedForm(forms.Form):
    """Edits a saved row, which is its `initial`. `proposed` values are filled in on top, as if they had been typed.

    Pass `version` on to the service, which refuses the change if the row has moved on since.
    """

    version = forms.IntegerField(widget=forms.HiddenInput)
    opened = forms.JSONField(widget=forms.HiddenInput, required=False)  # The saved values that the page showed.

    def __init__(self, *args: Any, proposed: Mapping[str, Any] | None = None, **options: Any) -> None:
        super().__init__(*args, **options)
        self.saved, self.initial = self.initial, {**self.initial, **(proposed or {})}

    def get_initial_for_field(self, field: forms.Field, field_name: str) -> Any:
        return self._saved_as_shown() if field_name == "opened" else super().get_initial_for_field(field, field_name)

    def _post_clean(self) -> None:
        opened = self.cleaned_data.pop("opened", None)
        self._opened = opened if isinstance(opened, dict) else {}

    def edited(self) -> dict[str, Any]:
        """The cleaned values of the fields that the person changed."""
        shown = self._saved_as_shown() | self._opened
        visible = (field.name for field in self.visible_fields() if field.name in self.cleaned_data)
        return {name: self.cleaned_data[name] for name in visible if self._differs(name, shown.get(name))}

    def catch_up(self) -> None:
        """After a conflict: keep what was typed, and take every other field from the row as it is saved now."""
        if "version" not in self.changed_data or "version" not in self.saved:
            return
        saved, data = self._saved_as_shown(), dict(self.data.items())
        for name, value in saved.items():
            shown = self._opened.get(name, value)
            touched, overtaken = self._differs(name, shown), self._differs(name, value)
            if overtaken and (shown != value or name not in self._opened):
                self.add_error(name, f"The saved value is now {_in_words(value)}.")
            data[name] = self[name].data if touched else value
        self.data = data | {"version": self.saved["version"], "opened": json.dumps(saved)}

    def _saved_as_shown(self) -> dict[str, Any]:
        fields = (field for field in self.visible_fields() if field.name in self.saved)
        values = {field.name: field.field.prepare_value(self.saved[field.name]) for field in fields}
        return dict(json.loads(json.dumps(values, default=str)))

    def _differs(self, name: str, shown: Any) -> bool:
        """Whether what was sent for this field means something else than `shown`."""
        field = self.fields[name]
        # Browsers send each line break as CRLF.
        sent, shown = (v.replace("\r\n", "\n") if isinstance(v, str) else v for v in (self[name].data, shown))
        try:
            return bool(field.to_python(sent) != field.to_python(shown))
        except forms.ValidationError, TypeError, AttributeError:
            return True


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "empty" if value in (None, "", []) else ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def version_of(*state: object) -> int:
    """A version for a row that keeps none."""
    return zlib.crc32(repr(state).encode())


class Moment(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        return in_utc(super().to_python(value))


def moment_field(label: str, help_text: str = "") -> forms.DateTimeField:
    widget = forms.DateTimeInput(attrs={"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")
    return Moment(label=f"{label} (UTC)", required=False, widget=widget, help_text=help_text)
