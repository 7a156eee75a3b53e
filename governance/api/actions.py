"""An agent's endpoint is one ledger command: a request becomes the command, and its result the reply.

`fast_path` runs it, with no middleware and no thread. Its DRF handler only gives it an address and a schema.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from django.utils.text import slugify
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec import Struct, json
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from governance.api import access, fields, json_codec, problems
from governance.ledger import ids
from governance.ledger.access.callers import API_ROLES
from governance.ledger.access.credentials import Bearer
from governance.ledger.engine.command import Command
from tenants.errors import Problem, invalid

MAX_IDEMPOTENCY_KEY = 255
IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key", str, OpenApiParameter.HEADER, description="Repeat a request with the same key to do it once."
)


def checked_idempotency_key(key: str | None) -> str | None:
    if key is not None and not 0 < len(key) <= MAX_IDEMPOTENCY_KEY:
        raise invalid({"Idempotency-Key": f"Use 1 to {MAX_IDEMPOTENCY_KEY} characters."})
    return key


class AgentRequest(Struct):
    bearer: Bearer
    path: dict[str, str]
    headers: Mapping[bytes, bytes]
    values: dict[str, Any] = {}  # The validated body, or the query of a GET. A reply sees no lists or objects.

    @property
    def idempotency_key(self) -> str | None:
        key = self.headers.get(b"idempotency-key")
        return None if key is None else checked_idempotency_key(key.decode("latin-1"))

    def request_digest(self, *what: object) -> str | None:
        """To tell a repeat of a request from another one with the same Idempotency-Key."""
        return ids.digest(json.encode(what, order="sorted")) if self.idempotency_key else None


class Reply(Struct):
    status: int
    body: dict[str, Any] | None
    headers: dict[str, str] = {}
    # What is still to be done in the database, outside the batch. It gives the rest of the body.
    complete: Callable[[], dict[str, Any]] | None = None
    reads: str | None = None  # If `complete` only reads: what. Replies that read the same share one reading.


class Action:
    request: ClassVar[type[fields.Strict]] = fields.Strict
    responses: ClassVar[dict[int, Any]]
    parameters: ClassVar[list[Any]] = []
    summary: ClassVar[str]
    body_limit: ClassVar[int] = 2 * 2**20
    for_live_runs: ClassVar[bool] = False  # A revoked credential's large body is then not read at all.

    def command(self, call: AgentRequest) -> Command[Any]:
        raise NotImplementedError

    def reply(self, call: AgentRequest, result: Any) -> Reply:
        raise NotImplementedError

    def failure(self, path: dict[str, str], problem: Problem) -> Reply | None:
        """For a protocol with errors of its own."""
        return None

    def check_size(self, body: bytes) -> None:
        """Refuse, without reading it, a body that is under `body_limit` and still too large."""

    def prepare(self, call: AgentRequest, given: bytes | Mapping[str, str]) -> tuple[AgentRequest, Command[Any]]:
        """From a body, or from the query of a GET. For a large body this runs in another process."""
        try:
            call.values = fields.read(self.request, json_codec.parse(given) if isinstance(given, bytes) else given)
            command = self.command(call)
        except ValidationError as error:
            raise problems.as_problem(error) or error from None
        call.values = {name: value for name, value in call.values.items() if not isinstance(value, list | dict)}
        return call, command

    def as_handler(self, method: str) -> Callable[..., Response]:
        @access.open_to(*API_ROLES)
        def handler(_view: object, request: Request, **path: str) -> Response:
            raise RuntimeError("Only `governance.asgi` serves an agent's endpoint. In a test, use `Api`.")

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
