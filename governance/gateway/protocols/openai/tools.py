"""The tools that OpenAI runs itself, and what bounds them."""

from governance.gateway import document
from governance.gateway.bound import Bound
from governance.gateway.document import Object, kind_of
from governance.gateway.protocols.common.tools import ADDED_MAX_USES, MOST_USES, RESULT_TOKENS, at_the_provider, refusal


def bound_hosted(bound: Bound, request: Object) -> None:
    hosted = at_the_provider(request.get("tools"))
    if not hosted:
        return
    uses = document.count(request, "max_tool_calls", most=MOST_USES)
    if uses is None:
        uses = bound.changes["max_tool_calls"] = ADDED_MAX_USES
    bound.turns, bound.uses_field = bound.turns + uses, "max_tool_calls"
    for tool in hosted:
        kind = kind_of(tool)
        if kind.startswith("web_search"):
            bound.searches, bound.result_tokens = uses, max(bound.result_tokens, RESULT_TOKENS)
        elif kind == "file_search":
            chunks = document.count(tool, "max_num_results", most=50) or 20
            bound.file_searches, bound.result_tokens = uses, max(bound.result_tokens, RESULT_TOKENS, chunks * 1000)
        elif kind not in ("tool_search", "clock"):
            raise refusal(tool)
