"""embedContent and batchEmbedContents."""

from governance.gateway.bound import Bound
from governance.gateway.document import Changes, Object
from governance.gateway.errors import bad
from governance.gateway.memory import Recall, measure_input
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Counting
from governance.gateway.protocols.gemini.content import Content
from governance.gateway.protocols.gemini.generation import OnModel
from governance.gateway.protocols.gemini.meters import GeminiMeter
from governance.gateway.protocols.gemini.spelling import repeated, section
from governance.ledger.commands.reserve import Grant

MOST_IN_A_BATCH = 10_000  # Google takes 100.


class Embed(OnModel):
    def bound(self, request: Object, recall: Recall) -> Bound:
        bound = Bound(model=self.model, output_cap=0)
        beside = [each.get("title") for each in self._requests(request)]
        measure_input(bound, {"content": self._contents(request), "titles": beside}, "content", Content(), recall)
        bound.fingerprint = None  # No later call continues this one.
        return bound

    def changes(self, bound: Bound, grant: Grant) -> Changes:
        return {}

    def meter(self, bound: Bound) -> Meter:
        return GeminiMeter(bound.model)

    def counting(self, request: Object) -> Counting | None:
        return self.count_with({"contents": self._contents(request)})

    def _requests(self, request: Object) -> list[Object]:
        requests = repeated(request, "requests") if self.action.startswith("batch") else [request]
        if len(requests) > MOST_IN_A_BATCH:
            raise bad("requests", f"has more than {MOST_IN_A_BATCH:,} items")
        return requests

    def _contents(self, request: Object) -> list[Object]:
        return [section(each, "content") for each in self._requests(request)]
