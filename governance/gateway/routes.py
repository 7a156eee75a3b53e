"""Which protocol and endpoint a request is for. A path that no protocol names goes nowhere."""

import re
from typing import NamedTuple

from governance import transport
from governance.gateway.errors import GatewayProblem
from governance.gateway.protocols import PROTOCOLS
from governance.gateway.protocols.base import Endpoint, Free, Headers, Protocol
from governance.pricing.validation import RESERVED_SLUGS
from tenants.errors import Problem
from tenants.fields import SLUG_PATTERN

ROOTS = "|".join(sorted({root for protocol in PROTOCOLS.values() for root in protocol.roots}))
OURS = re.compile(rf"/({SLUG_PATTERN})(/({ROOTS})/.*)", re.DOTALL)
METERED = {path.removeprefix("/v1"): protocol for protocol in PROTOCOLS.values() for path in protocol.metered}
# Where an SDK sends its calls when its base URL has lost the slug or /v1, or has /v1 twice.
STRAY = re.compile(rf"(?:/(?!v1/)({SLUG_PATTERN}))??(?:/v1)*({'|'.join(map(re.escape, METERED))})")


class Route(NamedTuple):
    slug: str
    path: str  # After the slug, percent-encoded.
    protocol: Protocol
    to: Endpoint | Free | Problem


def find(scope: transport.Scope) -> Route | None:
    """None for a request that is not the gateway's."""
    found = OURS.fullmatch(scope["raw_path"].decode("latin-1"))
    if found is None or found[1] in RESERVED_SLUGS:
        return _stray(scope)
    slug, path, root = found.groups()
    method, headers = scope["method"], dict(scope["headers"])
    possible = [protocol for protocol in PROTOCOLS.values() if root in protocol.roots]
    possible.sort(key=lambda protocol: not protocol.is_spoken_by(slug, headers))
    for protocol in possible:
        if to := protocol.route(method, path):
            return Route(slug, path, protocol, to)
    return _stray(scope) or Route(slug, path, possible[0], no_such_path(method, path, headers))


def no_such_path(method: str, path: str, headers: Headers) -> Problem:
    if headers.get(b"upgrade", b"").lower() == b"websocket":
        return GatewayProblem("websocket", "Spendbrake cannot meter calls over a WebSocket. Use HTTP.")
    metered = ", ".join(path for protocol in PROTOCOLS.values() for path in protocol.metered)
    return Problem("not_found", f"Spendbrake cannot meter {method} {path[:200]}. It meters POST to {metered}.")


def _stray(scope: transport.Scope) -> Route | None:
    found = STRAY.fullmatch(scope["path"]) if scope["method"] == "POST" else None
    if found is None or found[1] in RESERVED_SLUGS:
        return None
    headers, meant = dict(scope["headers"]), METERED[found[2]]
    # The console's forms carry no key, so a tenant or a feature may still be named "embeddings".
    if headers.keys().isdisjoint(meant.key_headers) and headers.get(b"authorization", b"")[:7].lower() != b"bearer ":
        return None
    slug, host = found[1] or meant.name, headers.get(b"host", b"").decode("latin-1")
    base_url = f"{scope['scheme']}://{host}/{slug}{meant.base_path}"
    advice = f"Set the client's base URL to {base_url}, where {slug!r} is the provider's slug in Spendbrake."
    return Route("", "", meant, Problem("not_found", f"There is nothing at {scope['path'][:200]}. {advice}"))
