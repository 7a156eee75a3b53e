"""What this process knows of earlier calls, so that one which extends them is held for little more than it adds.

It keeps counts and hashes, never text. Forgetting is safe: the bound is then looser.
"""

import hashlib
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from governance.gateway.bound import Bound
from governance.gateway.document import Object, encode
from governance.ledger.runs.progress import Result

MAX_ENTRIES = 20_000
MAX_SENT_ENTRIES = 500  # Of one owner's, to another process.
FRAMING_TOKENS = 100  # What a provider puts around any prompt.
# An attached file that nobody counts is allowed this much, and a token for each character of its base64.
FILE_TOKENS = 5000
RECORDING_CHARACTERS_PER_TOKEN = 16  # But audio and video are far fewer tokens, even at a low bit rate.


class Prefix(NamedTuple):
    tokens: int
    fields: dict[str, bytes]  # A hash of each field beside the messages.


class Reply(NamedTuple):
    tokens: int  # Input and output.


class Memory:
    def __init__(self, entries: Iterable[tuple[Hashable, Any]] = ()) -> None:
        self._entries = OrderedDict(entries)

    def keep(self, key: Hashable, value: Prefix | Reply | Result) -> None:
        self._entries[key] = value
        self._entries.move_to_end(key)
        if len(self._entries) > MAX_ENTRIES:
            self._entries.popitem(last=False)

    def get(self, key: Hashable) -> Any:
        return self._entries.get(key)

    def latest_of(self, owner: Hashable) -> Memory:
        """For keys that are pairs, with the owner first."""
        entries: list[Any] = list(self._entries.items())
        return Memory([entry for entry in entries if entry[0][0] == owner][-MAX_SENT_ENTRIES:])


class Recall(NamedTuple):
    """One credential's view of the memory, at one provider."""

    memory: Memory
    owner: Hashable

    def __reduce__(self) -> tuple[Any, ...]:
        return Recall, (self.memory.latest_of(self.owner), self.owner)

    def reply(self, reply_id: Any) -> Reply | None:
        return self.memory.get((self.owner, reply_id)) if type(reply_id) is str else None

    def keep_reply(self, reply_id: str, reply: Reply) -> None:
        self.memory.keep((self.owner, reply_id), reply)

    def keep_count(self, bound: Bound, tokens: int) -> None:
        if bound.fingerprint:
            self.memory.keep((self.owner, bound.fingerprint[0]), Prefix(tokens, bound.fingerprint[1]))


class Reader(ABC):
    """The most tokens that a request can be: one for each byte of text, and an allowance for each image or sound.

    Reading a message takes its media and cache markers out of it, so that what is left is its text.
    """

    # With these fields a provider leaves some input out, so a count is of use only while they stay the same.
    shaping: tuple[str, ...] = ()
    cache_write = "none"
    audio = False
    attached_tokens: int | None = 0  # As in `Bound`.

    def note_unseen(self, data: Any = None, *, is_recording: bool = False) -> None:
        """Something whose size only the provider knows. `data` is its content, if the request has that."""
        if self.attached_tokens is None or not data or type(data) is not str or "://" in data:
            self.attached_tokens = None
        else:
            self.attached_tokens += FILE_TOKENS + len(data) // (RECORDING_CHARACTERS_PER_TOKEN if is_recording else 1)

    @abstractmethod
    def read(self, message: Any) -> tuple[int, str | None]:
        """Its tokens other than text, and the name of anything in it whose size only the provider knows."""

    @abstractmethod
    def read_field(self, name: str, value: Any) -> tuple[int, str | None]:
        """The same for a field beside the messages, such as the tools."""


def measure_input(bound: Bound, request: Object, conversation: str, reader: Reader, recall: Recall) -> None:
    """Sets the bound's bound on input. `conversation` names the field with the messages."""
    messages = request.get(conversation)
    so_far = hashlib.sha256(encode([bound.model, *(request.get(name) for name in reader.shaping)]))
    total = added = 0
    known: Prefix | None = None
    unseen = None
    for message in messages if type(messages) is list else [messages]:
        media_tokens, hidden = reader.read(message)
        text = encode(message)
        total += len(text) + media_tokens
        added += len(text) + media_tokens
        unseen = unseen or hidden
        so_far.update(text)
        if prefix := recall.memory.get((recall.owner, so_far.digest())):
            known, added, unseen, reader.attached_tokens = prefix, 0, None, 0

    fields = {}
    for name, value in request.items():
        if name != conversation and (type(value) in (list, dict) or (type(value) is str and name != "model")):
            tokens, hidden = reader.read_field(name, value)
            text = encode(value)
            fields[name] = _digest(text)
            total += len(text) + tokens
            if not (known and known.fields.get(name) == fields[name]):
                added, unseen = added + len(text) + tokens, unseen or hidden

    extended = added + (known.tokens if known else 0)
    bound.input_tokens, bound.guessed_tokens = extended + FRAMING_TOKENS, added
    bound.most_input_tokens = max(total, extended) + FRAMING_TOKENS
    bound.input_field, bound.unseen, bound.fingerprint = conversation, unseen, (so_far.digest(), fields)
    bound.attached_tokens = reader.attached_tokens
    bound.cache_write, bound.audio = reader.cache_write, bound.audio or reader.audio


def stand_in(media: Any) -> str:
    """A few bytes to put in the place of an image or a file, which still tell it from another."""
    return _digest(encode(media)).hex()[:16]


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text).digest()  # Python's own `hash` differs from one process to the next.


def add_held_by_provider(bound: Bound, field: str, earlier: Reply | None) -> None:
    """The request continues a conversation that the provider keeps."""
    bound.fingerprint = None
    if earlier:
        bound.input_tokens += earlier.tokens
        bound.most_input_tokens += earlier.tokens * 3 // 2
    else:
        bound.unseen, bound.attached_tokens = field, None
