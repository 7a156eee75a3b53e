"""OpenAI's protocol, which most other providers speak too."""

from governance.gateway.document import encode
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Endpoint, Free, Outgoing, Protocol
from governance.gateway.protocols.common.errors import error_object
from governance.gateway.protocols.common.paths import MODELS, after_v1
from governance.gateway.protocols.openai.chat import Chat
from governance.gateway.protocols.openai.embeddings import Embeddings
from governance.gateway.protocols.openai.responses import Responses
from tenants.errors import Problem

METERED: dict[str, Endpoint] = {"/chat/completions": Chat(), "/responses": Responses(), "/embeddings": Embeddings()}
FREE = ("/responses/input_tokens", "/moderations")


class OpenAI(Protocol):
    name = "openai"
    roots = ("v1",)
    base_path = "/v1"
    metered = tuple(f"/v1{path}" for path in METERED)
    key_headers = (b"x-api-key",)
    query_fields = ("beta", "api-version")
    request_headers = (
        rb"(openai|anthropic|x-openai|x-codex|x-oai)-.*|x-title|http-referer"
        rb"|originator|version|(session|thread|conversation)[-_]id"
    )
    reply_headers = (
        rb"x-ratelimit-.*|openai-(model|version|processing-ms)|x-codex-.*|x-reasoning-included|x-models-etag"
    )

    def route(self, method: str, path: str) -> Endpoint | Free | None:
        path = after_v1(path)
        if method == "POST":
            return Free(path) if path in FREE else METERED.get(path)
        return Free(path) if method == "GET" and MODELS.fullmatch(path) else None

    def sign(self, request: Outgoing, key: str) -> None:
        request.headers.append(("authorization", f"Bearer {key}"))

    def error_body(self, problem: Problem) -> bytes:
        return encode({"error": error_object(problem)})

    def error_event(self, problem: Problem, meter: Meter) -> bytes:
        """The official clients raise on `error`. Vercel's checks for the two fields that every Responses event has."""
        event = {"type": "error", "sequence_number": meter.events, "error": error_object(problem)}
        return b"event: error\ndata: %b\n\n" % encode(event)
