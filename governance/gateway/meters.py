"""What a reply says of its cost, whole or event by event."""

import json
import re
import time
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
USAGE_FIELD = re.compile(r'"usage"\s*:\s*(?=\{)')


class Summary(Struct):
    """The fields of a reply, in any of the protocols, that bear on its cost."""

    id: Any = None
    model: Any = None
    service_tier: Any = None
    usage: Any = None
    tool_usage: Any = None
    error: Any = None
    errors: Any = None  # Cloudflare
    type: Any = None
    object: Any = None
    output: Raw = Raw()
    content: Raw = Raw()
    choices: Raw = Raw()

    @property
    def is_error(self) -> bool:
        return bool(self.error or self.errors) or "error" in (self.type, self.object)

    @property
    def has_output(self) -> bool:
        return any(len(field) > len("null") for field in (self.output, self.content, self.choices))


class Typed(Struct):
    type: Any = None


_summary = msgspec.json.Decoder(Summary | tuple[Summary]).decode  # Google puts an error in an array.


class Meter:
    def __init__(self, *, withholds_usage: bool = False, choices: int = 1) -> None:
        self.withholds_usage, self.choices = withholds_usage, choices
        self.finished_choices: set[str] = set()
        self.reply = Summary()
        self.final = False  # The usage is the provider's last word.
        self.complete = False  # The client has had a whole answer, or an error.
        self.ended = False  # No event will follow.
        self.failed = False
        self.events = 0
        self.visible_bytes = 0  # Of output.
        self.visible_pieces = 0  # Each is at least a token.
        self.hidden = False  # Some output was not shown as it was made.
        self.missed = False  # Some events were not read.
        self.tools_started: int | None = None  # Of the provider's own. None where the reply does not show them.
        self._began_at = time.monotonic()
        self._shown_at: float | None = None
        self._showing_s = 0.0
        self.unseen_s = 0.0  # How long the provider had for work that the stream did not show. `close` sets it.

    @property
    def has_output(self) -> bool:
        return bool(self.visible_bytes or self.hidden or self.reply.has_output)

    @property
    def came_whole(self) -> bool:
        return self.final and not self.events

    def close(self) -> None:
        self.unseen_s = time.monotonic() - self._began_at - self._showing_s

    def show(self, size: int, *, summary: bool = False) -> None:
        """A piece of output, of this many bytes. A summary of reasoning stands for more than it shows."""
        self.visible_bytes += size
        self.visible_pieces += 1
        if summary:
            return self.hide()
        now = time.monotonic()
        self._showing_s += now - (self._shown_at or now)
        self._shown_at = now
        return None

    def hide(self) -> None:
        """The provider is at work on something that it does not show as it is made."""
        self.hidden, self._shown_at = True, None

    def report(self, usage: Any) -> None:
        """The usage so far, in a stream that may repeat it."""
        self.reply.usage = _updated(self.reply.usage, usage)

    def whole(self, body: bytes) -> None:
        with suppress(*UNREADABLE):
            reply = _summary(body)
            self.reply = reply[0] if isinstance(reply, tuple) else reply
        self.final, self.failed = True, self.reply.is_error

    def skim(self, tail: bytes) -> None:
        """The end of a reply or an event that is too large to keep, which is where its usage is."""
        text = tail.decode(errors="replace")
        self.hidden = self.missed = True
        for found in list(USAGE_FIELD.finditer(text))[-1:]:
            with suppress(ValueError, RecursionError):
                self.reply.usage = json.JSONDecoder().raw_decode(text, found.end())[0]
                self.final = self.complete = True

    def event(self, data: bytes) -> bool:
        """Whether the client is to get it."""
        self.events += 1
        try:
            return self._event(data)
        except UNREADABLE:
            if not self.failed:  # An error in a form that we do not know is still no output.
                self.hidden = self.missed = True
            return True

    def _event(self, data: bytes) -> bool:
        raise NotImplementedError

    def _count_tools(self, started: int) -> None:
        self.tools_started = (self.tools_started or 0) + started

    def fail(self) -> None:
        self.failed = self.complete = True

    def calls(self) -> dict[str, tuple[str, str]]:
        """The tool calls that the reply asks for."""
        return {}

    def searches(self) -> int:
        """For a request that allowed web searches, where the usage does not count them."""
        return 0

    def file_searches(self) -> int:
        return 0

    def images(self) -> int:
        return 0

    def may_omit_a_fee(self) -> bool:
        """For an open-ended request: whether a tool may have run whose fee is not in the usage."""
        return True


def _updated(earlier: Any, later: Any) -> Any:
    """Counts are running totals. Some services fill those that they do not repeat with null, and some with zero."""
    if type(earlier) is dict and type(later) is dict:
        return earlier | {name: _updated(earlier.get(name), value) for name, value in later.items()}
    return later if later or earlier is None else earlier
