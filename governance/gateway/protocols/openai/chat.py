"""Chat completions."""

import re

from governance.gateway import document, kinds
from governance.gateway.bound import Bound
from governance.gateway.conversation import news
from governance.gateway.document import Changes, Object, count, encode, inner, objects
from governance.gateway.memory import FRAMING_TOKENS, Recall, measure_input
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Counting, Endpoint
from governance.gateway.protocols.common import fields, tools
from governance.gateway.protocols.openai.content import Content
from governance.gateway.protocols.openai.conversation import in_chat
from governance.gateway.protocols.openai.meters import ChatMeter
from governance.ledger.commands.reserve import Grant

MOST_CHOICES = 128
ALWAYS_SEARCHES = re.compile(r"-search-(preview|api)", re.IGNORECASE)
NEVER_REASONS = re.compile(r"(.*/)?gpt-(3\.5|4)", re.IGNORECASE)
COUNTED = ("messages", "tools", "functions", "tool_choice", "response_format", "prediction")


class Chat(Endpoint):
    def bound(self, request: Object, recall: Recall) -> Bound:
        bound = fields.begin(request)
        for _, tool in tools.at_the_provider(request):
            bound.open_ended = tools.open_ended(tool)
        for field in ("max_completion_tokens", "max_tokens"):
            bound.note_cap(field, count(request, field))
        bound.choices = max(
            count(request, "n", most=MOST_CHOICES) or 1, count(request, "best_of", most=MOST_CHOICES) or 1
        )
        if prediction := request.get("prediction"):  # What it gets wrong is billed as output.
            bound.predicted_tokens = len(encode(prediction))
        if request.get("web_search_options") is not None or ALWAYS_SEARCHES.search(bound.model):
            bound.searches, bound.turns, bound.result_tokens = 1, 1, tools.RESULT_TOKENS
        bound.audio = bool(request.get("audio")) or request.get("modalities") not in (None, ["text"])
        if bound.stream:
            bound.hides_output = request.get("reasoning_effort") != "none" and not NEVER_REASONS.match(bound.model)
            if not document.flag(options := inner(request, "stream_options"), "include_usage"):
                bound.changes["stream_options"], bound.withholds_usage = options | {"include_usage": True}, True
        bound.news = news(in_chat(request.get("messages")), is_agent=bool(request.get("tools")))
        measure_input(bound, request, "messages", Content(bound.model, request), recall)
        return bound

    def path(self, model: str) -> str:
        return "/chat/completions"

    def changes(self, bound: Bound, grant: Grant) -> Changes:
        assert grant.upstream and grant.hold.model
        found, kind = fields.changes(bound, grant), kinds.reading(grant.upstream, grant.hold.model)
        if bound.cap_fields.keys().isdisjoint(kind.cap_fields):
            found |= dict.fromkeys(bound.cap_fields, document.REMOVED) | {kind.cap_fields[0]: bound.output_cap}
        if bound.withholds_usage and not kind.takes_stream_options:
            del found["stream_options"]
            bound.withholds_usage = False
        return found

    def meter(self, bound: Bound) -> Meter:
        return ChatMeter(withholds_usage=bound.withholds_usage, choices=bound.choices)

    def counting(self, request: Object) -> Counting | None:
        """Chat has no counting endpoint. Its messages as JSON text are more tokens than they are as a prompt."""
        reader = Content(request["model"], {})
        if (
            any(reader.read(message)[1] not in (None, "file") for message in objects(request.get("messages")))
            or reader.audio
        ):
            return None
        text = encode([request[field] for field in COUNTED if field in request]).decode()
        message = {"role": "user", "content": [{"type": "input_text", "text": text}, *reader.media]}
        more_tokens = FRAMING_TOKENS + tools.hidden_tokens(request.get("tools") or request.get("functions"))
        return Counting("/responses/input_tokens", encode({"model": request["model"], "input": [message]}), more_tokens)
