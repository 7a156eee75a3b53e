"""The four metered endpoints: how each request is bounded, capped and counted."""

import re
from collections.abc import Callable
from typing import NamedTuple

from governance.gateway import conversation, document, meters, tools
from governance.gateway.content import Reader
from governance.gateway.document import Object, count, encode, inner, kind_of, name, objects
from governance.gateway.errors import bad, unmeterable
from governance.gateway.memory import FRAMING_TOKENS, Recall, add_held_by_provider, measure_input
from governance.gateway.plan import OtherModel, Plan, begin
from governance.pricing.catalog import Upstream

MOST_CHOICES = 128
MOST_FALLBACKS = 16
EMBEDDING_FRAMING_TOKENS = 4
OPENAI_MODEL = re.compile(r"(.*/)?(gpt-(?!oss)|o\d|chatgpt-)", re.IGNORECASE)
ALWAYS_SEARCHES = re.compile(r"-search-(preview|api)", re.IGNORECASE)
NEVER_REASONS = re.compile(r"(.*/)?gpt-(3\.5|4)", re.IGNORECASE)

# What the counting endpoints take. They refuse any other field.
COUNTED_IN_RESPONSES = (
    *("model", "input", "instructions", "conversation", "previous_response_id", "tools", "tool_choice"),
    *("parallel_tool_calls", "reasoning", "text", "truncation", "personality", "access_programs"),
)
COUNTED_IN_MESSAGES = (
    *("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config", "output_format"),
    *("cache_control", "compaction", "context_management", "resumption", "speed"),
)
COUNTED_IN_CHAT = ("messages", "tools", "functions", "tool_choice", "response_format", "prediction")


class Counting(NamedTuple):
    path: str
    body: bytes
    more_tokens: int = 0


class Endpoint(NamedTuple):
    protocol: str
    path: str  # Under the provider's base URL.
    plan: Callable[[Object, Recall], Plan]
    meter: type[meters.Meter]
    counting: Callable[[Object], Counting | None] | None = None
    cap_field: Callable[[Upstream, str], str] | None = None


def _chat(request: Object, recall: Recall) -> Plan:
    plan = begin(request)
    tools.only_at_the_client(request.get("tools"))
    caps = [cap for field in ("max_completion_tokens", "max_tokens") if (cap := count(request, field))]
    plan.output_cap = max(caps, default=None)
    plan.lacks_max_tokens = request.get("max_tokens") is None
    plan.choices = max(count(request, "n", most=MOST_CHOICES) or 1, count(request, "best_of", most=MOST_CHOICES) or 1)
    if prediction := request.get("prediction"):  # What it gets wrong is billed as output.
        plan.predicted_tokens = len(encode(prediction))
    if request.get("web_search_options") is not None or ALWAYS_SEARCHES.search(plan.model):
        plan.searches, plan.turns, plan.result_tokens = 1, 1, tools.RESULT_TOKENS
    plan.audio = bool(request.get("audio")) or request.get("modalities") not in (None, ["text"])
    if plan.stream:
        plan.hides_output = request.get("reasoning_effort") != "none" and not NEVER_REASONS.match(plan.model)
        if not document.flag(options := inner(request, "stream_options"), "include_usage"):
            plan.changes["stream_options"], plan.withholds_usage = options | {"include_usage": True}, True
    plan.tool_calls = conversation.latest_and_alike(conversation.in_chat(request.get("messages")))
    measure_input(plan, request, "messages", _openai_reader(plan, request), recall)
    return plan


def _responses(request: Object, recall: Recall) -> Plan:
    plan = begin(request)
    if inner(request, "multi_agent").get("enabled"):
        raise unmeterable("the sub-agents of `multi_agent`", "multi_agent")
    if inner(request, "reasoning").get("mode") not in (None, "standard"):
        raise unmeterable("a `reasoning.mode` other than standard", "reasoning.mode")
    plan.output_cap, plan.continuable = count(request, "max_output_tokens"), request.get("store") is not False
    tools.bound_responses(plan, request)
    if request.get("context_management"):  # Compaction is a call of its own.
        plan.turns, plan.compactions, plan.hides_output = plan.turns + 1, 1, True
    earlier = recall.reply(request.get("previous_response_id"))
    if kept := request.get("conversation"):
        plan.conversation = name(kept, "id") if type(kept) is dict else name(request, "conversation")
    asker = earlier or recall.reply(plan.conversation)
    plan.tool_calls = conversation.latest_and_alike(conversation.in_responses(request.get("input")), asker)
    measure_input(plan, request, "input", _openai_reader(plan, request), recall)
    if request.get("previous_response_id"):
        add_held_by_provider(plan, "previous_response_id", earlier)
    if kept:  # Others may have added to it, so the last reply's size says nothing.
        add_held_by_provider(plan, "conversation", None)
    return plan


