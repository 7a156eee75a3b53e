"""Counting identical tool calls that bring no new result. Arguments and results are kept only as digests."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, structs

from governance.ledger import ids
from governance.ledger.engine.rows import RepeatState, RunState
from governance.ledger.engine.working_set import WorkingSet

MAX_ALIKE = 32  # The most sightings of one call that a request brings.
MAX_MARKERS = 2 * MAX_ALIKE  # So that none of those is forgotten and counted again.


class ToolCall(Struct):
    """A call and its result, as the gateway reads them from a conversation."""

    tool: str
    call_digest: str
    result_digest: str
    marker: str  # The same whenever this very call is seen again, as in a retry or a later turn.


def call_digest(tool: str, arguments: Any) -> str:
    """Equal when the names and the canonical arguments (RFC 8785) are: key order and a number's spelling do not count.

    The standard library does this many times faster than that RFC's own, and also takes what the RFC has no place
    for: ids past 2**53, infinities and unpaired surrogates.
    """
    canonical = json.loads(json.dumps(arguments, default=float), parse_float=_number)
    return ids.digest(tool, json.dumps(canonical, sort_keys=True))


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def repeat_id(run_id: str, digest: str) -> str:
    return ids.digest_id(run_id, digest)


def current(working: WorkingSet, run: RunState, digest: str) -> RepeatState:
    """A copy, to be saved only if the call is granted."""
    key = repeat_id(run.id, digest)
    # An agent key's new run gets another id each time that its command is applied, so loading would never end.
    stored = working.find(working.repeats, "repeats", key) if run.id in working.runs else None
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


def from_conversation(working: WorkingSet, run: RunState, calls: Sequence[ToolCall]) -> list[tuple[str, RepeatState]]:
    """The counts that these calls change, each with its tool's name."""
    for call in calls if run.id in working.runs else ():
        working.want("repeats", repeat_id(run.id, call.call_digest))
    counted: dict[str, tuple[str, RepeatState]] = {}
    by_digest: dict[str, list[ToolCall]] = {}
    for call in calls:
        by_digest.setdefault(call.call_digest, []).append(call)
    for digest, same in by_digest.items():
        repeat = current(working, run, digest)
        for call in same:
            if call.marker not in repeat.markers:
                repeat.markers = [*repeat.markers[1 - MAX_MARKERS :], call.marker]
                repeat.count += 1
                note_result(repeat, call.result_digest)
                counted[digest] = (call.tool, repeat)
    return list(counted.values())
