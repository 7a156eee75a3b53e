"""Charts as SVG. Each function returns markup: put it in the context and write `{{ chart }}`.

Positions are percentages and there is no viewBox, so a chart fills any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from tenants.money import dollars

Number = Decimal | float
Format = Callable[[Number], str]
Point = tuple[float, float]

MAX_POINTS = 400
MAX_TICKS = 6
FAR = 4  # A limit this many times the largest value would flatten the data, so it is named and not drawn.
WARN_SHARE = 0.8


class Bar(NamedTuple):
    label: str  # "Jan 2"
    value: Number


def money(value: Number) -> str:
    return dollars(Decimal(str(value)))


def count(value: Number) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{float(value):.2g}"


def duration(seconds: Number) -> str:
    for unit, size, start in (("d", 86_400, 172_800), ("h", 3600, 7200), ("min", 60, 120)):
        if seconds >= start:
            return f"{round(float(seconds) / size, 1):g} {unit}"
    return f"{round(float(seconds), 1):g} s"


def bars(
    title: str, values: Sequence[Bar], *, limit: Number | None = None, limit_name: str = "Limit", show: Format = money
) -> SafeString:
    """One bar for each period. Those at 80% of the limit, or at all of it, are marked."""
    tallest = max(values, key=lambda bar: bar.value, default=Bar("", 0))
    top, frame = _frame(float(tallest.value), limit, limit_name, show)
    step = 100 / max(len(values), 1)
    drawn = []
    for index, bar in enumerate(values):
        height = max(float(bar.value) / top * 100, 0.8) if bar.value else 0
        drawn.append(
            {"slot": _at(index * step), "x": _at((index + 0.14) * step), "y": _at(100 - height), "height": _at(height)}
            | {"label": bar.label, "value": show(bar.value), "state": _state(bar.value, limit)}
        )
    every = math.ceil(len(values) / MAX_TICKS) or 1
    ticks = [(_at((index + 0.5) * step), values[index].label) for index in range(0, len(values), every)]
    summary = f"Highest: {show(tallest.value)}, {tallest.label}." if tallest.value else "Nothing in this period."
    sizes = {"slot": _at(step), "width": _at(step * 0.72)}
    return _draw(title, summary, **frame, **sizes, bars=drawn, ticks=ticks, empty=not tallest.value)


def line(
    title: str, points: Sequence[Point], *, limit: Number | None = None, limit_name: str = "Limit", show: Format = money
) -> SafeString:
    """A value that holds until its next point. A point is (seconds from the start, value), in order of time."""
    highest = max((value for _, value in points), default=0)
    top, frame = _frame(highest, limit, limit_name, show)
    span_s = max(points[-1][0] if points else 0, 1)
    path = "M0 100" + "".join(
        f"H{at / span_s * 100:.2f}V{100 - value / top * 100:.2f}" for at, value in _thinned(points)
    )
    step_s = _time_step(span_s)
    ticks = [(_at(at / span_s * 100), duration(at)) for at in range(0, int(span_s * 0.97) + 1, step_s)]
    summary = f"Highest: {show(highest)}, over {duration(span_s)}."
    return _draw(title, summary, **frame, path=f"{path}H100", ticks=ticks, empty=not highest)


def histogram(
    title: str,
    counts: Sequence[int],
    most: Number,
    *,
    limit: Number | None = None,
    limit_name: str = "Limit",
    show: Format = count,
) -> SafeString:
    """`counts` are the runs in equal steps from zero to `most`. The axis stretches to take in a limit that is near."""
    near = limit is not None and float(limit) <= FAR * float(most)
    end = max(float(most), float(limit or 0) if near else 0) or 1
    step, tallest = float(most or 1) / end * 100 / len(counts), max(*counts, 1)
    drawn = []
    for index, runs in enumerate(counts):
        low, high = (float(most) * edge / len(counts) for edge in (index, index + 1))
        height = max(runs / tallest * 100, 5) if runs else 0
        drawn.append(
            {"slot": _at(index * step), "x": _at((index + 0.1) * step), "y": _at(100 - height), "height": _at(height)}
            | {"label": f"Up to {show(high)}", "value": f"{runs:,} run{'s' * (runs != 1)}"}
            | {"state": "over" if limit is not None and low >= float(limit) else ""}
        )
    mark = (
        None
        if limit is None
        else {"text": f"{limit_name} {show(limit)}", "x": _at(float(limit) / end * 100) if near else ""}
    )
    sizes = {"slot": _at(step), "width": _at(step * 0.8)}
    ticks = [("0", show(0)), ("100%", show(end))]
    return _draw(title, f"The largest reached {show(most)}.", **sizes, bars=drawn, ticks=ticks, limit=mark, small=True)


def _draw(title: str, summary: str, **parts: Any) -> SafeString:
    return render_to_string("console/chart.html", {"title": title, "summary": summary, **parts})


def _frame(highest: float, limit: Number | None, limit_name: str, show: Format) -> tuple[float, dict[str, Any]]:
    """The value at the top of the plot, with the grid and the limit's line."""
    near = limit is not None and (not highest or float(limit) <= FAR * highest)
    reach = max(highest, float(limit or 0) if near else 0) or 1
    size = 10.0 ** math.floor(math.log10(reach / 4))
    step = next(size * factor for factor in (1, 2, 2.5, 5, 10) if size * factor * 4 >= reach)
    lines = math.ceil(reach / step - 1e-9)
    top = lines * step
    grid = [(_at(100 - index / lines * 100), _axis(index * step, step, show)) for index in range(lines + 1)]
    if limit is None:
        return top, {"grid": grid}
    mark = {"text": f"{limit_name} {show(limit)}", "y": _at(100 - float(limit) / top * 100) if near else ""}
    return top, {"grid": grid, "limit": mark}


def _axis(value: float, step: float, show: Format) -> str:
    sign = "$" if show is money else ""
    for suffix, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if value and step * 2 >= size:
            return f"{sign}{value / size:.4g}{suffix}"
    return money(round(value, 12)) if sign and value and step % 1 else f"{sign}{value:,.6g}"


def _state(value: Number, limit: Number | None) -> str:
    share = float(value) / float(limit) if limit else 0
    return "over" if share >= 1 else "near" if share >= WARN_SHARE else ""


def _time_step(span_s: float) -> int:
    steps = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
    return next((step for step in steps if span_s / step <= 5), 86_400 * math.ceil(span_s / 5 / 86_400))


def _thinned(points: Sequence[Point]) -> Sequence[Point]:
    """Of each group of neighbours the highest and the last, so that no peak is lost or stretched."""
    size = math.ceil(len(points) / MAX_POINTS * 2)
    if len(points) <= MAX_POINTS:
        return points
    groups = (points[start : start + size] for start in range(0, len(points), size))
    return [point for group in groups for point in (max(group, key=lambda point: point[1]), group[-1])]


def _at(percent: float) -> str:
    return f"{percent:.2f}%"
