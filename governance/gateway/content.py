"""The most tokens that a message can be: one for each byte of text, and an allowance for each image or sound.

Reading a message takes its media and cache markers out of it, so that what is left is its text.
"""

from typing import Any

from governance.gateway import tools
from governance.gateway.document import Object, inner, kind_of, objects

# The providers scale an image down until it fits these.
ANTHROPIC_IMAGE_TOKENS = 5000
IMAGE_TOKENS_BY_DETAIL = {"low": 3000, "high": 6500}
ANY_IMAGE_TOKENS = 36_000
GPT_4O_MINI_IMAGE_TOKENS = 48_200
# Base64 characters to a token, at the lowest bit rate of each format.
WAV_PER_TOKEN, COMPRESSED_AUDIO_PER_TOKEN = 256, 32

TEXT = frozenset(
    {"text", "input_text", "output_text", "refusal", "summary_text", "reasoning_text", "thinking", "redacted_thinking"}
    | {"tool_use", "server_tool_use", "mcp_tool_use", "tool_reference", "tool_removal", "fallback"}
    | {"web_search_tool_result", "tool_search_tool_result", "advisor_tool_result", "compaction_trigger"}
    | {"function_call", "custom_tool_call", "computer_call", "tool_search_call", "apply_patch_call"}
    | {"apply_patch_call_output", "shell_call", "shell_call_output", "local_shell_call", "local_shell_call_output"}
    | {"clock_call", "clock_call_output", "current_time_reminder", "reasoning_deadline"}
)
CONTAINERS = {
    **dict.fromkeys(("message", "tool_result", "mcp_tool_result", "search_result", "content"), "content"),
    **dict.fromkeys(("function_call_output", "custom_tool_call_output", "computer_call_output"), "output"),
}


class Reader:
    def __init__(self, model: str, *, stored: bool = True) -> None:
        self.model = model
        self.stored = stored  # Whether the provider can look up an item by its id.
        self.cache_write = "none"
        self.audio = False
        self.media: list[Object] = []  # As the Responses API would take them.
        self._tokens = 0
        self._unseen: str | None = None

    def read(self, message: Any) -> tuple[int, str | None]:
        """Its tokens other than text, and the name of anything in it whose size only the provider knows."""
        self._tokens, self._unseen = 0, None
        self._blocks(message)
        if type(message) is dict and type(content := message.get("content")) is list and len(content) == 1:
            # Clients wrap their last message's text in a block to mark it for caching, and unwrap it a turn later.
            (only,) = content
            if type(only) is dict and only.keys() == {"type", "text"} and only["type"] == "text":
                message["content"] = only["text"]
        return self._tokens, self._unseen

    def note_caching(self, marker: Any) -> None:
        if type(marker) is dict and self.cache_write != "1h":
            self.cache_write = "5m" if marker.get("ttl") in (None, "5m", "30m") else "1h"

    def _blocks(self, value: Any) -> None:
        for block in objects(value):
            if "cache_control" in block:
                self.note_caching(block.pop("cache_control"))
            if "prompt_cache_breakpoint" in block:
                self.note_caching(block.pop("prompt_cache_breakpoint"))
            kind = kind_of(block)
            if kind in CONTAINERS:
                self._blocks(block.get(CONTAINERS[kind]))
            elif not kind and "role" in block:
                self._blocks(block.get("content"))
                if block.get("audio"):
                    self.audio, self._unseen = True, "audio"
            elif kind not in TEXT:
                self._special(kind, block)

    def _special(self, kind: str, block: Object) -> None:
        match kind:
            case "image":
                block["source"] = hash(str(inner(block, "source").get("data") or block.get("source")))
                self._tokens += ANTHROPIC_IMAGE_TOKENS
            case "image_url" | "input_image" | "computer_screenshot":
                self._image(block)
            case "input_audio" if type(data := inner(block, "input_audio").get("data")) is str and "://" not in data:
                self.audio, block["input_audio"] = True, hash(data)
                self._tokens += len(data) // (WAV_PER_TOKEN if data.startswith("UklGR") else COMPRESSED_AUDIO_PER_TOKEN)
            case "file":
                self.media.append({**inner(block, "file"), "type": "input_file"})
                block["file"], self._unseen = hash(str(block.get("file"))), kind
            case "document" if kind_of(source := inner(block, "source")) in ("text", "content"):
                self._blocks(source)
            case "reasoning" if block.get("encrypted_content") or not (self.stored and block.get("id")):
                pass
            case "reasoning" if block.get("content"):  # Open models give it as plain text.
                pass
            case "web_search_call" if not self.stored:
                pass
            case "compaction":
                self._blocks(block.get("tool_changes"))
            case "tool_addition":
                self._added_tools(inner(block, "tool").get("definition"))
            case "additional_tools" | "tool_search_output":
                self._added_tools(block.get("tools"))
            case "configuration_update":
                self._added_tools(
                    [tool for how in ("add", "replace") for tool in objects(inner(block, "tools").get(how))]
                )
            case _:
                self.audio |= "audio" in kind
                self._unseen = kind or "item_reference"

    def _image(self, block: Object) -> None:
        image = inner(block, "image_url") or block
        url, detail = image.get("url") or block.get("image_url"), str(image.get("detail") or "auto")
        self.media.append({"type": "input_image", "image_url": url, "detail": detail})
        block["image_url"] = hash((str(url), detail))
        if detail != "low" and "gpt-4o-mini" in self.model.lower():
            self._tokens += GPT_4O_MINI_IMAGE_TOKENS
        else:
            self._tokens += IMAGE_TOKENS_BY_DETAIL.get(detail, ANY_IMAGE_TOKENS)

    def _added_tools(self, added: Any) -> None:
        tools.only_at_the_client(added)
        self._tokens += tools.hidden_tokens(added)
