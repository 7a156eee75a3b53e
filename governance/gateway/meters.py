"""What a reply says of its cost, whole or event by event."""

import json
import re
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
    output: Raw = Raw()
    content: Raw = Raw()


class Typed(Struct):
    type: Any = None


_summary = msgspec.json.Decoder(Summary).decode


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
        self.hidden = False  # Some output was not shown as it was made.
        self.missed = False  # Some events were not read.
        self.tools_started: int | None = None  # Of the provider's own. None where the reply does not show them.
        self.failed_before_output = False

    def whole(self, body: bytes) -> None:
        with suppress(*UNREADABLE):
            self.reply = _summary(body)
        self.final, self.failed = True, bool(self.reply.error)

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
            self.hidden = self.missed = True
            return True

    def _event(self, data: bytes) -> bool:
        raise NotImplementedError

    def _count_tools(self, started: int) -> None:
        self.tools_started = (self.tools_started or 0) + started

    def _fail(self) -> None:
        self.failed = self.complete = True

    def calls(self) -> dict[str, tuple[str, str]]:
        """The tool calls that the reply asks for."""
        return {}

    def searches(self) -> int:
        """For a request that allowed web searches, where the usage does not count them."""
        return 0

    def file_searches(self) -> int:
        return 0
