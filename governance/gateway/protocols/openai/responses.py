"""The Responses API."""

from governance.gateway import document
from governance.gateway.bound import Bound
from governance.gateway.conversation import news
from governance.gateway.document import Changes, Object, count, inner
from governance.gateway.memory import Recall, add_held_by_provider, measure_input
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Counting, Endpoint
from governance.gateway.protocols.common import fields
from governance.gateway.protocols.openai.content import Content
from governance.gateway.protocols.openai.conversation import in_responses
from governance.gateway.protocols.openai.meters import ResponsesMeter
from governance.gateway.protocols.openai.tools import bound_hosted
from governance.ledger.commands.reserve import Grant
from governance.ledger.holds.shapes import OpenEnded

LEAST_CAP = 16
# What the counting endpoint takes. It refuses any other field.
COUNTED = (
    *("model", "input", "instructions", "conversation", "previous_response_id", "tools", "tool_choice"),
    *("parallel_tool_calls", "reasoning", "text", "truncation", "personality", "access_programs"),
)


class Responses(Endpoint):
    def bound(self, request: Object, recall: Recall) -> Bound:
        bound = fields.begin(request)
        if inner(request, "multi_agent").get("enabled"):
            bound.open_ended = OpenEnded("multi_agent", "the sub-agents of `multi_agent`")
        if inner(request, "reasoning").get("mode") not in (None, "standard"):
            bound.open_ended = OpenEnded("reasoning.mode", "a `reasoning.mode` other than standard")
        bound.note_cap("max_output_tokens", count(request, "max_output_tokens"))
        bound.least_cap, bound.continuable = max(bound.least_cap, LEAST_CAP), request.get("store") is not False
        bound_hosted(bound, request)
        if request.get("context_management"):  # Compaction is a call of its own.
            bound.turns, bound.compactions, bound.hides_output = bound.turns + 1, 1, True
        earlier = recall.reply(request.get("previous_response_id"))
        if kept := request.get("conversation"):
            bound.continuable = True
        is_agent = bool(request.get("tools") or request.get("previous_response_id") or kept)
        bound.news = news(in_responses(request.get("input")), is_agent=is_agent)
        measure_input(bound, request, "input", Content(bound.model, request), recall)
        if request.get("previous_response_id"):
            add_held_by_provider(bound, "previous_response_id", earlier)
        if kept:  # Others may have added to it, so the last reply's size says nothing.
            add_held_by_provider(bound, "conversation", None)
        return bound

    def path(self, model: str) -> str:
        return "/responses"

    def changes(self, bound: Bound, grant: Grant) -> Changes:
        found = fields.changes(bound, grant)
        if bound.cap_added:
            found["max_output_tokens"] = bound.output_cap
        return found

    def meter(self, bound: Bound) -> Meter:
        return ResponsesMeter()

    def counting(self, request: Object) -> Counting | None:
        return Counting("/responses/input_tokens", document.only(request, COUNTED))
