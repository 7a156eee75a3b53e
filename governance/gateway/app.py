"""The gateway's front door. A path that is not named here goes nowhere."""

import asyncio
import re
from collections.abc import Awaitable
from urllib.parse import unquote_to_bytes

from governance import transport
from governance.gateway import document, errors, free, holding, upstream
from governance.gateway.bodies import Body, Room
from governance.gateway.endings import Committer
from governance.gateway.endpoints import METERED, Endpoint
from governance.gateway.errors import GatewayProblem
from governance.gateway.incoming import Incoming, Services
from governance.gateway.memory import Memory, Recall
from governance.gateway.plan import Plan
from governance.gateway.relay import Relay
from governance.ledger.access.credentials import Bearer, read_authorization, read_token
from governance.ledger.commands.settle import Release
from governance.ledger.engine.watcher import Watcher
from governance.ledger.engine.writer import Writer
from governance.pricing.catalog import Upstream
from governance.pricing.validation import RESERVED_SLUGS
from tenants.errors import Problem
from tenants.fields import SLUG_PATTERN

ROUTE = re.compile(rf"/({SLUG_PATTERN})/v1(/.*)", re.DOTALL)
# Where an SDK sends its calls when its base URL has lost the slug or /v1, or has /v1 twice.
STRAY = re.compile(rf"(?:/(?!v1/)({SLUG_PATTERN}))??(?:/v1)*({'|'.join(METERED)})")
# Some servers take a request's fields from its query too.
HARMLESS_QUERY = re.compile(r"((beta|api-version)=[\w.-]{0,40}(&|\Z)){0,2}", re.ASCII)
SETTLE_AT_SHUTDOWN_S = 10


class Gateway:
    def __init__(self, writer: Writer, watcher: Watcher) -> None:
        self.services = Services(writer, watcher, Committer(writer), upstream.new_session())
        self.room, self.memory = Room(), Memory()

    def match(self, scope: transport.Scope) -> tuple[str, str] | None:
        """The provider's slug, and the path after /v1. Both are empty for a call that missed its base URL."""
        if (found := ROUTE.fullmatch(scope["path"])) and found[1] not in RESERVED_SLUGS:
            return found[1], found[2]
        return ("", "") if _stray(scope) else None

    async def close(self) -> None:
        await asyncio.sleep(0)  # Calls that the server has just cancelled hand over their settles.
        await self.services.committer.close(SETTLE_AT_SHUTDOWN_S)
        await self.services.session.close()

    async def serve(
        self, slug: str, path: str, scope: transport.Scope, receive: transport.Receive, send: transport.Send
    ) -> None:
        headers, method = dict(scope["headers"]), scope["method"]
        endpoint = METERED.get(path)
        if endpoint is None and (stray := _stray(scope)):
            meant = METERED[stray[2]].protocol
            return await errors.send(send, _wrong_base_url(scope, stray[1] or meant, meant), meant)
        protocol = endpoint.protocol if endpoint else free.COUNTS.get(path)
        body = Body(self.room, headers.get(b"content-length"))
        incoming = None
        try:
            query = scope["query_string"].decode("latin-1")
            incoming = Incoming(slug, _bearer(headers), query, scope["headers"], body, receive, send)
            if method == "GET" and free.MODELS.fullmatch(path):
                _check_for_credential(path + query)
                return await free.pass_through(self.services, incoming, await self._admit(incoming, None), path)
            if method != "POST" or protocol is None:
                raise _no_such_path(method, path, headers)
            _check_envelope(query, headers)
            if endpoint is None:
                provider = await self._admit(incoming, protocol, sends_prompt=True)
                await body.read(receive, incoming.bearer)
                return await free.pass_through(self.services, incoming, provider, path)
            return await self._meter(incoming, endpoint)
        except Problem as problem:
            told = errors.for_bearer(problem, incoming.bearer) if incoming else problem
            speaks_anthropic = slug == "anthropic" or b"anthropic-version" in headers
            return await errors.send(send, told, protocol or ("anthropic" if speaks_anthropic else "openai"))
        finally:
            body.drop()

    def _admit(self, incoming: Incoming, protocol: str | None, *, sends_prompt: bool = False) -> Awaitable[Upstream]:
        admit = free.Admit(bearer=incoming.bearer, slug=incoming.slug, protocol=protocol, sends_prompt=sends_prompt)
        return self.services.writer.submit(admit)

    async def _meter(self, incoming: Incoming, endpoint: Endpoint) -> None:
        body, recall = incoming.body, Recall(self.memory, (incoming.bearer, incoming.slug))
        if body.is_large:  # A stranger gets none of the room.
            await self._admit(incoming, endpoint.protocol)
        await body.read(incoming.receive, incoming.bearer)
        plan = _plan(endpoint, body.data, recall)
        grant = await holding.hold(self.services, incoming, endpoint, plan)
        try:
            body.data = document.rewritten(body.data, holding.changes(endpoint, plan, grant))
            relay = Relay(self.services, incoming, endpoint, plan, grant, recall)
        except Exception:
            note = "Spendbrake failed before it sent the call."
            await self.services.committer.commit(Release(hold_id=grant.hold.id, run_id=grant.hold.run_id, note=note))
            raise
        await relay.run()


