"""A run's trace: its holds and events in the order in which they happened."""

from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection

from governance.ledger.models import Correction, Hold, RunEvent
from governance.ledger.reads import stretches
from tenants.money import plain

_ENDINGS = {"settled": "settle", "released": "release", "expired": "expiry"}
# Within one commit, which has one time, `rank` is the order of cause and effect.
_PLACES = f"""
SELECT position, at, source, id FROM (SELECT *, row_number() OVER (ORDER BY at, rank, serial, hold) AS position FROM (
    SELECT started_at AS at, 0 AS rank, 'start' AS source, 0 AS serial, NULL::uuid AS hold FROM ledger_run
        WHERE id = %(run)s AND %(is_first)s
    UNION ALL SELECT created_at, 2, 'hold', 0, id FROM ledger_hold h WHERE {stretches.ITS_HOLDS}
    UNION ALL SELECT ended_at, 3, 'ending', 0, id FROM ledger_hold h WHERE {stretches.ITS_HOLDS} AND state <> 'open'
    UNION ALL SELECT at, 4, 'correction', c.id, NULL FROM ledger_correction c
        JOIN ledger_hold h ON h.id = hold_id WHERE {stretches.ITS_HOLDS}
    UNION ALL SELECT at, 5, 'event', id, NULL FROM ledger_runevent
        WHERE run_id = %(run)s AND at >= %(since)s AND at < %(until)s
) entries) places, coalesce(hold::text, serial::text) id
WHERE position < %(before)s ORDER BY position DESC LIMIT %(limit)s
"""
NEWEST = 2**62


class Entry(NamedTuple):
    at: datetime
    kind: str
    data: dict[str, Any]


class Place(NamedTuple):
    """Where a page begins: before this position, counted from 1, in the stretch that ends at `through`."""

    before: int = NEWEST
    through: UUID | None = None


def trace(run_id: str, *, limit: int, at: Place, for_admins: bool) -> tuple[list[Entry], Place | None]:
    """Newest first, and where the next page begins. Only admins see who stopped, decided or corrected, and why."""
    stretch = stretches.ending_at(run_id, at.through)
    with connection.cursor() as cursor:
        page: dict[str, Any] = {"run": run_id, "before": at.before, "limit": limit, "is_first": stretch.is_first}
        cursor.execute(_PLACES, {**page, **stretch._asdict()})
        places = cursor.fetchall()
    entries = _entries(places, for_admins)
    if places and places[-1][0] > 1:
        return entries, Place(places[-1][0], stretch.through)
    return entries, None if stretch.is_first else Place(through=stretch.after)


def _entries(places: list[tuple[int, datetime, str, str]], for_admins: bool) -> list[Entry]:
    def ids(*sources: str) -> list[Any]:
        return [place[3] for place in places if place[2] in sources]

    holds = {str(hold.id): hold for hold in Hold.objects.filter(id__in=ids("hold", "ending"))}
    first_fixes = {str(fix.hold_id): fix for fix in Correction.objects.filter(hold__in=ids("ending")).order_by("-id")}
    fixes, events = Correction.objects.in_bulk(ids("correction")), RunEvent.objects.in_bulk(ids("event"))
    entries = []
    for _, at, source, key in places:
        kind, data = source, {}
        if source == "hold":
            data = _held(holds[key])
        elif source == "ending":
            kind, data = _ended(holds[key], first_fixes.get(key))
        elif source == "correction":
            data = _corrected(fixes[int(key)])
        elif source == "event":
            kind, data = events[int(key)].kind, events[int(key)].data
        # Those may concern other tenants.
        hidden = () if for_admins else ("actor", "note") if kind in ("decision", "correction") else ("actor",)
        entries.append(Entry(at, kind, {k: v for k, v in data.items() if v is not None and k not in hidden}))
    return entries


def _held(hold: Hold) -> dict[str, Any]:
    return _about(hold) | {
        "amount_usd": plain(hold.amount_usd),
        "input_tokens": hold.held_input_tokens,
        "max_output_tokens": hold.held_output_tokens,
        "lowered": hold.lowered,
        "asked_model": hold.asked_model,
        "repeats": hold.repeats,
        "step_before": hold.step_before,
        "embedding": hold.embedding,
        "note": hold.note if hold.tool else None,
    }


def _ended(hold: Hold, first_fix: Correction | None) -> tuple[str, dict[str, Any]]:
    """As it first ended, before any correction."""
    state, usd = (first_fix.before_state, first_fix.before_usd) if first_fix else (hold.state, hold.cost_usd)
    assert usd is not None
    return _ENDINGS[state], _about(hold) | {
        "cost_usd": plain(usd),
        "estimated": bool(hold.estimated) or state == "expired",
        "input_tokens": hold.input_tokens,
        "output_tokens": hold.output_tokens,
        "failed": hold.failed,
        "note": None if hold.tool else hold.note,
    }


def _corrected(fix: Correction) -> dict[str, Any]:
    amounts = {"before_usd": plain(fix.before_usd), "cost_usd": plain(fix.after_usd)}
    return {"reservation": str(fix.hold_id), **amounts, "actor": fix.actor, "note": fix.reason}


def _about(hold: Hold) -> dict[str, Any]:
    return {"reservation": str(hold.id), "model": hold.model, "tool": hold.tool}
