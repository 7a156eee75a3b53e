"""What the course of a call asks of a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

from yarl import URL

from governance.gateway.bound import Bound
from governance.gateway.document import Changes, Object
from governance.gateway.events import EventReader, Framing
from governance.gateway.memory import Recall
from governance.gateway.meters import Meter
from governance.ledger.commands.reserve import Grant
from tenants.errors import Problem

Headers = Mapping[bytes, bytes]
Scrub = Callable[[bytes], bytes]


class Counting(NamedTuple):
    """A request that has the provider count a call's input."""

    path: str
    body: bytes
    more_tokens: int = 0  # To add to the answer.
    answer_field: str = "input_tokens"


class Endpoint(ABC):
    """A path that costs money. Where the path names the model, the protocol makes one for each request."""

    @abstractmethod
    def bound(self, request: Object, recall: Recall) -> Bound: ...

    @abstractmethod
    def path(self, model: str) -> str:
        """Under the provider's base URL, percent-encoded. After a downgrade, `model` is not the one asked for."""

    @abstractmethod
    def changes(self, bound: Bound, grant: Grant) -> Changes:
        """What must differ in the request's body for the hold to cover it."""

    @abstractmethod
    def meter(self, bound: Bound) -> Meter: ...

    def counting(self, request: Object) -> Counting | None:
        return None


class Free(NamedTuple):
    """A path that costs nothing."""

    path: str  # Under the provider's base URL, percent-encoded.


class Outgoing(NamedTuple):
    """A request to a provider, as it will be sent."""

    method: str
    url: URL
    headers: list[tuple[str, str]]
    body: bytes


class Account(NamedTuple):
    """A provider, with its secrets in the clear."""

    base_url: str
    kind: str
    key: str  # Empty for a service that needs none.
    headers: dict[str, str]  # The operator's, with names in lower case.

    def __repr__(self) -> str:
        return f"Account({self.base_url})"


class Probe(NamedTuple):
    """A request that costs nothing, and that a provider refuses if the key is wrong."""

    path: str
    method: str = "GET"
    headers: tuple[tuple[bytes, bytes], ...] = ()
    body: bytes = b""
    good_statuses: tuple[int, ...] = (200,)
    bad_key_text: bytes | None = None  # For a provider that does not answer a wrong key with 401 or 403.


class Protocol(ABC):
    name: str  # As in `Provider.protocol`.
    roots: tuple[str, ...]  # The segments that may follow the provider's slug, such as "v1".
    base_path: str  # What follows the slug in the base URL of the official client.
    metered: tuple[str, ...]  # Its paths that cost money, to show to a client that sent another.
    key_headers: tuple[bytes, ...]  # Where its clients put their key, other than `Authorization`.
    query_fields: tuple[str, ...]  # What the query of a POST may have. Some servers take a body's fields from it.
    request_headers: bytes  # A pattern for its own headers that go to the provider,
    reply_headers: bytes  # and for those that come back.
    stream_type = "text/event-stream"

    @abstractmethod
    def route(self, method: str, path: str) -> Endpoint | Free | None:
        """`path` is all that follows the provider's slug, still percent-encoded."""

    def is_spoken_by(self, slug: str, headers: Headers) -> bool:
        """For a request whose path does not tell."""
        return slug == self.name

    def key_in_signature(self, headers: Headers) -> str | None:
        """For clients that sign a request, and name their key in the signature."""
        return None

    def address(self, account: Account, path: str, query: str) -> tuple[str, str]:
        """The URL of a path at this provider, and the query to send there."""
        return account.base_url + path, query

    @abstractmethod
    async def sign(self, request: Outgoing, account: Account) -> None:
        """Adds the headers that carry the provider's key. May raise `NotSent`."""

    @abstractmethod
    def probe(self, account: Account) -> Probe: ...

    def framing(self, meter: Meter, scrub: Scrub, scrub_error: Scrub) -> Framing:
        return EventReader(meter, scrub, scrub_error)

    @abstractmethod
    def error_body(self, problem: Problem) -> bytes: ...

    def error_headers(self, problem: Problem) -> Mapping[str, str]:
        return problem.headers

    def hints(self, problem: Problem, headers: Headers) -> list[tuple[bytes, bytes]]:
        """More headers for an error, that only the client which sent `headers` needs."""
        return []

    @abstractmethod
    def error_event(self, problem: Problem, meter: Meter) -> bytes:
        """What makes the official client raise in the middle of a stream."""
