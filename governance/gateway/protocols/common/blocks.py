"""Messages made of blocks that have a `type`. Each protocol adds its own kinds of media."""

from abc import abstractmethod
from typing import Any

from governance.gateway.document import Object, inner, kind_of, objects
from governance.gateway.errors import unmeterable
from governance.gateway.memory import Reader, stand_in
from governance.gateway.protocols.common import tools

TEXT = frozenset(
    {"text", "input_text", "output_text", "refusal", "summary_text", "reasoning_text", "thinking", "redacted_thinking"}
    | {"tool_use", "server_tool_use", "mcp_tool_use", "tool_reference", "tool_removal", "fallback"}
    | {"web_search_tool_result", "tool_search_tool_result", "advisor_tool_result", "compaction_trigger"}
    | {"function_call", "custom_tool_call", "computer_call", "tool_search_call", "apply_patch_call"}
    | {"apply_patch_call_output", "shell_call", "shell_call_output", "local_shell_call", "local_shell_call_output"}
    | {"clock_call", "clock_call_output", "current_time_reminder", "reasoning_deadline"}
    | {"code_execution_tool_result", "bash_code_execution_tool_result", "web_fetch_tool_result_error"}
)
CONTAINERS = {
    **dict.fromkeys(("message", "tool_result", "mcp_tool_result", "search_result", "content"), "content"),
    **dict.fromkeys(("web_fetch_tool_result", "web_fetch_result"), "content"),
    **dict.fromkeys(("function_call_output", "custom_tool_call_output", "computer_call_output"), "output"),
}
# Where each kind of block has a file's content: the object within the block, if any, and its field.
FILE_DATA = {
    "document": ("source", "data"),
    "file": ("file", "file_data"),
    "input_file": (None, "file_data"),
    "document_url": (None, "document_url"),
    "video_url": ("video_url", "url"),
}


class BlockReader(Reader):
    shaping = ("thinking", "reasoning", "context_management", "truncation")

    def __init__(self) -> None:
        self._tokens = 0
        self._unseen: str | None = None

    def read(self, message: Any) -> tuple[int, str | None]:
        self._tokens, self._unseen = 0, None
        self._blocks(message)
        if type(message) is dict and type(content := message.get("content")) is list and len(content) == 1:
            # Clients wrap their last message's text in a block to mark it for caching, and unwrap it a turn later.
            (only,) = content
            if type(only) is dict and only.keys() == {"type", "text"} and only["type"] == "text":
                message["content"] = only["text"]
        return self._tokens, self._unseen

    def read_field(self, name: str, value: Any) -> tuple[int, str | None]:
        if name == "system":
            return self.read(value)
        if name in ("tools", "functions"):
            for tool in objects(value):
                self.note_caching(tool.get("cache_control"))
            return tools.hidden_tokens(value), None
        if name == "cache_control":
            self.note_caching(value)
        return 0, None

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
                    self.note_unseen()
            elif kind == "compaction":
                self._blocks(block.get("tool_changes"))
            elif kind not in TEXT and not self._special(kind, block):
                self.audio |= "audio" in kind
                self._unknown(kind, block)

    def _unknown(self, kind: str, block: Object) -> None:
        self._unseen = kind or "item_reference"
        if kind not in FILE_DATA:
            self.note_unseen()
            return
        within, field = FILE_DATA[kind]
        parent = inner(block, within) if within else block
        self.note_unseen(parent.get(field), is_recording=kind == "video_url")
        parent[field] = stand_in(parent.get(field))

    @abstractmethod
    def _special(self, kind: str, block: Object) -> bool:
        """Reads a block that is not plain text. False if only the provider knows its size."""

    def _added_tools(self, added: Any) -> None:
        for _, tool in tools.at_the_provider({"tools": added}):
            what = f"the server-side tool `{kind_of(tool)}` when a message adds it"
            raise unmeterable(what, "tools", "List it in the request's own `tools`.")
        self._tokens += tools.hidden_tokens(added)
