"""What `apply` did, or would do, in lines."""

import json
from collections.abc import Iterator
from typing import Any

from governance.manifest.applying import Outcome
from tenants.models import AuditEntry

MOST_NAMED = 10


def differences(outcome: Outcome) -> Iterator[str]:
    for entry in outcome.changes:
        before, after = entry.before or {}, entry.after
        sign = "-" if after is None else "+" if entry.before is None else "~"
        yield f"{sign} {_about(entry)}"
        for name, value in (after or {}).items():
            if sign == "+" or (value == "replaced" and name not in before):
                yield from [f"    {name}: {_shown(value)}"] if value not in (None, "", {}) else ()
            elif before.get(name) != value:
                yield f"    {name}: {_shown(before.get(name))} -> {_shown(value)}"
        yield from (f"    {name}: {_shown(before[name])} -> null" for name in before if after and name not in after)


def notices(outcome: Outcome) -> Iterator[str]:
    for section, entry in outcome.skipped:
        left = f"{_shown(section.label(entry.values))} under `{section.name}` is left as it is"
        yield f"line {entry.source.line}: {' and '.join(entry.unset)} is not set, so {left}."
    if any(entry.action == "channel.create" and (entry.after or {})["kind"] == "webhook" for entry in outcome.changes):
        yield "A new webhook's signing secret is not printed. Make one for it in the console, under Alerts, Channels."
    yield from outcome.in_use
    if outcome.absent:
        named = [f"{section.name} {_shown(section.label(old.values))}" for section, old in outcome.absent[:MOST_NAMED]]
        more = f" and {rest:,} more" if (rest := len(outcome.absent) - len(named)) else ""
        yield f"Kept, though not in the file: {', '.join(named)}{more}. --prune removes them."


def _about(entry: AuditEntry) -> str:
    name = entry.subject or entry.target
    kind = entry.action.partition(".")[0].replace("_", " ")
    shown = name if name.isprintable() else _shown(name)
    return shown if kind in (name, "budget") else f"{kind} {shown}"  # A budget's name says what it is.


def _shown(value: Any) -> str:
    """Quoted, so that a name cannot pass for a line of the report."""
    return json.dumps(value, ensure_ascii=False)
