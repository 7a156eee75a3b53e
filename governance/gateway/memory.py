"""What this process knows of earlier calls, so that one which extends them is held for little more than it adds.

It keeps counts and hashes, never text. Forgetting is safe: the bound is then looser.
"""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

from governance.gateway import tools
from governance.gateway.content import Reader
from governance.gateway.document import Object, encode, objects
from governance.gateway.plan import Plan

MAX_ENTRIES = 20_000
FRAMING_TOKENS = 100  # What a provider puts around any prompt.
# With these a provider leaves some input out, so a count is of use only while they stay the same.
SHAPING = ("thinking", "reasoning", "context_management", "truncation")


class Prefix(NamedTuple):
    tokens: int
    fields: dict[str, int]  # A hash of each field beside the messages.


class Reply(NamedTuple):
    tokens: int  # Input and output.
    calls: dict[str, tuple[str, str]]  # The tool and the digest of each call that it asked for, by id.


class Memory:
    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()

    def keep(self, key: Hashable, value: Prefix | Reply) -> None:
        self._entries[key] = value
        self._entries.move_to_end(key)
        if len(self._entries) > MAX_ENTRIES:
            self._entries.popitem(last=False)

    def get(self, key: Hashable) -> Any:
        return self._entries.get(key)


class Recall(NamedTuple):
    """One credential's view of the memory, at one provider."""

    memory: Memory
    owner: Hashable

    def reply(self, reply_id: Any) -> Reply | None:
        return self.memory.get((self.owner, reply_id)) if type(reply_id) is str else None

    def keep_reply(self, reply_id: str, reply: Reply) -> None:
        self.memory.keep((self.owner, reply_id), reply)

    def keep_count(self, plan: Plan, tokens: int) -> None:
        if plan.fingerprint:
            self.memory.keep(plan.fingerprint[0], Prefix(tokens, plan.fingerprint[1]))


def measure_input(plan: Plan, request: Object, conversation: str, reader: Reader, recall: Recall) -> None:
    """Sets the plan's bound on input. `conversation` names the field with the messages."""
    messages = request.get(conversation)
    chain = hash((recall.owner, plan.model, encode([request.get(name) for name in SHAPING])))
    total = added = 0
    known: Prefix | None = None
    unseen = None
    for message in messages if type(messages) is list else [messages]:
        media_tokens, hidden = reader.read(message)
        text = encode(message)
        total += len(text) + media_tokens
        added += len(text) + media_tokens
        unseen = unseen or hidden
        chain = hash((chain, text))
        if prefix := recall.memory.get(chain):
            known, added, unseen = prefix, 0, None

    fields = {}
    for name, value in request.items():
        if name != conversation and (type(value) in (list, dict) or (type(value) is str and name != "model")):
            tokens, hidden = reader.read(value) if name == "system" else (0, None)
            if name in ("tools", "functions"):
                tokens = tools.hidden_tokens(value)
                for tool in objects(value):
                    reader.note_caching(tool.get("cache_control"))
            text = encode(value)
            fields[name] = hash(text)
            total += len(text) + tokens
            if not (known and known.fields.get(name) == fields[name]):
                added, unseen = added + len(text) + tokens, unseen or hidden

    reader.note_caching(request.get("cache_control"))
    extended = added + (known.tokens if known else 0)
    plan.input_tokens, plan.guessed_tokens = extended + FRAMING_TOKENS, added
    plan.most_input_tokens = max(total, extended) + FRAMING_TOKENS
    plan.input_field, plan.unseen, plan.fingerprint = conversation, unseen, (chain, fields)
    plan.cache_write, plan.audio = reader.cache_write, plan.audio or reader.audio


def add_held_by_provider(plan: Plan, field: str, earlier: Reply | None) -> None:
    """The request continues a conversation that the provider keeps."""
    plan.fingerprint = None
    if earlier:
        plan.input_tokens += earlier.tokens
        plan.most_input_tokens += earlier.tokens * 3 // 2
    else:
        plan.unseen = field
