"""The busiest updates send only a few columns. Which one will do is found by comparing rows, so no change is lost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct, structs

from governance.ledger.engine import sql
from governance.ledger.engine.budget_rows import CounterState
from governance.ledger.engine.rows import HoldState, RunState


class Update:
    def __init__(self, name: str, table: str, row: type[Struct], columns: Sequence[str]) -> None:
        self.name, self.sql = name, sql.update(table, [f'"{column}"' for column in columns])
        sent = ("id", *columns)
        self._part, self._sent = msgspec.defstruct(name, sent), attrgetter(*sent)
        self._rest = attrgetter("id", *(field for field in row.__struct_fields__ if field not in sent))

    def covers(self, rows: Sequence[Any], as_loaded: Mapping[str, Any]) -> bool:
        return all(self._rest(row) == self._rest(as_loaded[row.id]) for row in rows)

    def of(self, rows: Sequence[Any]) -> tuple[str, list[Any]]:
        return self.name, [self._part(*self._sent(row)) for row in rows]


def _whole(row: type[Struct]) -> list[str]:
    return [field for field in row.__struct_fields__ if field not in ("id", "metadata")]  # Metadata is never loaded.


_HOLDING = ("steps", "held_tokens", "held_usd", "active_at", "progress")
_ENDING = (
    *("state", "due_at", "ended_at", "cost_usd", "unconfirmed_usd", "estimated", "model", "granted_model", "price_id"),
    "discount_percent",
    *("input_tokens", "output_tokens", "cached_tokens", "unreported", "failed", "note", "settle_digest"),
)
# Narrowest first.
OF_RUNS = (
    Update("count_runs", "ledger_run", RunState, _HOLDING),
    Update("charge_runs", "ledger_run", RunState, (*_HOLDING, "tokens", "spent_usd", "streaks", "trips_at")),
    Update("rewrite_runs", "ledger_run", RunState, _whole(RunState)),
)
OF_HOLDS = (
    Update("end_holds", "ledger_hold", HoldState, _ENDING),
    Update("rewrite_holds", "ledger_hold", HoldState, _whole(HoldState)),
)


def narrowest(updates: Sequence[Update], rows: Sequence[Any], as_loaded: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """The statement's name, and what to send it."""
    return next((update for update in updates[:-1] if update.covers(rows, as_loaded)), updates[-1]).of(rows)


def of_counters(counters: Iterable[CounterState]) -> Iterator[tuple[str, list[Any]]]:
    """Each statement's name, and what to send it. Most calls only move money."""
    groups = defaultdict(list)
    for each in counters:
        only_moved = (each.limit_usd, each.alerted) == each.marks_as_loaded
        groups["move" if only_moved else "rewrite" if each.place else "add", each.is_day_total].append(each)
    for (verb, are_days), rows in groups.items():
        sent = [_money_by_column(rows)] if verb == "move" else [structs.asdict(row) for row in rows]
        yield f"{verb}_{'days' if are_days else 'counters'}", sent


def _money_by_column(counters: Sequence[CounterState]) -> dict[str, list[Any]]:
    """PostgreSQL reads three arrays much faster than an object for each row."""
    return {name: list(map(attrgetter(name), counters)) for name in ("place", "spent_usd", "held_usd")}
