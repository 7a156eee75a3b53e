"""Flipping and reading kill switches."""

from typing import ClassVar, NamedTuple

from flags.keys import switch_key
from flags.models import Switch
from flags.services import set_switch
from governance.ledger.access import callers
from governance.ledger.commands import recovery
from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import SwitchState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds.quotes import Unpriced, switch_names
from governance.ledger.models import Alert, Feature
from governance.pricing.selectors import find_rates
from tenants.editing import check_text
from tenants.errors import Problem, invalid, unknown
from tenants.lock import ledger_lock
from tenants.models import Tenant
from tenants.slugs import stored_slug


class Flipped(NamedTuple):
    switch: Switch
    changed: bool
    resumed: int
    still_stopped: int  # Runs that this switch stopped, and that wait for a decision.
    rejected: dict[str, Problem]  # Those of them that could not be resumed.


def flip(
    *, actor: str, scope: str, name: str = "", engaged: bool, reason: str = "", message: str = "", resume: bool = False
) -> Flipped:
    """Once this returns, no later request that the switch covers is granted, on any node."""
    check_text(name=name)
    if engaged and resume:
        raise invalid({"resume": "Runs can be resumed only when the switch is lifted."})
    name = target_name(scope, name)
    with ledger_lock() as now:
        switch, changed = set_switch(
            actor=actor, scope=scope, name=name, engaged=engaged, reason=reason, message=message
        )
        if changed:
            data = {"scope": scope, "name": name, "engaged": engaged, "reason": reason, "actor": actor}
            tenant = name if scope == "tenant" else None
            Alert.objects.create(kind=Alert.Kind.SWITCH, tenant_id=tenant, data=data, created_at=now)
    stopped = recovery.stopped_by_switch(switch_key(scope, name))
    if not resume:
        return Flipped(switch, changed, 0, 0 if engaged else stopped.count(), {})
    run_ids = list(stopped.values_list("id", flat=True))
    outcome = recovery.decide(actor=actor, run_ids=run_ids, action="resume", note="The switch was lifted.")
    waiting = {run_id: why for run_id, why in outcome.rejected.items() if "state" not in why.extra}
    return Flipped(switch, changed, len(outcome.decided), len(waiting), waiting)


def target_name(scope: str, name: str) -> str:
    """A switch on a mistyped name would stop nothing, so the name must be known."""
    if scope == "global":
        return ""
    if scope == "model":
        name = name.lower()
        if Switch.objects.filter(scope=scope, name=name, engaged=True).exists():
            return name
        if (rates := find_rates(name)) is None:
            raise Unpriced(name)
        # Every other name of the model leads to its price row's, so that is the one to stop.
        at_one_provider = rates.provider and name.startswith(f"{rates.provider}/")
        return f"{rates.provider}/{rates.model}" if at_one_provider else rates.model
    name = stored_slug(name) if scope == "tenant" else name
    if not (Tenant if scope == "tenant" else Feature).objects.filter(slug=name).exists():
        raise unknown(scope, name)
    return name


class ReadFlags(Command[list[SwitchState]], kw_only=True):
    """The engaged switches that would stop such a call."""

    writes: ClassVar[bool] = False
    expendable: ClassVar[bool] = True

    tenant: str | None = None
    feature: str | None = None
    model: str | None = None

    def prefetch(self, working: WorkingSet) -> None:
        super().prefetch(working)
        working.want("tenants", self.tenant)
        working.want("features", self.feature)

    def apply(self, working: WorkingSet) -> list[SwitchState]:
        caller = callers.identify(working, self.bearer, callers.API_ROLES)
        tenant = callers.reach_tenant(working, caller, self.tenant).slug if self.tenant or caller.tenant else None
        feature = self.feature or caller.feature
        if feature:
            callers.reach_feature(working, feature)
        rates = working.rates(self.model, None, working.now) if self.model else None
        return working.engaged(tenant, feature, switch_names(self.model, rates))
