"""The course of a call, in any protocol: admit, bound, hold, relay, settle."""

import asyncio
import re
from collections.abc import Awaitable
from functools import partial
from urllib.parse import unquote_to_bytes

from governance import transport
from governance.gateway import document, free, holding, identity, routes, upstream
from governance.gateway.bodies import Body, Room
from governance.gateway.bound import Bound
from governance.gateway.endings import Committer
from governance.gateway.incoming import Incoming, Services, send_error
from governance.gateway.memory import Memory, Recall
from governance.gateway.protocols import PROTOCOLS
from governance.gateway.protocols.base import Endpoint, Free, Protocol
from governance.gateway.relay import Relay
from governance.gateway.routes import Route
from governance.ledger.commands.settle import Release
from governance.ledger.engine.watcher import Watcher
from governance.ledger.engine.writer import Writer
from governance.offload import Offload
from governance.pricing.catalog import Upstream
from tenants.errors import Problem

HARMLESS_VALUE = re.compile(r"[\w.-]{0,40}", re.ASCII)
SETTLE_AT_SHUTDOWN_S = 10


class Gateway:
    def __init__(self, writer: Writer, watcher: Watcher, offload: Offload) -> None:
        self.services = Services(writer, watcher, Committer(writer), upstream.new_session())
        self.room, self.memory = Room(offload), Memory()

    async def close(self) -> None:
        await asyncio.sleep(0)  # Calls that the server has just cancelled hand over their settles.
        await self.services.committer.close(SETTLE_AT_SHUTDOWN_S)
        await self.services.session.close()

    async def serve(
        self, route: Route, scope: transport.Scope, receive: transport.Receive, send: transport.Send
    ) -> None:
        headers, protocol = dict(scope["headers"]), route.protocol
        try:
            if isinstance(route.to, Problem):
                raise route.to
            method, query, given = scope["method"], scope["query_string"].decode("latin-1"), scope["headers"]
            bearer, named = identity.bearer(protocol, headers), identity.named(given)
            with Body(self.room, headers.get(b"content-length"), headers.get(b"content-encoding")) as body:
                incoming = Incoming(method, route.slug, protocol, bearer, named, query, given, body, receive, send)
                if method == "GET":
                    return await self._look_up(incoming, route.path)
                _check_query(protocol, query)
                if isinstance(route.to, Endpoint):
                    return await self._meter(incoming, route.to)
                provider = await self._admit(incoming, protocol.name, sends_prompt=True)
                await body.read(receive, self.services.writer.shares.of(bearer, named.tenant))
                return await free.pass_through(self.services, incoming, provider, route.to.path)
        except Problem as problem:
            return await send_error(send, protocol, problem, protocol.hints(problem, headers))

    async def _look_up(self, incoming: Incoming, path: str) -> None:
        """Protocols share paths such as /v1/models, so the provider's own protocol decides where this one leads."""
        _check_for_credential(path + incoming.query)
        provider = await self._admit(incoming, None)
        to = PROTOCOLS[provider.protocol].route("GET", path)
        if not isinstance(to, Free):
            raise routes.no_such_path(PROTOCOLS[provider.protocol], "GET", path, {})
        await free.pass_through(self.services, incoming, provider, to.path)

    def _admit(self, incoming: Incoming, protocol: str | None, *, sends_prompt: bool = False) -> Awaitable[Upstream]:
        admit = free.Admit(
            bearer=incoming.bearer,
            named=incoming.named,
            slug=incoming.slug,
            protocol=protocol,
            sends_prompt=sends_prompt,
        )
        return self.services.writer.submit(admit)

    async def _meter(self, incoming: Incoming, endpoint: Endpoint) -> None:
        body, recall = incoming.body, Recall(self.memory, (incoming.bearer, incoming.slug))
        shares = self.services.writer.shares
        # A stranger gets none of the room, and nothing expanded or read.
        if body.is_large or not (body.is_tiny or shares.knows(incoming.bearer)):
            await self._admit(incoming, incoming.protocol.name)
        await body.read(incoming.receive, shares.of(incoming.bearer, incoming.named.tenant))
        bound = await body.examine(partial(_bound, endpoint, recall))
        grant, bound = await holding.hold(self.services, incoming, endpoint, bound)
        try:
            if changes := endpoint.changes(bound, grant):
                body.data = await body.examine(partial(document.rewritten, changes=changes))
            relay = Relay(self.services, incoming, endpoint, bound, grant, recall)
        except Exception:
            note = "Spendbrake failed before it sent the call."
            release = Release(hold_id=grant.hold.id, run_id=grant.hold.run_id, note=note)
            await self.services.committer.commit(release, grant.hold.tenant_id)
            raise
        await relay.run()


def _bound(endpoint: Endpoint, recall: Recall, body: bytes) -> Bound:
    try:
        return endpoint.bound(document.read(body), recall)
    except RecursionError:
        raise Problem("invalid", "The request's body is nested too deeply.") from None


def _check_query(protocol: Protocol, query: str) -> None:
    for field in filter(None, query.split("&")):
        name, _, value = field.partition("=")
        if name not in protocol.query_fields or not HARMLESS_VALUE.fullmatch(value):
            allowed = " and ".join(f"`{name}`" for name in protocol.query_fields) or "nothing"
            raise Problem("invalid", f"The query may have only {allowed}. Put other fields in the body.")


def _check_for_credential(address: str) -> None:
    """A list of models takes any query, for paging."""
    if upstream.OUR_CREDENTIAL.search(unquote_to_bytes(address)):
        raise Problem("invalid", "Send the credential only in a header. The path and the query go to the provider.")
