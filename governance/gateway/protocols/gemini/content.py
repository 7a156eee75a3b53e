"""The most tokens that Gemini's contents can be."""

from typing import Any

from governance.gateway.document import Object, objects
from governance.gateway.memory import Reader, stand_in
from governance.gateway.protocols.common.tools import TOOL_PROMPT_TOKENS, TOOLSET_TOKENS
from governance.gateway.protocols.gemini.spelling import both, get, repeated, section

IMAGE_TOKENS = 5000  # An image is scaled down to 3,072 pixels a side: sixteen tiles of 258 tokens, and an overview.
# The fields of a part whose tokens are no more than their bytes.
TEXT = both(
    *("text", "thought", "thoughtSignature", "functionCall", "functionResponse", "toolCall", "toolResponse"),
    *("executableCode", "codeExecutionResult", "partMetadata", "mediaResolution", "videoMetadata"),
)


class Content(Reader):
    def read(self, message: Any) -> tuple[int, str | None]:
        tokens, unseen = 0, None
        for content in objects(message):
            parts = repeated(content, "parts")
            attached = [each for part in parts for each in repeated(section(part, "functionResponse"), "parts")]
            for part in parts + attached:
                for field in part.keys() - TEXT:
                    allowance = 0 if part[field] is None else self._media(field, part[field])
                    tokens, unseen = tokens + (allowance or 0), field[:100] if allowance is None else unseen
        return tokens, unseen

    def read_field(self, name: str, value: Any) -> tuple[int, str | None]:
        if name in ("systemInstruction", "system_instruction"):
            return self.read(value)
        if name in ("cachedContent", "cached_content") and value:
            self.note_unseen()
            return 0, name
        if name == "tools" and value:
            uses_computer = any(get(tool, "computerUse") is not None for tool in objects(value))
            return TOOL_PROMPT_TOKENS + TOOLSET_TOKENS * uses_computer, None
        return 0, None

    def _media(self, field: str, value: Any) -> int | None:
        """Its tokens beyond its bytes, or None if only the provider knows them."""
        blob: Object = value if type(value) is dict else {}
        kind = str(get(blob, "mimeType")).lower()
        data = None
        if field in ("inlineData", "inline_data"):
            if kind.startswith("text/"):
                return 0
            data = blob.get("data")
            blob["data"] = stand_in(data)
            if kind.startswith("image/"):
                return IMAGE_TOKENS
        self.audio |= not kind.startswith(("image/", "text/", "application/pdf"))
        self.note_unseen(data, is_recording=kind.startswith(("audio/", "video/")))
        return None
