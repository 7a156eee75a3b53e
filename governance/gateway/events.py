"""Server-sent events, passed on whole and unchanged, however the network has cut them up."""

import re
from collections.abc import Callable
from typing import Protocol

from governance.gateway.meters import Meter

MAX_KEPT_BYTES = 4 * 2**20  # A larger event or reply is passed on as it comes, and only its end is read.
TAIL_BYTES = 256 * 2**10
BLANK_LINE = re.compile(rb"\n\r?\n|\r\r")
ERROR_EVENT = re.compile(rb"\s*event: ?error\s")


class Framing(Protocol):
    """Cuts a stream into its events, and shows each to the meter."""

    @property
    def mid_event(self) -> bool:
        """The client has part of an event, so no error can be put in here."""

    def feed(self, chunk: bytes) -> bytes:
        """What the client is to get now."""

    def finish(self) -> bytes:
        """What is left when the provider has closed the stream."""


class EventReader:
    def __init__(self, meter: Meter, scrub: Callable[[bytes], bytes], scrub_error: Callable[[bytes], bytes]) -> None:
        self._meter, self._scrub, self._scrub_error = meter, scrub, scrub_error
        self._pending = bytearray()
        self._passed = 0  # How much of `_pending` the client already has. Only of an event that is too large.

    @property
    def mid_event(self) -> bool:
        return self._passed > 0

    def feed(self, chunk: bytes) -> bytes:
        pending, ready, start = self._pending, [], 0
        if pending:
            searched = max(len(pending) - 2, 0)
            pending += chunk
            blank = BLANK_LINE.search(pending, searched)
            if blank is None:
                return self._overflow()
            start = blank.end() - (len(pending) - len(chunk))
            ready.append(self._whole(bytes(pending[: blank.end()])))
            pending.clear()
        while blank := BLANK_LINE.search(chunk, start):
            ready.append(self._whole(chunk[start : blank.end()]))
            start = blank.end()
        if start < len(chunk):
            pending += chunk[start:]
            ready.append(self._overflow())
        return b"".join(ready)

    def finish(self) -> bytes:
        """A last event need not have its blank line."""
        rest = self._whole(bytes(self._pending))
        self._pending.clear()
        return rest

    def _overflow(self) -> bytes:
        if not self._passed and len(self._pending) <= MAX_KEPT_BYTES:
            return b""
        fresh = bytes(self._pending[self._passed :])
        del self._pending[:-TAIL_BYTES]
        self._passed = len(self._pending)
        return fresh

    def _whole(self, event: bytes) -> bytes:
        meter = self._meter
        if self._passed or len(event) > MAX_KEPT_BYTES:
            meter.skim(event[-TAIL_BYTES:])
            fresh, self._passed = event[self._passed :], 0
            return fresh
        data = [line[5:] for line in event.splitlines() if line.startswith(b"data:")]
        if not data and event.lstrip().startswith(b"{"):  # Gemini writes an error with no `data:` before it.
            data = [event]
        if ERROR_EVENT.match(event):
            meter.fail()
        if data and not meter.event(b"\n".join(data).lstrip()):
            return b""
        if meter.failed:
            return self._scrub_error(event)
        return self._scrub(event) if meter.hidden else event