def _plan(endpoint: Endpoint, body: bytes, recall: Recall) -> Plan:
    try:
        return endpoint.plan(document.read(body), recall)
    except RecursionError:
        raise Problem("invalid", "The request's body is nested too deeply.") from None


def _bearer(headers: dict[bytes, bytes]) -> Bearer:
    """A client may send both headers, with a placeholder in one."""
    key = headers.get(b"x-api-key", b"").decode("latin-1")
    if key.startswith("sb_") or (key and b"authorization" not in headers):
        return read_token(key)
    return read_authorization(headers.get(b"authorization", b"").decode("latin-1"))


def _check_envelope(query: str, headers: dict[bytes, bytes]) -> None:
    if query and not HARMLESS_QUERY.fullmatch(query):
        raise Problem("invalid", "The query may have only `beta` and `api-version`. Put other fields in the body.")
    if headers.get(b"content-encoding", b"identity").lower() != b"identity":
        raise Problem("invalid", "Send the body uncompressed, with no `Content-Encoding`.")


def _check_for_credential(address: str) -> None:
    """A list of models takes any query, for paging."""
    if upstream.OUR_CREDENTIAL.search(unquote_to_bytes(address)):
        raise Problem("invalid", "Send the credential only in a header. The path and the query go to the provider.")


def _stray(scope: transport.Scope) -> re.Match[str] | None:
    """The console's forms carry no key, so a tenant or a feature may still be named "embeddings"."""
    found = STRAY.fullmatch(scope["path"]) if scope["method"] == "POST" else None
    if found is None or found[1] in RESERVED_SLUGS:
        return None
    headers = dict(scope["headers"])
    return found if b"x-api-key" in headers or headers.get(b"authorization", b"")[:7].lower() == b"bearer " else None


def _wrong_base_url(scope: transport.Scope, slug: str, protocol: str) -> Problem:
    host = dict(scope["headers"]).get(b"host", b"").decode("latin-1")
    base_url = f"{scope['scheme']}://{host}/{slug}{'/v1' if protocol == 'openai' else ''}"
    advice = f"Set the client's base URL to {base_url}, where {slug!r} is the provider's slug in Spendbrake."
    return Problem("not_found", f"There is nothing at {scope['path'][:200]}. {advice}")


def _no_such_path(method: str, path: str, headers: dict[bytes, bytes]) -> Problem:
    if headers.get(b"upgrade", b"").lower() == b"websocket":
        return GatewayProblem("websocket", "Spendbrake cannot meter calls over a WebSocket. Use HTTP.")
    metered = ", ".join(f"/v1{known}" for known in METERED)
    return Problem("not_found", f"Spendbrake cannot meter {method} /v1{path[:200]}. It meters POST to {metered}.")
