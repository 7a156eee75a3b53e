"""Tool calls and their results, read from a conversation for the rule against repeats."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

import msgspec

from governance.gateway.document import Object, encode
from governance.gateway.memory import Reply
from governance.ledger import ids
from governance.ledger.runs import repeats
from governance.ledger.runs.repeats import ToolCall
from governance.pricing.names import MAX_NAME_LENGTH
from tenants.fields import storable

MAX_CALLS_IN_A_TURN = 128
# Some clients put each result straight after its call, so nothing shows where a turn of several calls began.
INTERLEAVED_CALLS = 16
MAX_CANONICAL_BYTES = 20_000  # RFC 8785 is slow, and differs from sorted keys only in how it spells numbers.
ARGUMENT_FIELDS = ("arguments", "input", "action", "actions", "operation")

_sorted = msgspec.json.Encoder(order="sorted").encode


class Asked(NamedTuple):
    id: str
    tool: str
    arguments: Any

    def key(self) -> bytes:
        arguments = self.arguments
        if type(arguments) is str:
            with suppress(msgspec.DecodeError, RecursionError):
                arguments = msgspec.json.decode(arguments)
        return _sorted(arguments)

    def digest(self) -> str:
        key = self.key()
        if len(key) > MAX_CANONICAL_BYTES:
            return ids.digest(self.tool, key)
        return repeats.call_digest(self.tool, msgspec.json.decode(key))


class Answered(NamedTuple):
    id: str
    result: Any


class Turn(Enum):
    MODEL = "model"
    USER = "user"  # A message that is no tool's result.


Entry = Asked | Answered | Turn


def asked(call_id: Any, tool: Any, call: Object) -> Asked:
    arguments = next((call[field] for field in ARGUMENT_FIELDS if field in call), None)
    return Asked(str(call_id), storable(str(tool)[:MAX_NAME_LENGTH]), arguments)


def asked_for(entries: Iterator[Entry]) -> dict[str, tuple[str, str]]:
    """The calls in a reply, for `memory`."""
    calls = [entry for entry in entries if isinstance(entry, Asked)][:MAX_CALLS_IN_A_TURN]
    return {call.id: (call.tool, call.digest()) for call in calls}


def latest_and_alike(entries: Iterator[Entry], earlier: Reply | None = None) -> list[ToolCall]:
    """The calls whose results this request brings, after any like them since the user last spoke."""
    waiting: dict[str, list[Asked]] = {}
    done: list[tuple[Asked, Any]] = []
    found: list[ToolCall] = []
    model_at = user_at = asked_at = 0  # How many calls were done at the last entry of each kind.
    for entry in entries:
        if entry is Turn.MODEL:
            model_at = asked_at = len(done)
        elif entry is Turn.USER:
            user_at = len(done)
        elif isinstance(entry, Asked):
            asked_at = len(done)
            waiting.setdefault(entry.id, []).append(entry)
        elif calls := waiting.get(entry.id):
            done.append((calls.pop(), entry.result))
        elif earlier and entry.id in earlier.calls and len(found) < MAX_CALLS_IN_A_TURN:
            found.append(
                ToolCall(*earlier.calls[entry.id], ids.digest(encode(entry.result)), ids.digest(entry.id, "1"))
            )
    # Earlier calls may be another run's. The last ones count even so: some agents add a message to every result.
    task_from = min(user_at, asked_at)
    latest_from = max(task_from, model_at, asked_at - INTERLEAVED_CALLS)
    if latest_from == len(done):
        return found

    digests = {(call.tool, call.key()): call.digest() for call, _ in done[latest_from:][-MAX_CALLS_IN_A_TURN:]}
    latest_tools = {tool for tool, _ in digests}
    seen: Counter[tuple[str, str]] = Counter()  # Some services give every call the same id.
    alike: dict[str, list[tuple[Asked, Any, int]]] = {}
    for position, (call, result) in enumerate(done):
        if call.tool in latest_tools and (digest := digests.get((call.tool, call.key()))):
            seen[digest, call.id] += 1
            if position >= task_from:
                alike.setdefault(digest, []).append((call, result, seen[digest, call.id]))
    return found + [
        ToolCall(call.tool, digest, ids.digest(encode(result)), ids.digest(call.id, str(nth)))
        for digest, same in alike.items()
        for call, result, nth in same[-repeats.MAX_ALIKE :]
    ]
