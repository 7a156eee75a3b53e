"""What the model says, before a protocol dresses it."""

import itertools
import secrets
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from governance.demo.provider.prompt import BYTES_PER_TOKEN, count_tokens
from governance.demo.provider.script import Json, Script, ToolCall

DEFAULT_TEXT = "This is a simulated reply, forty bytes.."
DEFAULT_THINKING_TOKENS = 16
ERROR_MESSAGE = "A simulated error."

_PROCESS = secrets.token_hex(4)
_serial = itertools.count(1)


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Output(msgspec.Struct):
    text: str
    tool_calls: list[ToolCall]
    thinking_tokens: int
    tokens: int  # Thinking included.
    cut_short: bool


class Reply(msgspec.Struct):
    body: Json
    usage: Json | None = None
    events: Callable[[], Iterable[bytes]] | None = None
    failure: Callable[[int], bytes] | None = None  # The event that ends a stream in error after that many others.
    stream_type: str = "text/event-stream; charset=utf-8"
    headers: dict[str, str] = {}


def generate(script: Script, *, cap: int | None, thinks: bool) -> Output:
    wanted = DEFAULT_THINKING_TOKENS * thinks if script.thinking_tokens is None else script.thinking_tokens
    if script.text is not None:
        text = script.text
    elif script.output_tokens is not None:
        text = "bla " * script.output_tokens
    else:
        text = "" if script.tool_calls else DEFAULT_TEXT
    tokens = wanted + count_tokens(text, *([call.name, call.arguments] for call in script.tool_calls))
    if cap is None or tokens <= cap:
        return Output(text, script.tool_calls, wanted, tokens, cut_short=False)
    thinking = min(wanted, cap)
    text = text.encode()[: (cap - thinking) * BYTES_PER_TOKEN].decode(errors="ignore")
    return Output(text, [], thinking, cap, cut_short=True)


def pieces(text: str, count: int) -> Iterator[str]:
    count = min(count, len(text))
    return (text[len(text) * index // count : len(text) * (index + 1) // count] for index in range(count))


def new_id(prefix: str) -> str:
    return f"{prefix}{_PROCESS}{next(_serial):08x}"


def as_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def data_event(data: Json) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(data)


def named_event(kind: str, **fields: Any) -> bytes:
    return b"event: %b\n%b" % (kind.encode(), data_event({"type": kind, **fields}))
