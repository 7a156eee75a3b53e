"""Which of a request's tools the provider runs itself, and what the others add to the input. As at the gateway."""

import re
from typing import Any

from spendbrake.guards._blocks import inner, objects

# The provider adds instructions for tools, and the whole definition of one that is named only by its type.
TOOL_PROMPT_TOKENS = 1000
TYPED_TOOL_TOKENS = 2000
TOOLSET_TOKENS = 10_000

DEFINED = ("", "function", "custom", "namespace")
AT_THE_CLIENT = re.compile(
    r"computer|computer_use_preview|local_shell|apply_patch"
    r"|(bash|text_editor|computer|computer_toolset|browser_toolset|memory|wait)_\d{8}"
)


def kind_of(value: Any) -> str:
    return str(value.get("type") or "")


def hidden_tokens(tools: Any) -> int:
    typed = [kind for kind in map(kind_of, objects(tools)) if kind not in DEFINED]
    definitions = sum(TOOLSET_TOKENS if "toolset" in kind else TYPED_TOOL_TOKENS for kind in typed)
    return TOOL_PROMPT_TOKENS + definitions if tools else 0


def hosted(tools: Any) -> list[dict[str, Any]]:
    members = (hosted(tool.get("tools")) if kind_of(tool) == "namespace" else [tool] for tool in objects(tools))
    return [tool for group in members for tool in group if not _runs_at_the_client(tool)]


def _runs_at_the_client(tool: dict[str, Any]) -> bool:
    kind = kind_of(tool)
    if kind == "shell":
        return kind_of(inner(tool, "environment")) in ("", "local")
    if kind in ("tool_search", "video_read"):
        return tool.get("execution") == "client"
    return kind in DEFINED or bool(AT_THE_CLIENT.fullmatch(kind))
