"""From a file's bytes to what importing it would do, row by row."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from governance.console.changes import Change, changes
from governance.console.imports import cells, sheets
from governance.console.imports.kinds import NO_LIMIT, Kind, Values
from governance.console.templatetags.console import moment_text
from tenants.errors import Problem

NEEDS_LIMIT = "daily_limit_usd: A new tenant needs an amount, or the word none for no limit."
TOTALS = frozenset({"total", "totals", "grand total", "sum"})
SPILLS = "This row has a cell under no heading. If a value contains the separator, put it in quotation marks."


@dataclass
class Line:
    number: int
    name: str
    outcome: str = "error"  # Or new, changed or same.
    notes: list[str] = field(default_factory=list)  # Its errors, or else what looks doubtful.
    changes: list[Change] = field(default_factory=list)


@dataclass
class Preview:
    lines: list[Line]
    ignored: list[str]
    save: Callable[[], None]

    @cached_property
    def digest(self) -> str:
        """Differs if saving would no longer do what was shown."""
        return hashlib.sha256(repr(self.lines).encode()).hexdigest()


def preview(*, actor: str, kind: Kind, data: bytes) -> Preview:
    """Raises a Problem if the file cannot be read at all."""
    fields = {name: name for name in (*kind.amounts, *kind.dates, *kind.parsers)} | dict(kind.aliases)
    sheet = sheets.read(data, fields, kind.key)
    parsers, lines, readable = _parsers(kind, sheet), [], []
    for row in sheet.rows:
        values, errors = _parse(kind, row, parsers)
        name = "/".join(row.cells[column] for column in ("provider", kind.key) if column in row.cells)
        if row is sheet.rows[-1] and row.cells.get(kind.key, "").casefold() in TOTALS:
            errors = [f"This looks like a row of totals. Delete it, or move it up if it really is a {kind.noun}."]
        lines.append(Line(row.line, name, notes=errors))
        if not errors:
            readable.append((lines[-1], values))
    outcomes, save = kind.plan(actor, [values for _, values in readable])
    review = kind.reviewer()
    for (line, values), outcome in zip(readable, outcomes, strict=True):
        if isinstance(outcome, Problem):
            lacks_limit = "daily_limit_usd" in outcome.extra.get("errors", ()) and "daily_limit_usd" not in values
            line.notes = [NEEDS_LIMIT if lacks_limit else outcome.detail]
        elif entry := outcome[1]:
            line.outcome, line.notes = "changed" if entry.before else "new", review(values, outcome[0])
            line.changes = [change for change in changes(entry.before, entry.after) if _telling(change, values, kind)]
            if (start := getattr(outcome[0], "effective_from", entry.at)) > entry.at:
                line.changes.append(Change("effective_from", None, moment_text(start)))
        else:
            line.outcome = "same"
    return Preview(lines, sheet.ignored, save)


def _parsers(kind: Kind, sheet: sheets.Sheet) -> dict[str, Callable[[str], object]]:
    """For each column, with amounts and dates read as this file spells them."""

    def texts(names: Sequence[str]) -> Iterator[str]:
        return (row.cells[name] for row in sheet.rows for name in names if name in row.cells)

    amount = partial(cells.amount, mark=cells.decimal_mark(texts(kind.amounts), sheet.separator))
    moment = partial(cells.moment, day_first=cells.day_comes_first(texts(kind.dates)))
    return {**kind.parsers, **dict.fromkeys(kind.amounts, amount), **dict.fromkeys(kind.dates, moment)}


def _parse(kind: Kind, row: sheets.Row, parsers: Mapping[str, Callable[[str], object]]) -> tuple[Values, list[str]]:
    values: Values = {}
    errors = [SPILLS] if row.spills else []
    for name, text in row.cells.items():
        try:
            values[name] = None if name in kind.unlimited and text.casefold() in NO_LIMIT else parsers[name](text)
        except ValueError as error:
            errors.append(f"{name}: {error}")
    return values, errors


def _telling(change: Change, values: Values, kind: Kind) -> bool:
    """Not a default, nor the row's own name, nor a start that is simply now."""
    return change.field not in (kind.key, "provider", "effective_from") and (
        change.field in values or change.before is not None
    )
