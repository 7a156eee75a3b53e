"""What a request can take at most, and what must change in it for that to hold. As at the gateway."""

import json
import re
from collections.abc import Callable
from typing import Any

from spendbrake._api import Json, encode
from spendbrake._scope import Sender
from spendbrake.guards._blocks import content_block, inner, objects
from spendbrake.guards._errors import unbounded
from spendbrake.guards._holds import CAP_NAMES, Ask, ModelHold
from spendbrake.guards._http import providers
from spendbrake.guards._http.server_tools import RESULT_TOKENS, ServerTools
from spendbrake.guards._prompt import Bounds, Prompt
from spendbrake.guards._thinking import budget_of, least_cap
from spendbrake.guards._tools import hidden_tokens, hosted, kind_of
from spendbrake.guards._turns import after_person, turn_of

EMBEDDING_FRAMING_TOKENS = 4
KEPT_BY_THE_PROVIDER = ("previous_response_id", "conversation", "thread")
THINKING = ("thinking", "reasoning")
LEAST_RESPONSES_CAP = 16
ALWAYS_SEARCHES = re.compile(r"-search-(preview|api)", re.IGNORECASE)
# Fields with which a call spends outside its own bounds. With the first kind, the reply still says what was used.
OPEN_ENDED = ("prompt", "container", "mcp_servers", "plugins", "search_parameters", "enable_search")
UNMETERABLE = ("background", "max_new_tokens", "n_predict")


class PaidRequest:
    def __init__(self, request: Any, endpoint: str, sender: Sender, bounds: Bounds) -> None:
        self.endpoint, self._content = endpoint, request.content
        self.body = _decoded(request.content)
        self.model: str = self.body.get("model") or sender.model or ""
        self.streams = bool(self.body.get("stream"))
        self.is_signed = request.headers.get("authorization", "").startswith("AWS4-")
        self.provider = providers.at(request.url) or sender.provider
        self.cap_field: str | None = None  # Where a cap goes if the request has none.
        self.sure_searches = 0  # Billed, and not counted in the reply.
        # With `unseen_tokens`, the guard's user has said what the provider's tools may add.
        self.tools = ServerTools(self.body, allowed_for=bounds.unseen_tokens is not None)
        if field := next((field for field in UNMETERABLE if self.body.get(field)), None):
            raise unbounded(f"a request with `{field}`", "Leave that out.")
        self.ask = READERS[endpoint](self)
        self.ask.terms |= self.tools.terms() | {"provider": self.provider}
        self.ask.open_ended += self.tools.open_ended
        if sender.uncapped and self.cap_field and not budget_of(self.body.get("thinking")):
            self.ask.max_output_tokens = None
        if request.url.host == "chatgpt.com":  # A subscription's endpoint, which rejects any cap.
            self.cap_field = None

    def as_granted(self, hold: ModelHold) -> bytes:
        self.tools.lower(hold)
        body, cap = hold.capped(self.body), hold.max_output_tokens
        if hold.model != self.model:
            body["model"] = hold.model
        if self.cap_field and not any(map(body.get, CAP_NAMES)):
            body[self.cap_field] = cap
        body |= {name: hold.thinking_within(body[name]) for name in THINKING if name in body}
        if not self.is_signed:
            return encode(body)
        if body != json.loads(self._content):
            raise unbounded("a signed request, which it cannot change", "Set a small output cap, or use an API key.")
        return bytes(self._content)

    def asking(self, conversation: str) -> Ask:
        """What every endpoint has in common. `conversation` names the field with the messages."""
        body, given = self.body, self.body.get(conversation)
        messages, tools = given if isinstance(given, list) else [given], body.get("tools") or body.get("functions")
        others = (value for name, value in body.items() if name not in (conversation, "model"))
        setting = [value for value in others if isinstance(value, list | dict | str)]
        prompt = Prompt(self.model, setting, messages, content_block, hidden_tokens(tools))
        cap = max((body[name] for name in CAP_NAMES if body.get(name)), default=None)
        markers = [*prompt.cache_markers, *filter(None, [body.get("prompt_cache_options")])]
        terms = {"service_tier": body.get("service_tier"), "cache_write": _cache_write(markers, body)}
        ask = Ask(prompt, cap, terms, [f"`{name}`" for name in OPEN_ENDED if name != conversation and body.get(name)])
        ask.least_output_tokens = max(least_cap(body.get(name)) for name in THINKING)
        is_agent = any([tools, *map(body.get, KEPT_BY_THE_PROVIDER)])
        ask.after_person = after_person(map(turn_of, messages), is_agent=is_agent)
        return ask