def _openai_reader(plan: Plan, request: Object) -> Reader:
    reader = Reader(plan.model, stored=request.get("store") is not False)
    reader.note_caching(inner(request, "prompt_cache_options"))  # OpenAI writes to its cache unasked.
    if request.get("prompt_cache_retention") == "24h":
        reader.cache_write = "1h"
    return reader


def _embeddings(request: Object, _recall: Recall) -> Plan:
    plan = begin(request)
    given = request.get("input")
    for each in given if type(given) is list and given and type(given[0]) is not int else [given]:
        if type(each) is str:
            plan.input_tokens += (size := len(each.encode())) + EMBEDDING_FRAMING_TOKENS
            plan.guessed_tokens += size
        elif type(each) is list and set(map(type, each)) <= {int}:
            plan.input_tokens += len(each) + EMBEDDING_FRAMING_TOKENS
        else:
            raise bad("input", "must be text or token ids, or a list of either")
    plan.output_cap = 0
    return plan


def _messages(request: Object, recall: Recall) -> Plan:
    plan = begin(request)
    plan.speed, plan.geo = name(request, "speed"), name(request, "inference_geo")
    plan.output_cap, plan.cap_is_per_turn = count(request, "max_tokens", least=0), True
    if plan.output_cap is None:
        raise bad("max_tokens", "is required")
    tools.bound_messages(plan, request)
    if any(kind_of(edit).startswith("compact") for edit in objects(inner(request, "context_management").get("edits"))):
        plan.turns, plan.compactions = plan.turns + 1, 1
    if fallbacks := request.get("fallbacks"):
        if type(fallbacks) is not list or len(fallbacks) > MOST_FALLBACKS:
            raise unmeterable("these `fallbacks`", "fallbacks", f"List up to {MOST_FALLBACKS} models by name.")
        for fallback in objects(fallbacks):
            cap = (count(fallback, "max_tokens") or plan.output_cap) * (plan.turns + 1)
            plan.others.append(OtherModel(document.model(fallback), 1, cap, name(fallback, "speed") or plan.speed))
    thread = inner(request, "thread")
    earlier, plan.continuable = recall.reply(thread.get("previous_message_id")), bool(thread)
    plan.tool_calls = conversation.latest_and_alike(conversation.in_messages(request.get("messages")), earlier)
    measure_input(plan, request, "messages", Reader(plan.model), recall)
    if thread and kind_of(thread) != "create":
        add_held_by_provider(plan, "thread", earlier)
    if inner(request, "resumption").get("token"):
        add_held_by_provider(plan, "resumption", None)
    return plan


def _count_chat(request: Object) -> Counting | None:
    """Chat has no counting endpoint. Its messages as JSON text are more tokens than they are as a prompt."""
    reader = Reader(request["model"])
    if (
        any(reader.read(message)[1] not in (None, "file") for message in objects(request.get("messages")))
        or reader.audio
    ):
        return None
    text = encode([request[field] for field in COUNTED_IN_CHAT if field in request]).decode()
    message = {"role": "user", "content": [{"type": "input_text", "text": text}, *reader.media]}
    more_tokens = FRAMING_TOKENS + tools.hidden_tokens(request.get("tools") or request.get("functions"))
    return Counting("/responses/input_tokens", encode({"model": request["model"], "input": [message]}), more_tokens)


def _count_responses(request: Object) -> Counting:
    return Counting("/responses/input_tokens", _only(request, COUNTED_IN_RESPONSES))


def _count_messages(request: Object) -> Counting | None:
    if inner(request, "thread").get("previous_message_id"):
        return None
    return Counting("/v1/messages/count_tokens", _only(request, COUNTED_IN_MESSAGES))


def _only(request: Object, fields: tuple[str, ...]) -> bytes:
    return encode({field: value for field, value in request.items() if field in fields})


def _chat_cap_field(upstream: Upstream, model: str) -> str:
    """OpenAI's newer models reject the older name, and many other services ignore the newer one."""
    is_openai = upstream.slug == "openai" or "openai.azure." in upstream.base_url or OPENAI_MODEL.match(model)
    return "max_completion_tokens" if is_openai else "max_tokens"


METERED = {
    "/chat/completions": Endpoint("openai", "/chat/completions", _chat, meters.Chat, _count_chat, _chat_cap_field),
    "/responses": Endpoint(
        "openai", "/responses", _responses, meters.Responses, _count_responses, lambda *_: "max_output_tokens"
    ),
    "/embeddings": Endpoint("openai", "/embeddings", _embeddings, meters.Chat),
    "/messages": Endpoint("anthropic", "/v1/messages", _messages, meters.Messages, _count_messages),
}
