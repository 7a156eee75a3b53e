"""Embeddings."""

from governance.gateway.bound import Bound
from governance.gateway.document import Changes, Object
from governance.gateway.errors import bad
from governance.gateway.memory import Recall
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Endpoint
from governance.gateway.protocols.common import fields
from governance.gateway.protocols.openai.meters import ChatMeter
from governance.ledger.commands.reserve import Grant

EMBEDDING_FRAMING_TOKENS = 4


class Embeddings(Endpoint):
    def bound(self, request: Object, recall: Recall) -> Bound:
        bound = fields.begin(request)
        given = request.get("input")
        for each in given if type(given) is list and given and type(given[0]) is not int else [given]:
            if type(each) is str:
                bound.input_tokens += (size := len(each.encode())) + EMBEDDING_FRAMING_TOKENS
                bound.guessed_tokens += size
            elif type(each) is list and set(map(type, each)) <= {int}:
                bound.input_tokens += len(each) + EMBEDDING_FRAMING_TOKENS
            else:
                raise bad("input", "must be text or token ids, or a list of either")
        bound.output_cap = 0
        return bound

    def path(self, model: str) -> str:
        return "/embeddings"

    def changes(self, bound: Bound, grant: Grant) -> Changes:
        return fields.changes(bound, grant)

    def meter(self, bound: Bound) -> Meter:
        return ChatMeter()
