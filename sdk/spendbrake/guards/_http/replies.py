"""What a reply says of its cost, whole or event by event."""

import json
from contextlib import suppress
from typing import Any

from spendbrake._api import Json
from spendbrake._usage import INPUT_COUNTS, usage_in
from spendbrake.guards._blocks import inner, objects
from spendbrake.guards._cuts import Shown

LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
KEPT = ("id", "model", "service_tier", "tool_usage", "output", "content")


class Reply:
    def __init__(self, searches: int = 0) -> None:
        self._final = False  # The usage is the provider's last word.
        self.ended = False  # No event will follow.
        self.failed = False
        self.shown = Shown()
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
        return self._fields | {"usage": self._usage} if _counts_something(self._usage) else None

    @property
    def counts_input(self) -> bool:
        return any(map(self._usage.get, INPUT_COUNTS))

    def estimate(self, input_tokens: int, output_tokens: int) -> Json:
        """As `summary`, with these in place of what the provider has yet to count."""
        usage = self._usage if self.counts_input else {"input_tokens": input_tokens}
        output = "completion_tokens" if "prompt_tokens" in usage else "output_tokens"
        usage = {name: count for name, count in usage.items() if "cost" not in name}  # A stated one is out of date.
        return self._fields | {"usage": usage | {output: max(usage.get(output) or 0, output_tokens)}}

    def whole(self, body: Any) -> None:
        if isinstance(body, dict):
            self._note(body)
            self._final, self.failed = True, _has_error(body)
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
            self.ended, self.failed = True, kind == "response.failed"
        elif kind == "error" or _has_error(event):
            self.failed = True
            self._chunk(event)
        elif kind == "message_start":
            self._note(inner(event, "message"))
        elif kind == "message_delta":
            self._note(event)
            self._final = bool(event.get("usage"))
        elif kind == "message_stop":
            self.ended = True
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
        if any(map(_says_something, choices)):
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
    """OpenRouter, Groq and MiniMax each have a place of their own for it."""
    places = (reply, *objects(reply.get("choices")), inner(reply, "x_groq"))
    return any(place.get("error") for place in places) or bool(inner(reply, "base_resp").get("status_code"))


def _says_something(choice: Json) -> bool:
    return any(value for name, value in inner(choice, "delta").items() if name != "role")
