"""What OpenAI's streams say of their cost."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from governance.gateway.conversation import asked_for
from governance.gateway.document import Object, objects
from governance.gateway.meters import UNREADABLE, Meter, Summary, Typed
from governance.gateway.protocols.openai.conversation import in_responses

SHOWN_AS_MADE = ("message", "function_call", "custom_tool_call")
# Any other item of a response may be a tool that the provider runs.
NO_FURTHER_PASS = (*SHOWN_AS_MADE, "reasoning", "apply_patch_call", "computer_call", "local_shell_call", "shell_call")


class _Choice(Struct):
    delta: Object | None = None
    finish_reason: Any = None
    index: Any = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    model: Any = None
    service_tier: Any = None
    usage: Any = None
    error: Any = None


_chunk = msgspec.json.Decoder(_Chunk).decode


class ChatMeter(Meter):
    def _event(self, data: bytes) -> bool:
        if data.startswith(b"[DONE]"):
            self.final = self.complete = self.ended = True
            return True
        chunk, reply = _chunk(data), self.reply
        reply.model, reply.service_tier = chunk.model or reply.model, chunk.service_tier or reply.service_tier
        for choice in chunk.choices or ():
            if delta := choice.delta:
                text = delta.get("content")
                plain = len(delta) == 1 and type(text) is str
                self.visible_bytes += len(text.encode() if plain and text else msgspec.json.encode(delta))
            if choice.finish_reason:
                self.finished_choices.add(str(choice.index))
                self.complete |= len(self.finished_choices) >= self.choices
        if chunk.error:
            self._fail()
        if not chunk.usage:
            return True
        # Some services put a running total on every chunk.
        reply.usage, self.final = (
            chunk.usage,
            not chunk.choices or (self.complete and bool(chunk.choices[-1].finish_reason)),
        )
        return bool(chunk.choices or chunk.error) or not self.withholds_usage

    def searches(self) -> int:
        return 1


class _ResponseEvent(Struct):
    type: str = ""
    delta: Any = None
    item: Typed | None = None
    response: Summary | None = None
    error: Any = None


_response_event = msgspec.json.Decoder(_ResponseEvent).decode


class ResponsesMeter(Meter):
    def _event(self, data: bytes) -> bool:
        event = _response_event(data)
        if type(event.delta) is str:
            self.visible_bytes += len(event.delta.encode())
        elif event.item:
            self.hidden |= event.item.type not in SHOWN_AS_MADE
            self._count_tools(event.type == "response.output_item.added" and event.item.type not in NO_FURTHER_PASS)
        elif event.type == "response.created":
            self._count_tools(0)
        elif event.response and event.type in ("response.completed", "response.incomplete", "response.failed"):
            self.reply, self.failed = event.response, self.failed or event.type == "response.failed"
            self.final = self.complete = self.ended = True
            self.failed_before_output = self.failed and not (self.visible_bytes or self.hidden or self._output())
        elif event.error or event.type == "error":
            self._fail()
        return True

    def _output(self) -> list[Object]:
        with suppress(*UNREADABLE):
            return objects(msgspec.json.decode(self.reply.output))
        return []

    def calls(self) -> dict[str, tuple[str, str]]:
        with suppress(RecursionError):
            return asked_for(in_responses(self._output()))
        return {}

    def searches(self) -> int:
        return sum(item.get("type") == "web_search_call" for item in self._output())

    def file_searches(self) -> int:
        return sum(item.get("type") == "file_search_call" for item in self._output())
