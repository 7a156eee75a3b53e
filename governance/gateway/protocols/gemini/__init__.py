"""The Gemini API's own protocol. The model, and whether to stream, are in the path."""

import re
from urllib.parse import unquote

from governance.gateway.document import encode
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Account, Endpoint, Free, Headers, Outgoing, Probe, Protocol
from governance.gateway.protocols.gemini.embeddings import Embed
from governance.gateway.protocols.gemini.generation import Generate
from tenants.errors import Problem

VERSION = r"/v1(?:beta|alpha)?"
# A client adds the version to its base URL, which may already end in one. No segment can be "..".
PATH = re.compile(rf"(?:{VERSION})*({VERSION})/models(?:/(\w[\w.@+-]{{0,199}})(?::(\w+))?)?", re.ASCII)
LAST_VERSION = re.compile(rf"{VERSION}\Z")
METERED: dict[str, type[Generate | Embed]] = {
    "generateContent": Generate,
    "streamGenerateContent": Generate,
    "embedContent": Embed,
    "batchEmbedContents": Embed,
}
# Not RESOURCE_EXHAUSTED for a refusal: Gemini CLI would take it for Google's quota, and try another model.
STATUSES = {
    401: "UNAUTHENTICATED",
    402: "FAILED_PRECONDITION",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class Gemini(Protocol):
    name = "gemini"
    roots = ("v1beta", "v1alpha", "v1")
    base_path = ""
    metered = tuple(f"/v1beta/models/{{model}}:{action}" for action in METERED)
    key_headers = (b"x-goog-api-key",)
    query_fields = ("alt",)
    request_headers = rb"x-goog-api-client|x-server-timeout"
    reply_headers = rb"server-timing|x-gemini-.*"

    def route(self, method: str, path: str) -> Endpoint | Free | None:
        found = PATH.fullmatch(unquote(path))
        if found is None:
            return None
        version, model, action = found.groups()
        if (method, action) in (("GET", None), ("POST", "countTokens")):
            return Free(found.string[found.start(1) :])
        return METERED[action](version, model, action) if method == "POST" and action in METERED else None

    def is_spoken_by(self, slug: str, headers: Headers) -> bool:
        return b"x-goog-api-key" in headers

    def address(self, account: Account, path: str, query: str) -> tuple[str, str]:
        # With a stream's `alt=sse`, its count would come as an event too.
        return LAST_VERSION.sub("", account.base_url) + path, "" if path.endswith(":countTokens") else query

    async def sign(self, request: Outgoing, account: Account) -> None:
        if account.key:
            request.headers.append(("x-goog-api-key", account.key))

    def probe(self, account: Account) -> Probe:
        return Probe("/v1beta/models", bad_key_text=b"API_KEY_INVALID")

    def error_body(self, problem: Problem) -> bytes:
        """Google's `code` is the status, by which its clients choose what to raise. Ours is under `spendbrake`."""
        status = STATUSES.get(problem.status, "INVALID_ARGUMENT")
        ours = {"code": problem.code, **problem.extra}
        return encode(
            {"error": {"code": problem.status, "message": problem.detail, "status": status, "spendbrake": ours}}
        )

    def error_event(self, problem: Problem, meter: Meter) -> bytes:
        """Google's client for Python raises on the event. That for JavaScript raises only on what is no event."""
        body = self.error_body(problem)
        return b"data: %b\r\n\r\n%b" % (body, body)
