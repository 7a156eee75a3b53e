"""The tools that Anthropic runs itself, and what bounds them."""

from governance.gateway import document
from governance.gateway.bound import Bound, OtherModel
from governance.gateway.document import Object, kind_of
from governance.gateway.protocols.common.tools import ADDED_MAX_USES, MOST_USES, RESULT_TOKENS, at_the_provider, refusal

MOST_TURNS = 10  # After which it pauses the turn.


def bound_hosted(bound: Bound, request: Object) -> None:
    for tool in at_the_provider(request.get("tools")):
        kind = kind_of(tool)
        if kind.startswith("tool_search_tool_"):
            bound.turns, bound.uses_field = bound.turns + MOST_TURNS, bound.uses_field or "max_tokens"
            continue
        if not kind.startswith(("web_search_", "web_fetch_", "advisor_")):
            raise refusal(tool)
        uses = _capped(bound, request, tool, "max_uses", ADDED_MAX_USES, MOST_USES)
        bound.turns, bound.uses_field = bound.turns + uses, "max_uses"
        if kind.startswith("web_search_"):
            bound.searches, bound.result_tokens = bound.searches + uses, max(bound.result_tokens, RESULT_TOKENS)
        elif kind.startswith("web_fetch_"):
            bound.fills_context = kind  # `max_content_tokens` does not apply to a PDF.
        else:
            advice = _capped(bound, request, tool, "max_tokens", max(bound.output_cap or 0, 1024), document.MAX_TOKENS)
            bound.result_tokens = max(bound.result_tokens, advice)
            bound.others.append(OtherModel(document.model(tool), uses, advice, bound.speed))


def _capped(bound: Bound, request: Object, tool: Object, field: str, default: int, most: int) -> int:
    cap = document.count(tool, field, most=most)
    if cap is None:
        cap = tool[field] = default
        bound.changes["tools"] = request["tools"]
    return cap
