from flags.keys import switch_key
from flags.models import Switch
from tenants import audit
from tenants.editing import assign
from tenants.errors import invalid
from tenants.lock import ledger_lock

STATE = ("engaged", "reason", "message")


def set_switch(*, actor: str, scope: str, name: str, engaged: bool, reason: str, message: str) -> tuple[Switch, bool]:
    """Returns the switch and whether it flipped. Call the ledger's `switching.flip`, which also alerts."""
    if engaged and not reason.strip():
        raise invalid({"reason": "Say why, for whoever finds this switch engaged."})
    with ledger_lock() as now:
        switch = Switch.objects.filter(scope=scope, name=name).first() or Switch(changed_at=now)
        before = audit.snapshot(switch, STATE)
        after = {"engaged": engaged, "reason": reason, "message": message}
        assign(switch, {"scope": scope, "name": name}, ("scope", "name"))
        if before == after or not (engaged or switch.engaged):
            return switch, False
        assign(switch, after, STATE)
        switch.changed_by, switch.changed_at = actor, now
        switch.save()
        action = "switch.engage" if engaged else "switch.lift"
        about = {"target": switch_key(scope, name), "tenant": name if scope == Switch.Scope.TENANT else None}
        audit.record(actor=actor, action=action, reason=reason, before=before, after=after, **about)
    return switch, before["engaged"] != engaged
