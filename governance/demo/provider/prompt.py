"""Counts a prompt's tokens, and remembers prompts as a provider would."""

from collections.abc import Hashable
from typing import Any

import msgspec

from governance.demo.provider.script import Json

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 800  # Also a file's, or a sound's.
ATTACHMENTS = ("image", "image_url", "input_image", "document", "file", "input_file", "input_audio")
UNCOUNTED = frozenset({"role", "type", "cache_control", "cachePoint", "thoughtSignature"})
# Gemini and Bedrock have no `type`. One of these fields holds an attachment.
ATTACHED = frozenset({"inlineData", "inline_data", "fileData", "file_data", "bytes", "s3Location"})
MAX_REMEMBERED = 50_000


def count_tokens(*values: Any) -> int:
    return sum(-(-_size(value) // BYTES_PER_TOKEN) for value in values)


def _size(value: Any) -> int:
    if isinstance(value, str):
        return len(value) if value.isascii() else len(value.encode())
    if isinstance(value, dict):
        if value.get("type") in ATTACHMENTS or not ATTACHED.isdisjoint(value):
            return IMAGE_TOKENS * BYTES_PER_TOKEN
        return sum(_size(item) for name, item in value.items() if name not in UNCOUNTED)
    if isinstance(value, list):
        return sum(map(_size, value))
    return 0 if value is None else BYTES_PER_TOKEN


def blocks_of(request: Json, *fields: str) -> list[Any]:
    """The prompt's tools, instructions and pieces of content, in order. Each is counted, and cached, whole."""
    blocks = []
    for field in fields:
        items = request.get(field) or []
        for item in items if isinstance(items, list) else [items]:
            plain_message = isinstance(item, dict) and item.keys() == {"role", "content"}
            content = item["content"] if plain_message else item
            blocks += content if isinstance(content, list) else [content]
    return blocks


class Memory:
    """Token counts of cached prefixes and of stored responses. The oldest are forgotten."""

    def __init__(self) -> None:
        self.tokens: dict[Hashable, int] = {}

    def remember(self, key: Hashable, tokens: int) -> None:
        if len(self.tokens) >= MAX_REMEMBERED:
            self.tokens = dict(list(self.tokens.items())[MAX_REMEMBERED // 2 :])
        self.tokens[key] = tokens

    def cache(self, owner: str, blocks: list[Any]) -> tuple[int, int]:
        """Caches the blocks. Returns the tokens read from the longest prefix cached before, and those written."""
        prefix, read, total = hash(owner), 0, 0
        for block in blocks:
            content = block
            if isinstance(block, dict):  # Moving a breakpoint does not change a prefix.
                content = block.get("text") or {name: item for name, item in block.items() if name != "cache_control"}
            prefix = hash((prefix, msgspec.json.encode(content)))
            total += count_tokens(block)
            read = self.tokens.get(prefix, read)
        self.remember(prefix, total)
        return read, total - read
