"""What a reply says of its cost, whole or event by event."""

import json
from contextlib import suppress
from typing import Any

from spendbrake._api import Json
from spendbrake._usage import usage_in
from spendbrake.guards._blocks import inner, objects

LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
KEPT = ("id", "model", "service_tier", "tool_usage", "output")


class Reply:
    def __init__(self, searches: int = 0) -> None:
        self.final = False  # The usage is the provider's last word.
        self.ended = False  # No event will follow.
        self.failed = False
        self._has_output = False
        self._usage: Json = {}
        self._fields: Json = {"tool_usage": {"web_search": {"num_requests": searches}}} if searches else {}
        self._line = bytearray()
        self._data: list[bytes] = []

    @property
    def id(self) -> str | None:
        return self._fields.get("id")

    @property
    def failed_before_output(self) -> bool:
        return self.failed and not self._has_output and not (self.final and self._counts_tokens)

    @property
    def _counts_tokens(self) -> bool:
        return any(count for name, count in self._usage.items() if name.endswith("_tokens"))

    def summary(self) -> Json | None:
        return self._fields | {"usage": self._usage} if self._usage else None

    def whole(self, body: Any) -> None:
        if isinstance(body, dict):
            self._note(body)
            self.final, self.failed = True, bool(body.get("error"))
            self._has_output |= any(body.get(name) for name in ("choices", "output", "content"))

    def feed(self, chunk: bytes) -> None:
        """Takes the next bytes of a stream of server-sent events."""
        *lines, rest = chunk.split(b"\n")
        for part in lines:
            line, self._line = bytes(self._line + part).removesuffix(b"\r"), bytearray()
            if line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:").lstrip())
            elif not line and self._data:
                data, self._data = b"\n".join(self._data), []
                self._event(data)
        self._line += rest

    def _event(self, data: bytes) -> None:
        if data.startswith(b"[DONE]"):
            self.final = self.ended = True
            return
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(data), dict):
                self._read(event)

    def _read(self, event: Json) -> None:
        kind = event.get("type")
        if kind in LAST_EVENTS:
            self.whole(event.get("response"))
            self.ended, self.failed = True, kind == "response.failed"
        elif kind == "error" or event.get("error"):
            self.failed = True
            self._has_output |= any(_says_something(choice) for choice in objects(event.get("choices")))
        elif kind == "message_start":
            self._note(inner(event, "message"))
        elif kind == "message_delta":
            self._note(event)
            self.final = bool(event.get("usage"))
        elif kind == "message_stop":
            self.ended = True
        elif kind in ("content_block_start", "response.output_item.added"):
            self._has_output = True
        elif "choices" in event or usage_in(event):
            self._chunk(event)

    def _chunk(self, chunk: Json) -> None:
        """Some services put a running total on every chunk."""
        choices = objects(chunk.get("choices"))
        self._note(chunk)
        self._has_output |= any(map(_says_something, choices))
        if usage_in(chunk):
            self.final = not choices or bool(choices[-1].get("finish_reason"))

    def _note(self, part: Any) -> None:
        self._fields |= {name: part[name] for name in KEPT if part.get(name)}
        if isinstance(usage := usage_in(part), dict):  # A later count never lowers an earlier one to nothing.
            self._usage |= {name: count for name, count in usage.items() if count or self._usage.get(name) is None}


def _says_something(choice: Json) -> bool:
    return any(value for name, value in inner(choice, "delta").items() if name != "role")
