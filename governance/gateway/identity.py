"""What a request's headers say of who is calling, and for whom."""

from governance import transport
from governance.gateway.protocols.base import Headers, Protocol
from governance.ledger.access.credentials import Bearer, read_authorization, read_token
from governance.ledger.access.on_behalf import Named
from tenants.errors import Problem
from tenants.fields import storable

MAX_LENGTH = 200
FIELDS = {f"spendbrake-{field}".encode(): field for field in Named._fields}


def bearer(protocol: Protocol, headers: Headers) -> Bearer:
    """A client may send several of these headers, with a placeholder in some."""
    if key_id := protocol.key_in_signature(headers):
        return read_token(key_id)
    for name in protocol.key_headers:
        key = headers.get(name, b"").decode("latin-1")
        if key.startswith("sb_") or (key and b"authorization" not in headers):
            return read_token(key)
    return read_authorization(headers.get(b"authorization", b"").decode("latin-1"))


def named(headers: transport.Headers) -> Named:
    found: dict[str, str] = {}
    for name, value in headers:
        if field := FIELDS.get(name):
            text = value.decode(errors="surrogateescape").strip()
            if len(text) > MAX_LENGTH or text != storable(text):
                raise _bad(field, f"must be at most {MAX_LENGTH} characters, in UTF-8")
            if found.setdefault(field, text) != text:
                raise _bad(field, "was sent twice, with different values")
    return Named(**{field: text or None for field, text in found.items()})


def _bad(field: str, why: str) -> Problem:
    return Problem("invalid", f"The header `Spendbrake-{field.title()}` {why}.")
