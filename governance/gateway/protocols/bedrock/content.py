"""The most tokens that Bedrock's blocks can be. Each is an object with one field, which names its kind."""

from typing import Any

from governance.gateway.document import Object, inner, objects
from governance.gateway.memory import Reader, stand_in
from governance.gateway.protocols.anthropic.content import IMAGE_TOKENS
from governance.gateway.protocols.common.tools import TOOL_PROMPT_TOKENS, hidden_tokens

TEXT = frozenset(
    {"text", "json", "toolUse", "reasoningContent", "citationsContent", "searchResult", "toolAddition", "toolRemoval"}
    | {"toolSpec", "systemTool"}
)
TEXT_FORMATS = ("txt", "md", "csv", "html")


class Content(Reader):
    def __init__(self) -> None:
        self._tokens = 0
        self._unseen: str | None = None

    def read(self, message: Any) -> tuple[int, str | None]:
        return self._read_within(message if type(message) is dict else {}, "content")

    def read_field(self, name: str, value: Any) -> tuple[int, str | None]:
        if name == "system":
            return self._read_within({name: value}, name)
        if type(value) is not dict:
            return 0, None
        if name == "toolConfig":
            return TOOL_PROMPT_TOKENS, self._read_within(value, "tools")[1]
        if name == "additionalModelRequestFields":
            if "cache_control" in str(value):
                self.cache_write = "1h"
            if has_prompt := value.keys() & {"messages", "system"}:
                self.note_unseen()
            return hidden_tokens(value.get("tools")), name if has_prompt else None
        return TOOL_PROMPT_TOKENS if name == "outputConfig" else 0, None  # A schema comes with instructions.

    def _read_within(self, parent: Object, field: str) -> tuple[int, str | None]:
        self._tokens, self._unseen = 0, None
        self._blocks(parent, field)
        return self._tokens, self._unseen

    def _blocks(self, parent: Object, field: str) -> None:
        blocks = objects(parent.get(field))
        for block in blocks:
            self._block(block)
        if any("cachePoint" in block for block in blocks):  # Clients move it along from turn to turn.
            parent[field] = [block for block in blocks if block.keys() != {"cachePoint"}]

    def _block(self, block: Object) -> None:
        for kind in block.keys() - TEXT:
            value = inner(block, kind)
            source = inner(value, "source")
            if kind == "cachePoint":
                if self.cache_write != "1h":
                    self.cache_write = "5m" if value.get("ttl") in (None, "5m") else "1h"
            elif kind == "toolResult":
                self._blocks(value, "content")
            elif kind == "guardContent":
                self._block(value)
            elif kind == "image":
                value["source"] = stand_in(source)
                self._tokens += IMAGE_TOKENS
            elif block[kind] is not None and not (kind == "document" and _is_text(value, source)):
                is_recording = kind in ("audio", "video")
                self.note_unseen(source.get("bytes"), is_recording=is_recording)
                value["source"] = stand_in(source)
                self.audio, self._unseen = self.audio or is_recording, kind[:100]


def _is_text(document: Object, source: Object) -> bool:
    return source.keys() <= {"text", "content"} or (
        source.keys() == {"bytes"} and document.get("format") in TEXT_FORMATS
    )
