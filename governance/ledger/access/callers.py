"""Who is calling, and which tenants and runs they may reach."""

import re
from datetime import UTC
from typing import ClassVar

from msgspec import Struct

from governance.ledger import refusals
from governance.ledger.access.credentials import Bearer, invalid_credential
from governance.ledger.budgets import spenders
from governance.ledger.budgets.spenders import Spender
from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import Limits, PayerState, RunState
from governance.ledger.engine.working_set import WorkingSet
from tenants import keys
from tenants.errors import Problem, invalid, unknown
from tenants.fields import SLUG_PATTERN
from tenants.models import Tenant, default_percents
from tenants.money import plain

NAMES = {
    "admin": "an admin key",
    "service": "a service key",
    "agent": "an agent key",
    "reader": "a reader key",
    "run": "a run credential",
}
API_ROLES = ("admin", "service", "run")  # An agent key works only at the gateway.
KEY_ROLES = ("admin", "service")
_RUNS_PER_USER = Tenant._meta.get_field("runs_per_user_per_minute").default


class Caller(Struct):
    role: str  # A key's role, "run", or "system".
    tenant: str | None = None  # None reaches all.
    feature: str | None = None
    key_id: int = 0
    key_name: str = ""
    user: str | None = None  # An agent key's, or the one that a service key names at the gateway.
    session: str | None = None  # As a service key names it at the gateway.
    session_id: str | None = None
    run: RunState | None = None
    generation: int = 0

    @property
    def actor(self) -> str:
        return keys.actor_name(self.key_id, self.key_name) if self.key_id else self.role

    @property
    def revoked(self) -> bool:
        return self.run is not None and (self.run.state != "running" or self.run.generation != self.generation)

    @property
    def opens_runs(self) -> bool:
        """Whether the ledger starts and finishes its runs for it."""
        return self.role == "agent" or self.session_id is not None

    def require_live(self) -> None:
        if self.run and self.revoked:
            raise refusals.revoked(self.run)

    def require_tenant(self, slug: str) -> None:
        if self.tenant not in (None, slug):
            raise Problem("not_found", f"There is no tenant {slug!r} that this credential can reach.")


SYSTEM = Caller("system")


def identify(working: WorkingSet, bearer: Bearer | None, roles: tuple[str, ...]) -> Caller:
    if bearer is None:
        return SYSTEM
    if bearer.run_id and (run := working.run(bearer.run_id)):
        caller = Caller("run", run.tenant_id, run.feature_id, run=run, generation=bearer.generation)
    elif bearer.key_digest and (key := working.find(working.keys, "keys", bearer.key_digest)):
        if key.expires_at and key.expires_at <= working.now:
            raise Problem(
                "invalid_credential", f"This key expired at {key.expires_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC."
            )
        caller = Caller(key.role, key.tenant_id, key.feature, key.id, key.name, key.user)
    else:
        raise invalid_credential()
    require_role(caller, roles)
    return caller


def require_role(caller: Caller, roles: tuple[str, ...]) -> None:
    if caller.role not in roles:
        wanted = " or ".join(NAMES[role] for role in roles)
        raise Problem("forbidden", f"This needs {wanted}, and you sent {NAMES[caller.role]}.")


class Identify(Command[Caller], kw_only=True):
    writes: ClassVar[bool] = False
    expendable: ClassVar[bool] = True

    roles: tuple[str, ...] = tuple(NAMES)
    live: bool = False  # A run's credential that has been revoked is refused too.

    def apply(self, working: WorkingSet) -> Caller:
        caller = identify(working, self.bearer, self.roles)
        if self.live:
            caller.require_live()
        return caller


def reach_run(working: WorkingSet, caller: Caller, run_id: str) -> RunState:
    run = working.run(run_id)
    if run is None or caller.tenant not in (None, run.tenant_id) or (caller.run and caller.run is not run):
        raise Problem("not_found", f"There is no run {run_id} that this credential can reach.")
    return run


def reach_tenant(working: WorkingSet, caller: Caller, named: str | None) -> PayerState:
    """An unknown tenant comes back unsaved when the ceiling allows new ones: see `keep_tenant`."""
    slug = named or caller.tenant
    if slug is None:
        raise invalid({"tenant": "This field is required with a key for all tenants."})
    caller.require_tenant(slug)
    if tenant := working.tenant(slug):
        return tenant
    if working.ceiling.new_tenant_limit_usd is None or not re.fullmatch(SLUG_PATTERN, slug):
        raise unknown("tenant", slug)
    working.need("tenants_in_any_case", slug.lower())
    if twin := next((known for known in working.tenants if known.lower() == slug.lower()), None):
        raise Problem("unknown_tenant", f"There is no tenant named {slug!r}. Send {twin!r}, in that letter case.")
    zone = working.ceiling.timezone
    return PayerState(slug, zone, default_percents(), runs_per_user_per_minute=_RUNS_PER_USER)


def keep_tenant(working: WorkingSet, caller: Caller, tenant: PayerState) -> None:
    if tenant.slug in working.tenants:
        return
    budget = spenders.newcomers_budget(working)
    Spender(working, tenant, None, None).subjects["tenant"].budgets.append(budget)
    working.tenants[tenant.slug] = tenant
    settings = {
        "timezone": tenant.timezone,
        "daily_limit_usd": plain(budget.limit_usd),
        "alert_percents": tenant.alert_percents,
        "runs_per_user_per_minute": tenant.runs_per_user_per_minute,
    }
    working.append("add_tenants", slug=tenant.slug, name="", extra_usd=0, version=1, created_at=working.now, **settings)
    working.append("add_daily_limits", slug=tenant.slug, daily_limit_usd=budget.limit_usd)
    working.audit(
        caller.actor, "tenant.create", tenant.slug, "First seen in a request.", tenant=tenant.slug, after=settings
    )


def reach_feature(working: WorkingSet, slug: str) -> Limits:
    feature = working.feature(slug)
    if feature is None:
        raise unknown("feature", slug)
    return feature
