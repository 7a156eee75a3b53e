"""The tools that Anthropic runs itself, and what bounds them."""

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
from governance.ledger.holds.shapes import OtherModel, Uses

# An allowance, since no field caps it. Each is held as if the model wrote its whole cap, where it writes one query.
TOOL_SEARCHES = 3
LEAST_ADVICE_TOKENS = 1024


def bound_hosted(bound: Bound, request: Object) -> None:
    for path, tool in at_the_provider(request):
        kind = kind_of(tool)
        if kind.startswith("tool_search_tool_"):
            bound.allow(Uses(None, TOOL_SEARCHES))
            continue
        if not kind.startswith(("web_search_", "web_fetch_", "advisor_")):
            bound.open_ended = open_ended(tool)
            continue
        uses = _capped(bound, path, tool, "max_uses", ADDED_MAX_USES, MOST_USES)
        bound.allow(Uses(f"{path}.max_uses", uses, searches=kind.startswith("web_search_")))
        if kind.startswith("web_search_"):
            bound.result_tokens = RESULT_TOKENS
        elif kind.startswith("web_fetch_"):
            bound.fills_context = kind  # `max_content_tokens` does not apply to a PDF.
            bound.page_caps[f"{path}.max_content_tokens"] = document.count(tool, "max_content_tokens")
        else:
            usual = max(bound.output_cap or 0, LEAST_ADVICE_TOKENS)
            advice = _capped(bound, path, tool, "max_tokens", usual, document.MAX_TOKENS)
            bound.cap_fields[f"{path}.max_tokens"] = advice
            bound.least_cap = max(bound.least_cap, LEAST_ADVICE_TOKENS)
            bound.others.append(OtherModel(document.model(tool), advice, bound.speed, consulted=uses))


def _capped(bound: Bound, path: str, tool: Object, field: str, default: int, most: int) -> int:
    cap = document.count(tool, field, most=most)
    if cap is None:
        cap = bound.changes[f"{path}.{field}"] = default
    return cap