def _decoded(content: bytes) -> Json:
    try:
        return dict(json.loads(content))
    except (TypeError, ValueError) as error:
        raise unbounded("a request that is not plain JSON", "Turn off the client's compression of requests.") from error


def _cache_write(markers: list[Any], body: Json) -> str:
    lifetimes = {marker.get("ttl") for marker in objects(markers)}
    if lifetimes - {None, "5m", "30m"} or body.get("prompt_cache_retention") == "24h":
        return "1h"
    return "5m"  # OpenAI writes to its cache unasked.


def _chat(paid: PaidRequest, conversation: str = "messages") -> Ask:
    body, ask = paid.body, paid.asking(conversation)
    paid.cap_field = providers.chat_cap_field(paid.provider, paid.model)
    if paid.provider in providers.IGNORE_THE_NEWER_CAP and (cap := body.pop("max_completion_tokens", None)):
        body.setdefault("max_tokens", cap)
    paid.tools.read_openrouter()
    ask.open_ended += [kind_of(tool) for tool in hosted(body.get("tools"))]
    ask.terms["choices"] = max(body.get("n") or 1, body.get("best_of") or 1)
    if prediction := body.get("prediction"):  # What it gets wrong is billed as output.
        ask.terms["predicted_tokens"] = len(encode(prediction))
    if body.get("web_search_options") is not None or ALWAYS_SEARCHES.search(paid.model):
        paid.sure_searches = 1
        paid.tools.allow(1, result_tokens=RESULT_TOKENS, searches=True)
    heard = any(kind_of(block) == "input_audio" for block in ask.prompt.media)
    ask.terms["audio"] = heard or bool(body.get("audio")) or body.get("modalities") not in (None, ["text"])
    if paid.streams and providers.takes_stream_options(paid.provider):
        body["stream_options"] = {**inner(body, "stream_options"), "include_usage": True}
    return ask


def _completion(paid: PaidRequest) -> Ask:
    ask, paid.cap_field = _chat(paid, "prompt"), "max_tokens"
    ask.terms["choices"] *= len(ask.prompt.pieces) - 1
    return ask


def _compaction(paid: PaidRequest) -> Ask:
    """It takes no cap, so it is held at the feature's usual output."""
    ask = paid.asking("input")
    ask.prompt.follows = paid.body.get("previous_response_id")
    return ask


def _response(paid: PaidRequest) -> Ask:
    body, ask, paid.cap_field = paid.body, _compaction(paid), "max_output_tokens"
    ask.least_output_tokens = max(ask.least_output_tokens, LEAST_RESPONSES_CAP)
    if body.get("conversation"):
        ask.prompt.unseen.append("a `conversation`")
    if inner(body, "multi_agent").get("enabled"):
        ask.open_ended.append("`multi_agent`")
    if inner(body, "reasoning").get("mode") not in (None, "standard"):
        ask.open_ended.append("`reasoning.mode`")
    paid.tools.read_openai()
    return ask


def _message(paid: PaidRequest) -> Ask:
    body, ask, paid.cap_field = paid.body, paid.asking("messages"), "max_tokens"
    ask.terms |= {"speed": body.get("speed"), "inference_geo": body.get("inference_geo")}
    if not ask.prompt.cache_markers:  # Anthropic writes to its cache only when it is asked to.
        ask.terms["cache_write"] = "none"
    ask.prompt.follows = inner(body, "thread").get("previous_message_id")
    if inner(body, "resumption").get("token"):
        ask.prompt.unseen.append("a `resumption`")
    paid.tools.read_anthropic()
    ask.least_output_tokens = max(ask.least_output_tokens, paid.tools.least_cap)
    return ask


def _embedding(paid: PaidRequest) -> Ask:
    given = paid.body["input"]
    inputs = given if isinstance(given, list) and given and not isinstance(given[0], int) else [given]
    texts = [each for each in inputs if isinstance(each, str)]
    token_ids = sum(len(each) for each in inputs if isinstance(each, list))
    prompt = Prompt(paid.model, texts, (), content_block, token_ids + EMBEDDING_FRAMING_TOKENS * len(inputs))
    return Ask(prompt, 0, {"cache_write": "none"})


READERS: dict[str, Callable[[PaidRequest], Ask]] = {
    "/chat/completions": _chat,
    "/completions": _completion,
    "/responses": _response,
    "/responses/compact": _compaction,
    "/messages": _message,
    "/embeddings": _embedding,
}


def endpoint_of(request: Any) -> str | None:
    """Many services have a `/messages`, so that one must show that it is Anthropic's."""
    endpoint = next((path for path in READERS if request.url.path.endswith(path)), None)
    return None if endpoint == "/messages" and "anthropic-version" not in request.headers else endpoint
