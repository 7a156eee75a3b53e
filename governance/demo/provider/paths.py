"""What answers at each path, and in which protocol's shape an error comes."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from governance.demo.provider import anthropic_api, bedrock_api, gemini_api, openai_api, responses_api
from governance.demo.provider.prompt import Memory
from governance.demo.provider.reply import Refusal, Reply
from governance.demo.provider.script import Json, Script

Handler = Callable[[Json, Script, Memory], Reply]

MODELS = ("gpt-6.3-astra", "gpt-6-luna", "claude-sonnet-5-6", "claude-haiku-5-5")
OPENAI = r"(?:/v1|/openai/v1|/openai/deployments/(?P<model>[^/]+))"  # The last two are Azure's.
GEMINI = r"/v1(?:beta|alpha)?/models/(?P<model>[^/:]+)"
BEDROCK = r"/model/(?P<model>.+)"
# What a path's groups match is added to the request.
PAID = {
    rf"{OPENAI}/chat/completions": openai_api.chat,
    rf"{OPENAI}/embeddings": openai_api.embeddings,
    r"(?:/v1|/openai/v1|/openai)/responses": responses_api.respond,
    r"(?:/v1|/openai/v1|/openai)/responses/compact": responses_api.compact,
    r"/v1/alpha/search": responses_api.search,
    r"/v1/messages": anthropic_api.message,
    rf"{GEMINI}:(?:generate|(?P<stream>stream)Generate)Content": gemini_api.generate_content,
    rf"{GEMINI}:(?:embedContent|batchEmbedContents)": gemini_api.embed,
    rf"{BEDROCK}/converse(?P<stream>-stream)?": bedrock_api.converse,
}
FREE = {
    r"(?:/v1|/openai/v1|/openai)/responses/input_tokens": responses_api.input_tokens,
    r"/v1/moderations": openai_api.moderations,
    r"/v1/messages/count_tokens": anthropic_api.count,
    rf"{GEMINI}:countTokens": gemini_api.count,
    rf"{BEDROCK}/count-tokens": bedrock_api.count,
}


class Route(NamedTuple):
    handler: Handler
    paid: bool
    fields: Json


def find(method: str, path: str, headers: Mapping[bytes, bytes]) -> Route:
    if b"x-goog-api-key" in headers:  # Gemini too lists its models at /v1/models.
        path = path.replace("/v1/", "/v1beta/", 1)
    for pattern, handler, paid in _POSTS if method == "POST" else _GETS:
        if found := pattern.fullmatch(path):
            return Route(handler, paid, {name: text for name, text in found.groupdict().items() if text})
    raise Refusal(404, f"Nothing is served at {path}.")


def error(path: str, headers: Mapping[bytes, bytes], status: int, message: str) -> Reply:
    if path.startswith("/model/"):
        return bedrock_api.error(status, message)
    if path.startswith("/v1beta/") or b"x-goog-api-key" in headers:
        return Reply(gemini_api.error(status, message))
    protocol = anthropic_api if path.startswith("/v1/messages") or b"anthropic-version" in headers else openai_api
    return Reply(protocol.error(status, message))


def _models(request: Json, script: Script, memory: Memory) -> Reply:
    """Each entry has the fields of both OpenAI's protocol and Anthropic's."""
    common = {"object": "model", "created": 0, "owned_by": "simulation", "type": "model", "lifecycle": "active"}
    models = [{"id": name, "display_name": name, "created_at": "1970-01-01T00:00:00Z", **common} for name in MODELS]
    if "model" not in request:
        return Reply(
            {"object": "list", "data": models, "has_more": False, "first_id": MODELS[0], "last_id": MODELS[-1]}
        )
    if request["model"] not in MODELS:
        raise Refusal(404, f"There is no model named {request['model']}.")
    return Reply(models[MODELS.index(request["model"])])


_POSTS = [(re.compile(path), handler, path in PAID) for path, handler in (PAID | FREE).items()]
_GETS = [
    (re.compile(r"(?:/v1|/openai/v1|/openai)/models(?:/(?P<model>.+))?"), _models, False),
    (re.compile(r"/v1beta/models(?:/(?P<model>.+))?"), gemini_api.models, False),
]
