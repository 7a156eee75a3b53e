"""What a reply says of its cost, whole or event by event."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from governance.gateway import conversation
from governance.gateway.document import Object, objects

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
SHOWN_AS_MADE = ("message", "function_call", "custom_tool_call")
# Any other item of a response may be a tool that the provider runs.
NO_FURTHER_PASS = (*SHOWN_AS_MADE, "reasoning", "apply_patch_call", "computer_call", "local_shell_call", "shell_call")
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


class Chat(Meter):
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


class _Item(Struct):
    type: Any = None


class _ResponseEvent(Struct):
    type: str = ""
    delta: Any = None
    item: _Item | None = None
    response: Summary | None = None
    error: Any = None


_response_event = msgspec.json.Decoder(_ResponseEvent).decode


class Responses(Meter):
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
            return conversation.asked_for(conversation.in_responses(self._output()))
        return {}

    def searches(self) -> int:
        return sum(item.get("type") == "web_search_call" for item in self._output())

    def file_searches(self) -> int:
        return sum(item.get("type") == "file_search_call" for item in self._output())


class _MessageEvent(Struct):
    type: str = ""
    delta: Object | None = None
    content_block: _Item | None = None
    message: Summary | None = None
    usage: Object | None = None


_message_event = msgspec.json.Decoder(_MessageEvent).decode


class Messages(Meter):
    _thought = False

    def _event(self, data: bytes) -> bool:
        event = _message_event(data)
        match event.type:
            case "content_block_delta" if event.delta:
                self.visible_bytes += len(
                    str(event.delta.get("text") or event.delta.get("partial_json") or "").encode()
                )
            case "content_block_start" if event.content_block:
                # Thinking is summarised, and a tool's input is kept back until each of its values is whole.
                self._thought |= event.content_block.type not in ("text", "tool_use")
                self.hidden |= event.content_block.type != "text"
                self._count_tools(event.content_block.type == "server_tool_use")
            case "content_block_stop":
                self.hidden = self._thought
            case "message_start" if event.message:
                self.reply = event.message
                self._count_tools(0)
            case "message_delta" if event.usage:
                so_far = self.reply.usage if type(self.reply.usage) is dict else {}
                self.reply.usage = so_far | {name: value for name, value in event.usage.items() if value is not None}
                self.final = True
            case "message_stop":
                self.complete = self.ended = True
            case "error":
                self._fail()
        return True

    def calls(self) -> dict[str, tuple[str, str]]:
        with suppress(*UNREADABLE):
            return conversation.asked_for(
                conversation.in_messages({"content": msgspec.json.decode(self.reply.content)})
            )
        return {}
