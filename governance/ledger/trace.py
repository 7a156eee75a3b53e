"""A run's trace: its holds and events in the order in which they happened."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from governance.ledger.models import Correction, Hold, Run
from tenants.money import plain

_ENDINGS = {"settled": "settle", "released": "release", "expired": "expiry"}
# Within one commit, which has one time, this is the order of cause and effect.
_RANK = {"start": 0, "claim": 1, "hold": 2, "settle": 3, "release": 3, "expiry": 3, "correction": 4}


class Entry(NamedTuple):
    at: datetime
    kind: str
    data: dict[str, Any]


def trace(run: Run) -> list[Entry]:
    """Oldest first."""
    entries = [Entry(run.started_at, "start", {})]
    corrections = list(Correction.objects.filter(hold__run=run).order_by("id"))
    first_charges = {fix.hold_id: fix for fix in reversed(corrections)}
    for hold in run.holds.order_by("id"):
        entries += _of_hold(hold, first_charges.get(hold.id))
    for fix in corrections:
        amounts = {"before_usd": plain(fix.before_usd), "cost_usd": plain(fix.after_usd)}
        data = {"reservation": str(fix.hold_id), **amounts, "actor": fix.actor, "note": fix.reason}
        entries.append(Entry(fix.at, "correction", data))
    entries += [Entry(*event) for event in run.events.order_by("id").values_list("at", "kind", "data")]
    return sorted(entries, key=lambda entry: (entry.at, _RANK.get(entry.kind, 5)))


def _of_hold(hold: Hold, first_fix: Correction | None) -> Iterator[Entry]:
    what = {"reservation": str(hold.id), "model": hold.model, "tool": hold.tool}
    held = {
        "amount_usd": plain(hold.amount_usd),
        "input_tokens": hold.held_input_tokens,
        "max_output_tokens": hold.held_output_tokens,
        "asked_model": hold.asked_model,
        "repeats": hold.repeats,
        "note": hold.note if hold.tool else None,
    }
    yield Entry(hold.created_at, "hold", _known(what | held))
    if hold.ended_at is None or hold.cost_usd is None:
        return
    charged = {
        "cost_usd": plain(first_fix.before_usd if first_fix else hold.cost_usd),
        "estimated": bool(hold.estimated),
        "input_tokens": hold.input_tokens,
        "output_tokens": hold.output_tokens,
        "failed": hold.failed,
        "note": None if hold.tool else hold.note,
    }
    first_state = first_fix.before_state if first_fix else hold.state
    if first_state == "expired":
        charged["estimated"] = True
    yield Entry(hold.ended_at, _ENDINGS[first_state], _known(what | charged))


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
