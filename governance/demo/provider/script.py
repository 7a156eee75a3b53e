"""What a reply should be like, and how to ask for that."""

import json
from typing import Annotated, Any

import msgspec

MARKER = "simulate:"

Json = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0, le=1_000_000)]


class ToolCall(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    arguments: Json = {}


class Script(msgspec.Struct, forbid_unknown_fields=True):
    text: str | None = None
    output_tokens: Count | None = None  # Filler text of this size, when there is no `text`.
    thinking_tokens: Count | None = None  # By default 16 if the request asks for thinking or reasoning.
    tool_calls: list[ToolCall] = []  # With fresh ids each time. In the default or a marker, the model never finishes.
    usage: Json | None = None  # Replaces the usage object, in the protocol's own shape.
    no_usage: bool = False
    model: str | None = None
    service_tier: str | None = None
    extra: Json = {}  # More top-level fields for the reply, such as a Responses `tool_usage`.
    headers: dict[str, str] = {}  # Such as Set-Cookie.
    status: Annotated[int, msgspec.Meta(ge=200, le=599)] = 200  # Any other is an error in the protocol's shape.
    delay_s: float = 0  # Before the status line.
    hang: bool = False  # Never answer.
    chunks: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 4  # The text comes in this many, if it is long enough.
    chunk_delay_s: float = 0  # Between any two events.
    # After this many events of a stream, and before its last at the latest:
    error_after: Count | None = None  # an error event;
    drop_after: Count | None = None  # a broken connection (half way through the body, for a plain reply);
    hang_after: Count | None = None  # silence.


def marker(**script: Any) -> str:
    """Text to put in a user message."""
    return MARKER + json.dumps(script)


def marked_script(request: Json) -> Script | None:
    conversation = request.get("messages") or request.get("input") or request.get("contents") or []
    for message in reversed(conversation if isinstance(conversation, list) else [conversation]):
        if text := _user_text(message):
            _, found, rest = text.rpartition(MARKER + "{")
            return msgspec.convert(json.JSONDecoder().raw_decode("{" + rest)[0], Script) if found else None
    return None


def _user_text(message: object) -> str:
    from_user = isinstance(message, dict) and message.get("role", "user") == "user"
    content = message.get("content", message.get("parts")) if isinstance(message, dict) and from_user else message
    if isinstance(content, list):
        return " ".join(part.get("text", "") for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""
