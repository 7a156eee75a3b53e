"""The tools that OpenAI runs itself, and what bounds them."""

from governance.gateway import document
from governance.gateway.bound import Bound
from governance.gateway.document import Object, kind_of
from governance.gateway.protocols.common.tools import (
    ADDED_MAX_USES,
    MOST_USES,
    RESULT_TOKENS,
    at_the_provider,
    open_ended,
)
from governance.ledger.holds.shapes import Uses


def bound_hosted(bound: Bound, request: Object) -> None:
    bounded = set()
    for _, tool in at_the_provider(request):
        kind = "web_search" if kind_of(tool).startswith("web_search") else kind_of(tool)
        if kind not in ("web_search", "file_search", "tool_search", "clock"):
            bound.open_ended = open_ended(tool)
            continue
        bounded.add(kind)
        if kind in ("web_search", "file_search"):
            chunks = (document.count(tool, "max_num_results", most=50) or 20) if kind == "file_search" else 0
            bound.result_tokens = max(bound.result_tokens, RESULT_TOKENS, chunks * 1000)
    if bounded:
        uses = document.count(request, "max_tool_calls", most=MOST_USES)
        if uses is None:
            uses = bound.changes["max_tool_calls"] = ADDED_MAX_USES
        bound.allow(Uses("max_tool_calls", uses, "web_search" in bounded, "file_search" in bounded))
