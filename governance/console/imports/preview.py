"""From a file's bytes to what importing it would do, row by row."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from governance.console.changes import Change, changes
from governance.console.imports import cells, sheets
from governance.console.imports.kinds import NO_LIMIT, Kind, Values
from governance.console.prices.doubts import doubts
from governance.console.templatetags.console import moment_text
from tenants.errors import Problem

NEEDS_LIMIT = "daily_limit_usd: A new tenant needs an amount, or the word none for no limit."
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
    fields = {name: name for name in (*kind.amounts, *kind.parsers)} | dict(kind.aliases)
    sheet = sheets.read(data, fields, kind.key)
    amounts = (text for row in sheet.rows for name, text in row.cells.items() if name in kind.amounts)
    mark = cells.decimal_mark(amounts, sheet.separator)
    lines, readable = [], []
    for row in sheet.rows:
        values, errors = _parse(kind, row, mark)
        lines.append(Line(row.line, row.cells.get(kind.key, ""), notes=errors))
        if not errors:
            readable.append((lines[-1], values))
    outcomes, save = kind.plan(actor, [values for _, values in readable])
    for (line, values), outcome in zip(readable, outcomes, strict=True):
        if isinstance(outcome, Problem):
            lacks_limit = "daily_limit_usd" in outcome.extra.get("errors", ()) and "daily_limit_usd" not in values
            line.notes = [NEEDS_LIMIT if lacks_limit else outcome.detail]
        elif entry := outcome[1]:
            line.outcome, line.notes = "changed" if entry.before else "new", list(doubts(values).values())
            line.changes = [change for change in changes(entry.before, entry.after) if _telling(change, values, kind)]
            if (start := getattr(outcome[0], "effective_from", entry.at)) > entry.at:
                line.changes.append(Change("effective_from", None, moment_text(start)))
        else:
            line.outcome = "same"
    return Preview(lines, sheet.ignored, save)


def _parse(kind: Kind, row: sheets.Row, mark: str | None) -> tuple[Values, list[str]]:
    values: Values = {}
    errors = [SPILLS] if row.spills else []
    for name, text in row.cells.items():
        try:
            if name in kind.unlimited and text.casefold() in NO_LIMIT:
                values[name] = None
            else:
                values[name] = cells.amount(text, mark) if name in kind.amounts else kind.parsers[name](text)
        except ValueError as error:
            errors.append(f"{name}: {error}")
    return values, errors


def _telling(change: Change, values: Values, kind: Kind) -> bool:
    """Not a default, nor the row's own name, nor a start that is simply now."""
    return change.field not in (kind.key, "effective_from") and (change.field in values or change.before is not None)
