"""Which tools run at the client, which at the provider within a bound, and which are refused."""

import re
from typing import Any

from governance.gateway import document
from governance.gateway.document import Object, inner, kind_of, objects
from governance.gateway.errors import unmeterable
from governance.gateway.plan import OtherModel, Plan

ADDED_MAX_USES = 3  # For a request that sets no cap on the provider's tools.
MOST_USES = 1000
RESULT_TOKENS = 15_000  # An allowance: neither maker states a limit on the size of a search's result.
ANTHROPIC_MOST_TURNS = 10  # After which it pauses the turn.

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


def at_the_provider(tools: Any) -> list[Object]:
    found = []
    for tool in objects(tools):
        kind = kind_of(tool)
        if kind == "namespace":
            found += at_the_provider(tool.get("tools"))
        elif not (
            kind in DEFINED
            or AT_THE_CLIENT.fullmatch(kind)
            or (kind == "shell" and kind_of(inner(tool, "environment")) in ("", "local"))
            or (kind in ("tool_search", "video_read") and tool.get("execution") == "client")
        ):
            found.append(tool)
    return found


def only_at_the_client(tools: Any) -> None:
    for tool in at_the_provider(tools):
        raise _refusal(tool)


def bound_responses(plan: Plan, request: Object) -> None:
    hosted = at_the_provider(request.get("tools"))
    if not hosted:
        return
    uses = document.count(request, "max_tool_calls", most=MOST_USES)
    if uses is None:
        uses = plan.changes["max_tool_calls"] = ADDED_MAX_USES
    plan.turns, plan.uses_field = plan.turns + uses, "max_tool_calls"
    for tool in hosted:
        kind = kind_of(tool)
        if kind.startswith("web_search"):
            plan.searches, plan.result_tokens = uses, max(plan.result_tokens, RESULT_TOKENS)
        elif kind == "file_search":
            chunks = document.count(tool, "max_num_results", most=50) or 20
            plan.file_searches, plan.result_tokens = uses, max(plan.result_tokens, RESULT_TOKENS, chunks * 1000)
        elif kind not in ("tool_search", "clock"):
            raise _refusal(tool)


def bound_messages(plan: Plan, request: Object) -> None:
    for tool in at_the_provider(request.get("tools")):
        kind = kind_of(tool)
        if kind.startswith("tool_search_tool_"):
            plan.turns, plan.uses_field = plan.turns + ANTHROPIC_MOST_TURNS, plan.uses_field or "max_tokens"
            continue
        if not kind.startswith(("web_search_", "web_fetch_", "advisor_")):
            raise _refusal(tool)
        uses = _capped(plan, request, tool, "max_uses", ADDED_MAX_USES, MOST_USES)
        plan.turns, plan.uses_field = plan.turns + uses, "max_uses"
        if kind.startswith("web_search_"):
            plan.searches, plan.result_tokens = plan.searches + uses, max(plan.result_tokens, RESULT_TOKENS)
        elif kind.startswith("web_fetch_"):
            plan.fills_context = kind  # `max_content_tokens` does not apply to a PDF.
        else:
            advice = _capped(plan, request, tool, "max_tokens", max(plan.output_cap or 0, 1024), document.MAX_TOKENS)
            plan.result_tokens = max(plan.result_tokens, advice)
            plan.others.append(OtherModel(document.model(tool), uses, advice, plan.speed))


def _capped(plan: Plan, request: Object, tool: Object, field: str, default: int, most: int) -> int:
    cap = document.count(tool, field, most=most)
    if cap is None:
        cap = tool[field] = default
        plan.changes["tools"] = request["tools"]
    return cap


def _refusal(tool: Object) -> Exception:
    return unmeterable(f"this use of the server-side tool `{kind_of(tool)}`", "tools", "Take that tool out.")
