"""The endpoint that shortens a conversation of the Responses API."""

from governance.gateway.bound import Bound
from governance.gateway.document import Object
from governance.gateway.memory import Recall
from governance.gateway.protocols.openai.responses import Responses
from governance.ledger.runs.tool_calls import News

SUMMARY_TOKENS = 10_000  # An allowance: the endpoint takes no output cap.


class Compaction(Responses):
    def bound(self, request: Object, recall: Recall) -> Bound:
        bound = super().bound(request, recall)
        bound.output_cap = bound.least_cap = max(SUMMARY_TOKENS, bound.output_cap or 0)
        # It takes no cap on tools either. Its count is of a different prompt, and it is no turn of the agent's.
        bound.changes, bound.uses, bound.fingerprint, bound.news = {}, [], None, News()
        return bound.with_tool_uses(0)

    def path(self, model: str) -> str:
        return "/responses/compact"
