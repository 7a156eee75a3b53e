"""Codex's web search, which is a call of its own. Its reply has no usage, so it is charged the model's search fee."""

from governance.gateway.bound import Bound
from governance.gateway.document import Changes, Object, inner
from governance.gateway.memory import Recall
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Endpoint
from governance.gateway.protocols.common import fields
from governance.gateway.protocols.openai.meters import ResponsesMeter
from governance.ledger.commands.reserve import Grant

# As with the `web_search` tool, reading a page is no search.
WITHOUT_FEE = frozenset({"open", "click", "find", "screenshot", "response_length"})


class Search(Endpoint):
    def bound(self, request: Object, recall: Recall) -> Bound:
        bound = fields.begin(request)
        commands = {name for name, given in inner(request, "commands").items() if given}
        bound.output_cap = 0
        bound.turns = bound.searches = 0 if commands and commands <= WITHOUT_FEE else 1
        return bound

    def path(self, model: str) -> str:
        return "/alpha/search"

    def changes(self, bound: Bound, grant: Grant) -> Changes:
        return fields.changes(bound, grant)

    def meter(self, bound: Bound) -> Meter:
        return ResponsesMeter()
