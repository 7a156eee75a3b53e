"""Counting identical tool calls that bring no new result. Arguments and results are kept only as digests."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import rfc8785
from msgspec import Struct, structs

from governance.ledger import ids
from governance.ledger.books import Books
from governance.ledger.state import RepeatState, RunState
from tenants.fields import storable

MAX_MARKERS = 64
_EXACT_IN_A_FLOAT = 2**53


class ToolCall(Struct):
    """A call and its result, as the gateway reads them from a conversation."""

    tool: str
    call_digest: str
    result_digest: str
    marker: str  # The same whenever this very call is seen again, as in a retry or a later turn.


def call_digest(tool: str, arguments: Any) -> str:
    """Equal when the names and the canonical arguments (RFC 8785) are."""
    return ids.digest(tool, rfc8785.dumps(_canonical(arguments)))


def _canonical(value: Any) -> Any:
    """RFC 8785 has no place for some JSON that agents send."""
    match value:
        case dict():
            return {storable(key): _canonical(item) for key, item in value.items()}
        case list():
            return [_canonical(item) for item in value]
        case str():
            return storable(value)
        case int() | float() | Decimal() if not isinstance(value, bool):
            # Past 2**53, two ids would collapse into one float.
            return float(value) if value == value and -_EXACT_IN_A_FLOAT < value < _EXACT_IN_A_FLOAT else f"\0{value}"
    return value


def repeat_id(run_id: str, digest: str) -> str:
    return ids.digest_id(run_id, digest)


def current(books: Books, run: RunState, digest: str) -> RepeatState:
    """A copy, to be saved only if the call is granted."""
    key = repeat_id(run.id, digest)
    # An agent key's new run gets another id each time that its command is applied, so loading would never end.
    stored = books.find(books.repeats, "repeats", key) if run.id in books.runs else None
    if stored is None:
        return RepeatState(key, run.id, run.generation)
    if stored.generation != run.generation:
        return RepeatState(key, run.id, run.generation, markers=stored.markers)
    return structs.replace(stored)


def note_result(repeat: RepeatState, result_digest: str) -> None:
    """A result that differs from the one before is progress: its call is the first of a new count."""
    if repeat.result is not None and repeat.result != result_digest:
        repeat.count = 1
    repeat.result = result_digest


def from_conversation(books: Books, run: RunState, calls: Sequence[ToolCall]) -> list[tuple[str, RepeatState]]:
    """The counts that these calls change, each with its tool's name."""
    for call in calls if run.id in books.runs else ():
        books.want("repeats", repeat_id(run.id, call.call_digest))
    counted: dict[str, tuple[str, RepeatState]] = {}
    by_digest: dict[str, list[ToolCall]] = {}
    for call in calls:
        by_digest.setdefault(call.call_digest, []).append(call)
    for digest, same in by_digest.items():
        repeat = current(books, run, digest)
        for call in same[-MAX_MARKERS // 2 :]:
            if call.marker not in repeat.markers:
                repeat.markers = [*repeat.markers[1 - MAX_MARKERS :], call.marker]
                repeat.count += 1
                note_result(repeat, call.result_digest)
                counted[digest] = (call.tool, repeat)
    return list(counted.values())
