"""Tool calls and their results, read from a conversation for the progress rule."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from typing import Any

import msgspec

from governance.gateway.document import Object, encode, objects
from governance.gateway.memory import Memory
from governance.ledger import ids
from governance.ledger.runs import tool_calls
from governance.ledger.runs.progress import MAX_CALLS_IN_A_STEP
from governance.ledger.runs.tool_calls import News, ToolCall
from governance.pricing.names import MAX_NAME_LENGTH
from tenants.fields import storable

# Some clients put each result straight after its call, so nothing shows where a turn of several calls began.
INTERLEAVED_CALLS = 16
MAX_CANONICAL_BYTES = 20_000  # RFC 8785 is slow, and differs from sorted keys only in how it spells numbers.
ARGUMENT_FIELDS = ("arguments", "input", "action", "actions", "operation")

_sorted = msgspec.json.Encoder(order="sorted").encode
_read_lately = Memory()  # Results by digest, since a conversation brings the same ones again.


class Asked(msgspec.Struct):
    id: str
    name: Any
    arguments: Any

    @property
    def tool(self) -> str:
        return storable(str(self.name)[:MAX_NAME_LENGTH])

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
        return tool_calls.call_digest(self.tool, msgspec.json.decode(key))


class Answered(msgspec.Struct):
    id: str
    result: Any
    failed: bool = False  # Where the protocol can say so.

    def text(self) -> str:
        if type(self.result) is str:
            return self.result
        texts = [block.get("text") for block in objects(self.result)] if type(self.result) is list else []
        if texts and len(texts) == len(self.result) and all(type(text) is str for text in texts):
            return "\n".join(map(str, texts))
        return encode(self.result).decode()


class Turn(Enum):
    MODEL = "model"
    USER = "user"  # A message that is no tool's result.


Entry = Asked | Answered | Turn


def asked(call_id: Any, tool: Any, call: Object) -> Asked:
    for field in ARGUMENT_FIELDS:
        if field in call:
            return Asked(str(call_id), tool, call[field])
    return Asked(str(call_id), tool, None)


def asked_for(entries: Iterable[Entry]) -> dict[str, tuple[str, str]]:
    """The calls in a reply that only the provider keeps: the next request brings their results alone."""
    calls = [entry for entry in entries if isinstance(entry, Asked)][-MAX_CALLS_IN_A_STEP:]
    return {call.id: (call.tool, call.digest()) for call in calls}


def news(entries: Iterable[Entry], *, is_agent: bool = False) -> News:
    """The results that this request brings, or that a person has spoken.

    `is_agent` says that the request offers tools, or continues a conversation that the provider keeps. A lone message
    with neither is a call on the side, such as for a title, and says nothing of the run's progress.
    """
    waiting: dict[str, list[Asked]] = {}
    done: list[tuple[Asked | None, Answered, int]] = []
    uses: defaultdict[str, int] = defaultdict(int)  # Some services give every call the same id.
    model_at = user_at = asked_at = 0  # How many calls were done at the last entry of each kind.
    entry = None
    for entry in entries:
        if entry is Turn.MODEL:
            model_at = asked_at = len(done)
            is_agent = True
        elif entry is Turn.USER:
            user_at = len(done)
        elif isinstance(entry, Asked):
            asked_at = len(done)
            waiting.setdefault(entry.id, []).append(entry)
        else:
            calls = waiting.get(entry.id)
            uses[entry.id] += 1
            done.append((calls.pop() if calls else None, entry, uses[entry.id]))
    # The last results count even if a user's message follows them: some agents add one to every result.
    latest_from = max(min(user_at, asked_at), model_at, asked_at - INTERLEAVED_CALLS, len(done) - MAX_CALLS_IN_A_STEP)
    latest = [_tool_call(*each) for each in done[latest_from:]]
    return News(latest, after_person=is_agent and entry is Turn.USER and not latest)


def _tool_call(call: Asked | None, answer: Answered, nth: int) -> ToolCall:
    text = answer.text()
    digest = ids.digest(text)
    result = _read_lately.get((digest, answer.failed))
    if result is None:
        _read_lately.keep((digest, answer.failed), result := tool_calls.read_result(text, failed=answer.failed))
    return ToolCall(answer.id, f"{answer.id} {nth} {digest}", result, (call.tool, call.digest()) if call else None)
