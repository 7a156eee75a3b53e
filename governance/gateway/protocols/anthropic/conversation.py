"""The tool calls and results in Anthropic's messages."""

from collections.abc import Iterator
from typing import Any

from governance.gateway.conversation import Answered, Entry, Turn, asked
from governance.gateway.document import objects


def in_messages(messages: Any) -> Iterator[Entry]:
    for message in objects(messages):
        from_user = message.get("role") == "user"
        if message.get("role") == "assistant":
            yield Turn.MODEL
        for block in objects(message.get("content")):
            kind = block.get("type")
            if kind == "tool_use":
                yield asked(block.get("id"), block.get("name"), block)
            elif kind == "tool_result":
                from_user = False
                yield Answered(str(block.get("tool_use_id")), block.get("content"), block.get("is_error") is True)
        if from_user:
            yield Turn.USER
