"""generateContent and streamGenerateContent."""

from urllib.parse import quote

from governance.gateway.bound import Bound
from governance.gateway.conversation import news
from governance.gateway.document import REMOVED, Changes, Object, count, encode, name, objects
from governance.gateway.errors import bad
from governance.gateway.memory import Recall, add_held_by_provider, measure_input
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Counting, Endpoint
from governance.gateway.protocols.common.fields import MAX_MESSAGES
from governance.gateway.protocols.gemini.content import Content
from governance.gateway.protocols.gemini.conversation import in_contents
from governance.gateway.protocols.gemini.meters import GeminiMeter
from governance.gateway.protocols.gemini.spelling import both, get, repeated, section, spelled
from governance.ledger.commands.reserve import Grant
from governance.ledger.holds.shapes import OpenEnded

MOST_CHOICES = 8
LEAST_THINKING_BUDGET = 512  # Flash-Lite rejects a lower one.
AT_THE_CLIENT = both("functionDeclarations", "computerUse")
SEARCHES = both("googleSearch", "googleSearchRetrieval")
PRICED = SEARCHES | both("codeExecution", "urlContext", "fileSearch")  # The reply shows all that these cost.
BILLED_APART = ", which is billed apart"


class OnModel(Endpoint):
    def __init__(self, version: str, model: str, action: str) -> None:
        self.version, self.model, self.action = version, model, action

    def path(self, model: str, action: str | None = None) -> str:
        return f"{self.version}/models/{quote(model.removeprefix('models/'), safe='@+')}:{action or self.action}"

    def count_with(self, body: Object) -> Counting:
        return Counting(self.path(self.model, "countTokens"), encode(body), answer_field="totalTokens")


class Generate(OnModel):
    def bound(self, request: Object, recall: Recall) -> Bound:
        contents = repeated(request, "contents")
        if len(contents) > MAX_MESSAGES:
            raise bad("contents", f"has more than {MAX_MESSAGES:,} items")
        tier = name(request, spelled(request, "serviceTier"))
        bound = Bound(model=self.model, stream=self.action.startswith("stream"), tier=tier and tier.lower())
        self._bound_output(bound, request)
        tools = repeated(request, "tools")
        _bound_hosted(bound, tools)
        bound.hides_output = bool(tools)  # A tool call comes whole, after a silence.
        bound.news = news(in_contents(contents), is_agent=bool(tools))
        measure_input(bound, request, "contents", Content(), recall)
        if get(request, "continuationToken"):
            add_held_by_provider(bound, "continuationToken", None)
        return bound

    def _bound_output(self, bound: Bound, request: Object) -> None:
        within, config = spelled(request, "generationConfig"), section(request, "generationConfig")
        cap_field = spelled(config, "maxOutputTokens")
        bound.output_cap = count(config, cap_field)
        bound.cap_fields = {f"{within}.{cap_field}": bound.output_cap or 0}  # Also where ours goes, if it has none.
        bound.choices = count(config, spelled(config, "candidateCount"), least=0, most=MOST_CHOICES) or 1
        # Gemini takes a budget above the cap, but its thoughts could then leave nothing for the answer.
        thinking = section(config, "thinkingConfig")
        budget_field = spelled(thinking, "thinkingBudget")
        path = f"{within}.{spelled(config, 'thinkingConfig')}.{budget_field}"
        bound.note_thinking(path, thinking.get(budget_field), LEAST_THINKING_BUDGET, above=LEAST_THINKING_BUDGET)
        formats = [kind for each in objects(get(config, "responseFormat")) for kind in each]
        bound.audio = "audio" in str([get(config, "responseModalities"), formats]).lower()

    def changes(self, bound: Bound, grant: Grant) -> Changes:
        found = dict(bound.changes)
        if bound.cap_added:
            found |= dict.fromkeys(bound.cap_fields, bound.output_cap)
        if grant.hold.model != bound.model:
            found["model"] = REMOVED
        return found

    def meter(self, bound: Bound) -> Meter:
        has_unpriced_tool = bool(bound.open_ended and bound.open_ended.what.endswith(BILLED_APART))
        return GeminiMeter(bound.model, choices=bound.choices, has_unpriced_tool=has_unpriced_tool)

    def counting(self, request: Object) -> Counting | None:
        """Instructions and tools are counted only as part of a whole request."""
        if get(request, "continuationToken"):
            return None
        return self.count_with({"generateContentRequest": request | {"model": f"models/{self.model}"}})


def _bound_hosted(bound: Bound, tools: list[Object]) -> None:
    """No field of a request caps how often Google runs a tool of its own."""
    if hosted := {kind for tool in tools for kind, value in tool.items() if value is not None} - AT_THE_CLIENT:
        kind = min(hosted - PRICED or hosted)
        what = f"the server-side tool `{kind[:100]}`{'' if kind in PRICED else BILLED_APART}"
        bound.open_ended, bound.searches = OpenEnded("tools", what), int(bool(hosted & SEARCHES))
