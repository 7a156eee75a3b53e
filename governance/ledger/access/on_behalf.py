"""Whom a call through the gateway is for. A service key says so in headers; other credentials already tell."""

from typing import NamedTuple

from governance.ledger import ids
from governance.ledger.access import callers
from governance.ledger.access.callers import Caller
from governance.ledger.access.credentials import Bearer
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.models import DEFAULT_FEATURE
from tenants.errors import Problem

ROLES = ("run", "agent", "service")


class Named(NamedTuple):
    tenant: str | None = None
    feature: str | None = None
    user: str | None = None
    session: str | None = None


def prefetch(working: WorkingSet, bearer: Bearer | None, named: Named) -> None:
    if named.tenant:
        working.want("tenants", named.tenant)
    if any(named):
        working.want("features", named.feature or DEFAULT_FEATURE)
    if named.session and bearer:
        for tenant in (named.tenant, None):
            working.want("runs_by_session", _session_id(bearer, named._replace(tenant=tenant)))


def identify(working: WorkingSet, bearer: Bearer | None, named: Named, *, needs_tenant: bool = True) -> Caller:
    """A service key comes back narrowed to what it named, and so is like an agent key."""
    caller = callers.identify(working, bearer, ROLES)
    caller.require_live()
    if caller.tenant and named.tenant not in (None, caller.tenant):
        raise _forbidden(caller, "tenant")
    if caller.role != "service":
        if named.user not in (None, caller.run.user if caller.run else caller.user):
            raise _forbidden(caller, "user")
        return caller
    if needs_tenant and not (caller.tenant or named.tenant):
        raise Problem("invalid", "This key is for all tenants, so name one in the header `Spendbrake-Tenant`.")
    if named.session and bearer:
        # For a key of one tenant, the session is the same whether or not a call names that tenant.
        caller.session_id = _session_id(bearer, named._replace(tenant=None) if caller.tenant else named)
    caller.tenant, caller.feature, caller.user = caller.tenant or named.tenant, named.feature, named.user
    caller.session = named.session
    return caller


def _session_id(bearer: Bearer, named: Named) -> str:
    """A run has one key, tenant, feature and user, so the same name under another of them is another session."""
    named = named._replace(feature=named.feature or DEFAULT_FEATURE)
    return ids.digest_id(bearer.key_digest or "", *(part or "" for part in named))


def _forbidden(caller: Caller, what: str) -> Problem:
    credential = callers.NAMES[caller.role]
    return Problem("forbidden", f"You sent {credential} that is not for the {what} in `Spendbrake-{what.title()}`.")
