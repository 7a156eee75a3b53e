"""An agent's endpoint is one ledger command: a request becomes the command, and its result the reply.

Each is an ordinary DRF handler. In the server, `fast_path` finds it and runs it without the middleware or a thread.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from django.utils.text import slugify
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec import Struct, json
from rest_framework.request import Request
from rest_framework.response import Response

from governance.api import access, fields, json_codec, problems
from governance.ledger import ids
from governance.ledger.access.callers import API_ROLES
from governance.ledger.access.credentials import Bearer
from governance.ledger.engine.batch import execute
from governance.ledger.engine.command import Command
from tenants.errors import Problem, invalid

MAX_IDEMPOTENCY_KEY = 255
IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key", str, OpenApiParameter.HEADER, description="Repeat a request with the same key to do it once."
)


class AgentRequest(Struct):
    bearer: Bearer
    path: dict[str, str]
    headers: Mapping[bytes, bytes]
    values: dict[str, Any] = {}  # The validated body, or the query of a GET.

    @property
    def idempotency_key(self) -> str | None:
        key = self.headers.get(b"idempotency-key")
        if key is not None and not 0 < len(key) <= MAX_IDEMPOTENCY_KEY:
            raise invalid({"Idempotency-Key": f"Use 1 to {MAX_IDEMPOTENCY_KEY} characters."})
        return key.decode("latin-1") if key else None

    def request_digest(self, *what: object) -> str | None:
        """To tell a repeat of a request from another one with the same Idempotency-Key."""
        return ids.digest(json.encode(what, order="sorted")) if self.idempotency_key else None


class Reply(Struct):
    status: int
    body: dict[str, Any] | None
    headers: dict[str, str] = {}
    # What is still to be read from the database for the body, outside the batch.
    complete: Callable[[], dict[str, Any]] | None = None


class Action:
    request: ClassVar[type[fields.Strict]] = fields.Strict
    responses: ClassVar[dict[int, Any]]
    parameters: ClassVar[list[Any]] = []
    summary: ClassVar[str]

    def command(self, call: AgentRequest) -> Command[Any]:
        raise NotImplementedError

    def reply(self, call: AgentRequest, result: Any) -> Reply:
        raise NotImplementedError

    def failure(self, path: dict[str, str], problem: Problem) -> Reply | None:
        """For a protocol with errors of its own."""
        return None

    def prepare(self, call: AgentRequest, body: bytes | None, query: Mapping[str, str]) -> Command[Any]:
        """`body` is None for a GET."""
        call.values = fields.read(self.request, query if body is None else json_codec.parse(body))
        return self.command(call)

    def as_handler(self, method: str) -> Callable[..., Response]:
        @access.open_to(*API_ROLES)
        def handler(_view: object, request: Request, **path: str) -> Response:
            headers = {name.lower().encode(): value.encode("latin-1") for name, value in request.headers.items()}
            call, body = AgentRequest(access.bearer(request), path, headers), None if method == "GET" else request.body
            try:
                reply = self.reply(call, execute(self.prepare(call, body, request.query_params.dict())))
            except Exception as error:
                problem = problems.as_problem(error)
                if not (problem and (own := self.failure(path, problem))):
                    raise
                reply = own
            completed = {**(reply.body or {}), **reply.complete()} if reply.complete else reply.body
            return Response(completed, reply.status, headers=reply.headers)

        handler.action = self  # type: ignore[attr-defined]
        takes = None if self.request is fields.Strict else self.request
        return extend_schema(
            operation_id=slugify(self.summary),
            summary=self.summary,
            description=self.__doc__,
            request=None if method == "GET" else takes,
            responses=self.responses,
            parameters=[*self.parameters, *([takes] if takes and method == "GET" else [])],
            filters=False,
        )(handler)


def tagged(call: AgentRequest, body: dict[str, Any]) -> Reply:
    """With an ETag, so that a poller pays for no body until it changes."""
    etag = f'"{ids.digest(json_codec.encode(body))}"'
    unchanged = etag.encode() in call.headers.get(b"if-none-match", b"")
    return Reply(304 if unchanged else 200, None if unchanged else body, {"etag": etag, "cache-control": "no-cache"})
