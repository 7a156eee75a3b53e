"""Which protocol and endpoint a request is for. A path that no protocol names goes nowhere."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from governance import transport
from governance.gateway.errors import GatewayProblem
from governance.gateway.protocols import PROTOCOLS
from governance.gateway.protocols.base import Endpoint, Free, Headers, Protocol
from governance.pricing.validation import RESERVED_SLUGS
from tenants.errors import Problem
from tenants.fields import SLUG_PATTERN

ADDRESS = re.compile(rf"/({SLUG_PATTERN})((?:/([^/]*)/)?.*)", re.DOTALL)
# Clients disagree on whether the base URL ends in /v1 or a slash, so a path may have it no times, once or twice.
VERSIONS = re.compile(r"/*(v1/+)*")
KEY_HEADERS = {name for protocol in PROTOCOLS.values() for name in protocol.key_headers}
GATEWAY_KEY = re.compile(rb"sb_(run|agent|service)_")


class Route(NamedTuple):
    slug: str  # Empty when the client's base URL has lost it.
    path: str  # After the slug, percent-encoded.
    protocol: Protocol
    to: Endpoint | Free | Problem


def find(scope: transport.Scope) -> Route | None:
    """None for a request that is not the gateway's."""
    found = ADDRESS.fullmatch(scope["raw_path"].decode("latin-1"))
    if found is None or found[1] in RESERVED_SLUGS:
        return None
    slug, path, root = found.groups()
    method, headers = scope["method"], dict(scope["headers"])
    protocols = sorted(PROTOCOLS.values(), key=lambda protocol: not protocol.is_spoken_by(slug, headers))
    rooted = [protocol for protocol in protocols if root in protocol.roots]
    if route := _first(rooted, method, slug, path):
        return route

    # The console's pages carry no key, so a tenant or a feature may still be named "embeddings" or "models".
    keys = _keys(headers)
    is_ours = bool(rooted) or (bool(path) and any(map(GATEWAY_KEY.search, keys)))
    if is_ours or (keys and method == "POST"):
        if route := _first(protocols, method, "", _with_one_v1(found[0])):
            return route._replace(to=_no_slug(scope, headers, route.protocol))
        if route := _first(protocols, method, slug, _with_one_v1(path)):
            return route
    if not is_ours:
        return None
    protocol = (rooted or protocols)[0]
    return Route(slug, path, protocol, no_such_path(protocol, method, path, headers))


def no_such_path(protocol: Protocol, method: str, path: str, headers: Headers) -> Problem:
    if headers.get(b"upgrade", b"").lower() == b"websocket":
        return GatewayProblem("websocket", "Spendbrake cannot meter calls over a WebSocket. Use HTTP.")
    metered = ", ".join(protocol.metered)
    return Problem("not_found", f"Spendbrake cannot meter {method} {path[:200]}. It meters POST to {metered}.")


def _first(protocols: Iterable[Protocol], method: str, slug: str, path: str) -> Route | None:
    for protocol in protocols:
        if to := protocol.route(method, path):
            return Route(slug, path, protocol, to)
    return None


def _with_one_v1(path: str) -> str:
    return VERSIONS.sub("/v1/", path, count=1)


def _keys(headers: Headers) -> list[bytes]:
    return [
        value
        for name, value in headers.items()
        if name in KEY_HEADERS
        or (name == b"authorization" and (value[:7].lower() == b"bearer " or GATEWAY_KEY.search(value)))
    ]


def _no_slug(scope: transport.Scope, headers: Headers, protocol: Protocol) -> Problem:
    host = headers.get(b"host", b"").decode("latin-1")
    base_url = f"{scope['scheme']}://{host}/{protocol.name}{protocol.base_path}"
    advice = f"Set the client's base URL to {base_url}, where {protocol.name!r} is the provider's slug in Spendbrake."
    return Problem("not_found", f"There is nothing at {scope['path'][:200]}. {advice}")
