"""Which tools run at the client, which at the provider, and what is allowed for each."""

import re
from typing import Any

from governance.gateway.document import Object, inner, kind_of, located, objects
from governance.ledger.holds.shapes import OpenEnded

ADDED_MAX_USES = 3  # For a request that sets no cap on the provider's tools.
MOST_USES = 1000
RESULT_TOKENS = 15_000  # An allowance: neither maker states a limit on the size of a search's result.


# The provider adds instructions for tools, and the whole definition of one that is named only by its type.
TOOL_PROMPT_TOKENS = 1000
TYPED_TOOL_TOKENS = 2000
TOOLSET_TOKENS = 10_000

DEFINED = ("", "function", "custom", "namespace")
AT_THE_CLIENT = re.compile(
    r"computer|computer_use_preview|local_shell|apply_patch"
    r"|(bash|text_editor|computer|computer_toolset|browser_toolset|memory|wait)_\d{8}"
)


def hidden_tokens(tools: Any) -> int:
    kinds = [kind_of(tool) for tool in objects(tools)]
    typed = sum(TOOLSET_TOKENS if "toolset" in kind else TYPED_TOOL_TOKENS for kind in kinds if kind not in DEFINED)
    return TOOL_PROMPT_TOKENS + typed if kinds else 0


def at_the_provider(parent: Object, within: str = "") -> list[tuple[str, Object]]:
    """Each with its path in the request."""
    found = []
    for path, tool in located(parent, "tools", within):
        kind = kind_of(tool)
        if kind == "namespace":
            found += at_the_provider(tool, f"{path}.")
        elif not (
            kind in DEFINED
            or AT_THE_CLIENT.fullmatch(kind)
            or (kind == "shell" and kind_of(inner(tool, "environment")) in ("", "local"))
            or (kind in ("tool_search", "video_read") and tool.get("execution") == "client")
        ):
            found.append((path, tool))
    return found


def open_ended(tool: Object) -> OpenEnded:
    return OpenEnded("tools", f"the server-side tool `{kind_of(tool)}`")
