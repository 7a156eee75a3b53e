"""The Messages API."""

from governance.gateway import document
from governance.gateway.bound import Bound
from governance.gateway.conversation import news
from governance.gateway.document import Changes, Object, count, inner, kind_of, located, name, objects
from governance.gateway.errors import bad, unmeterable
from governance.gateway.memory import Recall, add_held_by_provider, measure_input
from governance.gateway.meters import Meter
from governance.gateway.protocols.anthropic.content import Content
from governance.gateway.protocols.anthropic.conversation import in_messages
from governance.gateway.protocols.anthropic.meters import MessagesMeter
from governance.gateway.protocols.anthropic.tools import bound_hosted
from governance.gateway.protocols.base import Counting, Endpoint
from governance.gateway.protocols.common import fields
from governance.ledger.commands.reserve import Grant
from governance.ledger.holds.shapes import OtherModel

# What the counting endpoint takes. It refuses any other field.
COUNTED = (
    *("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config", "output_format"),
    *("cache_control", "compaction", "context_management", "resumption", "speed"),
)


class Messages(Endpoint):
    def bound(self, request: Object, recall: Recall) -> Bound:
        bound = fields.begin(request)
        bound.speed, bound.geo = name(request, "speed"), name(request, "inference_geo")
        bound.cap_is_per_turn = True
        bound.note_cap("max_tokens", count(request, "max_tokens", least=0))
        if bound.output_cap is None:
            raise bad("max_tokens", "is required")
        bound_hosted(bound, request)
        if any(
            kind_of(edit).startswith("compact") for edit in objects(inner(request, "context_management").get("edits"))
        ):
            bound.turns, bound.compactions = bound.turns + 1, 1
        if fallbacks := request.get("fallbacks"):
            if type(fallbacks) is not list or len(fallbacks) > fields.MOST_FALLBACKS:
                raise unmeterable(
                    "these `fallbacks`", "fallbacks", f"List up to {fields.MOST_FALLBACKS} models by name."
                )
            for path, fallback in located(request, "fallbacks"):
                if cap := count(fallback, "max_tokens"):
                    bound.cap_fields[f"{path}.max_tokens"] = cap
                speed = name(fallback, "speed") or bound.speed
                bound.others.append(OtherModel(document.model(fallback), cap or bound.output_cap, speed))
        thread = inner(request, "thread")
        earlier, bound.continuable = recall.reply(thread.get("previous_message_id")), bool(thread)
        bound.news = news(in_messages(request.get("messages")), is_agent=bool(request.get("tools") or thread))
        measure_input(bound, request, "messages", Content(), recall)
        if thread and kind_of(thread) != "create":
            add_held_by_provider(bound, "thread", earlier)
        if inner(request, "resumption").get("token"):
            add_held_by_provider(bound, "resumption", None)
        return bound

    def path(self, model: str) -> str:
        return "/v1/messages"

    def changes(self, bound: Bound, grant: Grant) -> Changes:
        return fields.changes(bound, grant)

    def meter(self, bound: Bound) -> Meter:
        return MessagesMeter()

    def counting(self, request: Object) -> Counting | None:
        if inner(request, "thread").get("previous_message_id"):
            return None
        return Counting("/v1/messages/count_tokens", document.only(request, COUNTED))
