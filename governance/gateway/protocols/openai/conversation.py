"""The tool calls and results in OpenAI's two forms of conversation."""

from collections.abc import Iterator
from typing import Any

from governance.gateway.conversation import Answered, Entry, Turn, asked
from governance.gateway.document import inner, kind_of, objects


def in_chat(messages: Any) -> Iterator[Entry]:
    for message in objects(messages):
        role = message.get("role")
        if role == "assistant":
            yield Turn.MODEL
            for call in objects(message.get("tool_calls")):
                named = inner(call, "function") or inner(call, "custom")
                yield asked(call.get("id"), named.get("name"), named)
            if legacy := inner(message, "function_call"):
                yield asked(legacy.get("name"), legacy.get("name"), legacy)
        elif role in ("tool", "function"):
            yield Answered(str(message.get("tool_call_id") or message.get("name")), message.get("content"))
        elif role == "user":
            yield Turn.USER


def in_responses(items: Any) -> Iterator[Entry]:
    for item in objects(items):
        kind = kind_of(item)
        if kind.endswith("_call_output"):
            yield Answered(str(item.get("call_id") or item.get("id")), item.get("output"))
        elif kind.endswith("_call") and "call_id" in item:
            tool = ".".join(str(item[part]) for part in ("namespace", "name") if item.get(part))
            yield asked(item["call_id"], tool or kind.removesuffix("_call"), item)
        elif kind == "reasoning" or item.get("role") == "assistant":
            yield Turn.MODEL
        elif item.get("role") == "user":
            yield Turn.USER
