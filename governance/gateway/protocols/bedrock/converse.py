"""Converse and ConverseStream."""

from urllib.parse import quote

from governance.gateway.bound import Bound
from governance.gateway.conversation import news
from governance.gateway.document import Changes, Object, count, encode, inner, name, objects
from governance.gateway.errors import bad, unmeterable
from governance.gateway.memory import Recall, measure_input
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Counting, Endpoint
from governance.gateway.protocols.bedrock.content import Content
from governance.gateway.protocols.bedrock.conversation import in_messages
from governance.gateway.protocols.bedrock.extra import INSTALL, botocore
from governance.gateway.protocols.bedrock.meters import ConverseMeter
from governance.gateway.protocols.common import fields, tools
from governance.ledger.commands.reserve import Grant
from governance.ledger.holds.shapes import OpenEnded
from tenants.errors import Problem

CAP = "inferenceConfig.maxTokens"
OWN = "additionalModelRequestFields"  # Goes to the model as it is, in its maker's own terms.
MAKERS_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_gen_len", "maxTokens", "max_new_tokens")
MOST_CHOICES = 128
OPEN_ENDED = {"guardrailConfig": "a guardrail, which is billed apart", "promptVariables": "a stored prompt"}
COUNTED = ("messages", "system", "toolConfig", OWN)


def path_of(model: str, action: str) -> str:
    return f"/model/{quote(model, safe='')}/{action}"


class Converse(Endpoint):
    def __init__(self, model: str, action: str) -> None:
        self._model, self._action = model, action
        self._is_stored_prompt = ":prompt/" in model

    def bound(self, request: Object, recall: Recall) -> Bound:
        messages = request.get("messages")
        if type(messages) is list and len(messages) > fields.MAX_MESSAGES:
            raise bad("messages", f"has more than {fields.MAX_MESSAGES:,} items")
        bound = self._bound_by_maker(inner(request, OWN))
        bound.stream = self._action.endswith("stream")
        if bound.stream:
            _require_botocore()
        bound.tier = name(inner(request, "serviceTier"), "type") or bound.tier
        bound.speed = bound.speed or name(inner(request, "performanceConfig"), "latency")
        bound.note_cap(CAP, count(inner(request, "inferenceConfig"), "maxTokens"))
        offered = objects(inner(request, "toolConfig").get("tools"))
        for tool in offered:
            if tool.keys() - {"toolSpec", "cachePoint"}:
                what = f"the server-side tool `{name(inner(tool, 'systemTool'), 'name')}`"
                bound.open_ended = OpenEnded("toolConfig", what)
        for field, what in OPEN_ENDED.items():
            if request.get(field):
                bound.open_ended = OpenEnded(field, what)
        if self._is_stored_prompt:
            bound.open_ended = OpenEnded("modelId", "a stored prompt")
        bound.news = news(in_messages(messages), is_agent=bool(offered))
        measure_input(bound, request, "messages", Content(), recall)
        return bound

    def _bound_by_maker(self, own: Object) -> Bound:
        """The maker's fields get the checks that they would in the maker's own protocol."""
        for field in own.keys() & {"model", "fallbacks"}:
            raise unmeterable("a call to another model than the one in the path", f"{OWN}.{field}")
        bound = fields.begin({k: v for k, v in own.items() if k not in MAKERS_CAPS} | {"model": self._model})
        bound.speed, bound.geo = name(own, "speed"), name(own, "inference_geo")
        bound.choices = count(own, "n", most=MOST_CHOICES) or 1
        for within, settings in ((OWN, own), (f"{OWN}.inferenceConfig", inner(own, "inferenceConfig"))):
            for field in MAKERS_CAPS:
                bound.note_cap(f"{within}.{field}", count(settings, field))
        if bound.thinking:
            bound.thinking = bound.thinking._replace(field=f"{OWN}.{bound.thinking.field}")
        else:
            budget = inner(own, "reasoning_config").get("budget_tokens")
            bound.note_thinking(f"{OWN}.reasoning_config.budget_tokens", budget)
        for _, tool in tools.at_the_provider(own):
            bound.open_ended = tools.open_ended(tool)
        if "compact" in str(own.get("context_management")):
            bound.open_ended = OpenEnded(f"{OWN}.context_management", "compaction")
        return bound

    def path(self, model: str) -> str:
        return path_of(model, self._action)

    def changes(self, bound: Bound, grant: Grant) -> Changes:
        """Without Bedrock's own cap a model writes its most. A stored prompt has a cap of its own, and takes none."""
        if CAP in bound.cap_fields or self._is_stored_prompt:
            return bound.changes
        return bound.changes | {CAP: bound.output_cap}

    def meter(self, bound: Bound) -> Meter:
        return ConverseMeter()

    def counting(self, request: Object) -> Counting | None:
        body = {"input": {"converse": {field: request[field] for field in COUNTED if field in request}}}
        more_tokens = len(encode(schema)) + tools.TOOL_PROMPT_TOKENS if (schema := request.get("outputConfig")) else 0
        return Counting(path_of(self._model, "count-tokens"), encode(body), more_tokens, answer_field="inputTokens")


def _require_botocore() -> None:
    try:
        botocore("eventstream")
    except ImportError:
        raise Problem("invalid", f"Spendbrake needs botocore to read Bedrock's streams. {INSTALL}.") from None
