"""What Gemini's reply says of its cost. Each event of a stream is a whole reply, with the usage so far."""

import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from governance.gateway.document import Object, encode, inner, objects
from governance.gateway.meters import UNREADABLE, Meter

# Later models bill each search. These bill a prompt that led to any.
BILLS_BY_THE_PROMPT = re.compile(r"gemini-[12]\.")


class _Reply(Struct, rename="camel"):
    candidates: Any = None
    prompt_feedback: Object | None = None
    usage_metadata: Any = None
    model_version: Any = None
    error: Any = None


_reply = msgspec.json.Decoder(_Reply).decode
_replies = msgspec.json.Decoder(_Reply | list[_Reply]).decode  # A stream without `alt=sse` is one array.


class GeminiMeter(Meter):
    def __init__(self, model: str, *, choices: int = 1, has_unpriced_tool: bool = False) -> None:
        super().__init__(choices=choices)
        self._model, self._has_unpriced_tool = model, has_unpriced_tool
        self._queries: set[str] = set()

    def whole(self, body: bytes) -> None:
        with suppress(*UNREADABLE):
            replies = _replies(body)
            for reply in replies if isinstance(replies, list) else [replies]:
                self._read(reply)
        self.final = not self.failed

    def skim(self, tail: bytes) -> None:
        super().skim(tail.replace(b'"usageMetadata"', b'"usage"'))

    def _event(self, data: bytes) -> bool:
        """No event says that it is the last: one with the usage may follow the finish reason."""
        self._read(_reply(data))
        return True

    def _read(self, reply: _Reply) -> None:
        if reply.error:
            return self.fail()
        self.reply.model = reply.model_version or self.reply.model
        usage = reply.usage_metadata if type(reply.usage_metadata) is dict else {}
        for candidate in objects(reply.candidates):
            self._read_candidate(candidate, is_counted="candidatesTokenCount" in usage)
        is_blocked = bool((reply.prompt_feedback or {}).get("blockReason"))
        self.failed |= is_blocked and "promptTokenCount" not in usage  # Turned away before the model read it.
        self.complete |= is_blocked or len(self.finished_choices) >= self.choices
        if usage:
            self.report(usage)
            self.final = self.complete and not usage.keys().isdisjoint(("promptTokenCount", "candidatesTokenCount"))
        return None

    def _read_candidate(self, candidate: Object, *, is_counted: bool) -> None:
        for part in objects(inner(candidate, "content").get("parts")):
            shown = part.get("text") or encode(part.get("functionCall") or "")[1:-1].decode()
            self.show(len(str(shown).encode()), summary=bool(part.get("thought")))
            # Thinking comes before the answer, and a running count includes it.
            self.hidden = self.missed or not is_counted or part.keys() != {"text"}
        if candidate.get("finishReason"):
            self.finished_choices.add(str(candidate.get("index", 0)))
        grounding = inner(candidate, "groundingMetadata")
        for field in ("webSearchQueries", "imageSearchQueries"):
            if type(queries := grounding.get(field)) is list:  # An empty or a repeated one is not billed.
                self._queries.update(f"{field} {query}" for query in queries if query)

    def searches(self) -> int:
        by_the_prompt = BILLS_BY_THE_PROMPT.search(str(self.reply.model or self._model))
        return min(len(self._queries), 1) if by_the_prompt else len(self._queries)

    def may_omit_a_fee(self) -> bool:
        return self._has_unpriced_tool or self.missed
