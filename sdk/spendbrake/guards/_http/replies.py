"""What a reply says of its cost, whole or event by event."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from spendbrake._api import Json
from spendbrake._usage import usage_in
from spendbrake.guards._blocks import inner, objects
from spendbrake.guards._cuts import Shown

LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done")
KEPT = ("id", "model", "service_tier", "tool_usage", "output", "content")


class Reply:
    def __init__(self, shown: Shown, searches: int = 0) -> None:
        self._final = False  # The usage is the provider's last word.
        self.ended = False  # No event will follow.
        self.failed = False
        self.shown = shown
        self._has_output = self._finished = False
        self._usage: Json = {}
        self._fields: Json = {"tool_usage": {"web_search": {"num_requests": searches}}} if searches else {}
        self._line = bytearray()
        self._data: list[bytes] = []

    @property
    def id(self) -> str | None:
        return self._fields.get("id")

    @property
    def failed_before_output(self) -> bool:
        return self.failed and not self._has_output and not _counts_something(self._usage)

    @property
    def is_billed(self) -> bool:
        """Whether the usage is all that the provider will charge for."""
        return self._final or (self.failed and not self._has_output)

    def summary(self) -> Json | None:
        return self.so_far if _counts_something(self._usage) else None

    @property
    def so_far(self) -> Json:
        return self._fields | {"usage": self._usage}

    def whole(self, body: Any) -> None:
        for part in objects(body if isinstance(body, list) else [body])[:1]:  # Google puts an error in an array.
            self._note(part)
            self._final, self.failed = True, _has_error(part)
            said = any(_says_something(inner(choice, "message")) for choice in objects(part.get("choices")))
            self._has_output |= said or any(part.get(name) for name in ("output", "content"))

    def feed(self, chunk: bytes) -> None:
        """Takes the next bytes of a stream of server-sent events."""
        *lines, rest = chunk.split(b"\n")
        for part in lines:
            line, self._line = bytes(self._line + part).removesuffix(b"\r"), bytearray()
            if line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:").lstrip())
            elif line in (b"event: error", b"event:error"):
                self.failed = True
            elif not line and self._data:
                data, self._data = b"\n".join(self._data), []
                self._event(data)
        self._line += rest

    def _event(self, data: bytes) -> None:
        if data.startswith(b"[DONE]"):
            self._final = self.ended = True
            return
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(data), dict):
                self.shown.note(event)
                self._read(event)

    def _read(self, event: Json) -> None:
        kind = event.get("type")
        if kind in LAST_EVENTS:
            self.whole(event.get("response"))
            self._final = bool(inner(event, "response").get("usage"))
            self.ended, self.failed = True, kind == "response.failed"
        elif _has_error(event):
            self.failed = True
            self._chunk(event)
        elif kind == "message_start" or inner(event, "response"):
            self._note(inner(event, "message") or inner(event, "response"))
        elif kind in ("message_delta", "message_stop"):
            self._note(event)
            self._final |= bool(event.get("usage"))
            self.ended = kind == "message_stop"
        elif kind == "response.output_item.done":  # Some services leave the output out of their last event.
            item = inner(event, "item")
            self._fields.setdefault("output", []).append({"type": item.get("type"), "action": item.get("action")})
        elif kind in ("content_block_start", "response.output_item.added"):
            self._has_output = True
            if block := inner(event, "content_block"):  # Its type may show a tool with a fee.
                self._fields.setdefault("content", []).append({"type": block.get("type")})
        elif "choices" in event or usage_in(event):
            self._chunk(event)

    def _chunk(self, chunk: Json) -> None:
        """Some services put a running total on every chunk."""
        choices = objects(chunk.get("choices"))
        self._note(chunk)
        if any(_says_something(inner(choice, "delta")) for choice in choices):
            self._has_output, self._final = True, False
        self._finished |= any(choice.get("finish_reason") for choice in choices)
        if usage_in(chunk):
            self._final = self._finished or not choices

    def _note(self, part: Any) -> None:
        self._fields |= {name: part[name] for name in KEPT if part.get(name)}
        if isinstance(usage := usage_in(part), dict):
            self._usage = _updated(self._usage, usage)


def _updated(earlier: Any, later: Any) -> Any:
    """Counts are running totals. Some services fill those that they do not repeat with null, and some with zero."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later if later or earlier is None else earlier
    return {name: _updated(earlier.get(name), later.get(name)) for name in earlier | later}


def _counts_something(usage: Any) -> bool:
    """Some services fill in zeros where they have not counted."""
    return (
        any(map(_counts_something, usage.values()))
        if isinstance(usage, dict)
        else isinstance(usage, int | float) and usage > 0
    )


def _has_error(reply: Json) -> bool:
    """OpenRouter, Groq, MiniMax, Cloudflare and vLLM each have a place of their own for it."""
    places = (reply, *objects(reply.get("choices")), inner(reply, "x_groq"))
    return (
        any(place.get("error") for place in places)
        or bool(inner(reply, "base_resp").get("status_code") or reply.get("errors"))
        or "error" in (reply.get("type"), reply.get("object"))
    )


def _says_something(message: Mapping[str, Any]) -> bool:
    return any(value for name, value in message.items() if name != "role")
