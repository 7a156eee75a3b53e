"""A period of days, for the pages that report on one."""

import math
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal

from django import forms
from django.http import QueryDict

from governance.console.charts import Bar

DEFAULT_DAYS = 30
EARLIEST, LATEST = date(2000, 1, 1), date(2999, 12, 31)
MAX_BARS = 62


class Day(forms.DateField):
    widget = forms.DateInput(attrs={"type": "date"})

    def validate(self, value: date) -> None:
        super().validate(value)
        if not EARLIEST <= value <= LATEST:
            raise forms.ValidationError(f"Enter a date from {EARLIEST.year} to {LATEST.year}.")


class PeriodForm(forms.Form):
    """Without dates, the last 30 days."""

    to = Day(label="To")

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


def bars(by_day: Mapping[date, Decimal | int], first: date, last: date) -> tuple[list[Bar], int]:
    """Also how many days each bar covers."""
    span = (last - first).days + 1
    width = 1 if span <= MAX_BARS else 7 * math.ceil(span / 7 / MAX_BARS)
    sums: list[Decimal | int] = [0] * math.ceil(span / width)
    for day, value in by_day.items():
        sums[(day - first).days // width] += value
    starts = (first + timedelta(days=index * width) for index in range(len(sums)))
    labels = (f"{start:%b %Y}" if span > 366 else f"{start:%b} {start.day}" for start in starts)
    return [Bar(*pair) for pair in zip(labels, sums, strict=True)], width
