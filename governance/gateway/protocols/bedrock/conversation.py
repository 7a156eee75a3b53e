"""The tool calls and results in Bedrock's messages."""

from collections.abc import Iterator
from typing import Any

from governance.gateway.conversation import Answered, Entry, Turn, asked
from governance.gateway.document import inner, objects


def in_messages(messages: Any) -> Iterator[Entry]:
    for message in objects(messages):
        role, blocks = message.get("role"), objects(message.get("content"))
        if role == "assistant":  # A result in its own message is of a tool that Bedrock ran.
            yield Turn.MODEL
            uses = filter(None, (inner(block, "toolUse") for block in blocks))
            yield from (asked(use.get("toolUseId"), use.get("name"), use) for use in uses)
        elif results := [result for block in blocks if (result := inner(block, "toolResult"))]:
            for result in results:
                yield Answered(str(result.get("toolUseId")), result.get("content"), result.get("status") == "error")
        elif role == "user":
            yield Turn.USER
