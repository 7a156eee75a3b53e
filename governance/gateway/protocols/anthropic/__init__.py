"""Anthropic's protocol."""

from governance.gateway.document import encode
from governance.gateway.meters import Meter
from governance.gateway.protocols.anthropic.messages import Messages
from governance.gateway.protocols.base import Account, Endpoint, Free, Headers, Outgoing, Probe, Protocol
from governance.gateway.protocols.common.errors import error_object
from governance.gateway.protocols.common.paths import MODELS, after_v1
from tenants.errors import Problem

METERED: dict[str, Endpoint] = {"/messages": Messages()}
FREE = ("/messages/count_tokens",)


class Anthropic(Protocol):
    name = "anthropic"
    roots = ("v1",)
    base_path = ""
    metered = tuple(f"/v1{path}" for path in METERED)
    key_headers = (b"x-api-key",)
    query_fields = ("beta", "api-version")
    request_headers = rb"(anthropic|x-claude-code)-.*|x-app|x-title|http-referer"
    reply_headers = rb"(anthropic|x)-ratelimit-.*"

    def route(self, method: str, path: str) -> Endpoint | Free | None:
        path = after_v1(path)
        if method == "POST":
            return Free(f"/v1{path}") if path in FREE else METERED.get(path)
        return Free(f"/v1{path}") if method == "GET" and MODELS.fullmatch(path) else None

    def is_spoken_by(self, slug: str, headers: Headers) -> bool:
        return slug == self.name or b"anthropic-version" in headers

    async def sign(self, request: Outgoing, account: Account) -> None:
        if account.key:  # Services that copy an older version of the protocol know only the second.
            request.headers.extend([("authorization", f"Bearer {account.key}"), ("x-api-key", account.key)])

    def probe(self, account: Account) -> Probe:
        return Probe("/v1/models", headers=((b"anthropic-version", b"2023-06-01"),))

    def error_body(self, problem: Problem) -> bytes:
        return encode({"type": "error", "error": error_object(problem)})

    def error_event(self, problem: Problem, meter: Meter) -> bytes:
        return b"event: error\ndata: %b\n\n" % self.error_body(problem)
