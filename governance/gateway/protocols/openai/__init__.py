"""OpenAI's protocol, which most other providers speak too."""

from governance.gateway.document import encode
from governance.gateway.errors import is_final
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Account, Endpoint, Free, Headers, Outgoing, Probe, Protocol
from governance.gateway.protocols.common.errors import error_object
from governance.gateway.protocols.common.paths import MODELS, after_v1
from governance.gateway.protocols.openai import azure
from governance.gateway.protocols.openai.chat import Chat
from governance.gateway.protocols.openai.compaction import Compaction
from governance.gateway.protocols.openai.embeddings import Embeddings
from governance.gateway.protocols.openai.responses import Responses
from governance.gateway.protocols.openai.search import Search
from tenants.errors import Problem

METERED: dict[str, Endpoint] = {
    "/chat/completions": Chat(),
    "/responses": Responses(),
    "/embeddings": Embeddings(),
    "/responses/compact": Compaction(),
    "/alpha/search": Search(),
}
FREE = ("/responses/input_tokens", "/moderations")


class OpenAI(Protocol):
    name = "openai"
    roots = ("v1", "openai")
    base_path = "/v1"
    metered = tuple(f"/v1{path}" for path in METERED)
    key_headers = (b"x-api-key", b"api-key")
    query_fields = ("beta", "api-version")
    request_headers = (
        rb"(openai|anthropic|x-openai|x-codex|x-oai)-.*|x-title|http-referer|x-ms-client-request-id"
        rb"|originator|version|(session|thread|conversation)[-_]id"
    )
    reply_headers = (
        rb"x-ratelimit-.*|openai-(model|version|processing-ms)|x-codex-.*|x-reasoning-included|x-models-etag"
        rb"|apim-request-id|x-ms-(region|client-request-id|deployment-name)"
    )

    def route(self, method: str, path: str) -> Endpoint | Free | None:
        prefix, deployment, path = azure.split(path) or ("", None, after_v1(path))
        if method == "POST" and (endpoint := METERED.get(path)):
            return azure.AtAzure(endpoint, prefix, deployment) if prefix else endpoint
        is_free = path in FREE if method == "POST" else method == "GET" and MODELS.fullmatch(path)
        return Free(prefix + path) if is_free else None

    def address(self, account: Account, path: str, query: str) -> tuple[str, str]:
        return azure.address(account, path), query

    async def sign(self, request: Outgoing, account: Account) -> None:
        if account.key:
            request.headers.append(("authorization", f"Bearer {account.key}"))
            # Only Azure has `api-version`, so that tells even behind an address of the customer's own.
            if account.kind == "azure" or "api-version=" in request.url.raw_query_string:
                request.headers.append(("api-key", account.key))

    def probe(self, account: Account) -> Probe:
        if account.kind == "azure":
            return Probe(f"{azure.V1}/models")
        return Probe("/key" if account.kind == "openrouter" else "/models")  # OpenRouter lists its models to anyone.

    def error_body(self, problem: Problem) -> bytes:
        return encode({"error": error_object(problem)})

    def hints(self, problem: Problem, headers: Headers) -> list[tuple[bytes, bytes]]:
        """Codex tries a 402 five more times, whatever it is told, and shows the reason only after the last."""
        return [(b"retry-after", b"0")] if is_final(problem) and b"originator" in headers else []

    def error_event(self, problem: Problem, meter: Meter) -> bytes:
        """The official clients raise on `error`. Vercel's checks for the two fields that every Responses event has."""
        event = {"type": "error", "sequence_number": meter.events, "error": error_object(problem)}
        return b"event: error\ndata: %b\n\n" % encode(event)
