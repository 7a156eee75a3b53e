"""API keys. Only a digest is stored, so a key can be shown just once."""

import hashlib
import secrets
from datetime import datetime

from tenants import audit
from tenants.editing import assign
from tenants.errors import Problem, invalid, unknown
from tenants.lock import ledger_lock
from tenants.models import ApiKey, Tenant

AUDITED = ("name", "role", "tenant_id", "feature", "user", "expires_at")


def digest(key: str) -> str:
    # Keys are long and random, so a slow password hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()


def actor_name(key_id: int, name: str) -> str:
    return f"key {key_id} ({name})" if name else f"key {key_id}"


def issue(
    *,
    actor: str,
    role: str,
    name: str,
    tenant: str | None,
    feature: str | None,
    user: str | None,
    expires_at: datetime | None,
) -> tuple[ApiKey, str]:
    """Call `governance.ledger.features.create_key`, which also knows the features."""
    row = ApiKey(tenant_id=tenant, expires_at=expires_at)
    values = {"role": role, "name": name, "feature": feature, "user": user}
    assign(row, values, values)
    if role == ApiKey.Role.ADMIN and tenant:
        raise invalid({"tenant": "An admin key covers every tenant. Use a service key for one tenant."})
    if role == ApiKey.Role.AGENT and not tenant:
        raise invalid({"tenant": "An agent key needs a tenant."})
    if role != ApiKey.Role.AGENT and feature:
        raise invalid({"feature": "Only an agent key is bound to a feature."})
    if role != ApiKey.Role.AGENT and user:
        raise invalid({"user": "Only an agent key is bound to a user. A service key names one in each request."})
    key = f"sb_{role}_{secrets.token_hex(24)}"
    with ledger_lock() as now:
        if tenant and not Tenant.objects.filter(slug=tenant).exists():
            raise unknown("tenant", tenant)
        if expires_at and expires_at <= now:
            raise invalid({"expires_at": "This time has already passed."})
        row.digest, row.hint, row.created_at = digest(key), key[:-44], now
        row.save()
        audit.record(actor=actor, action="key.create", after=audit.snapshot(row, AUDITED), **_about(row))
    return row, key


def rename(*, actor: str, key_id: int, name: str) -> ApiKey:
    with ledger_lock():
        row = _get(key_id)
        if (before := row.name) != name:
            assign(row, {"name": name}, ("name",))
            row.save()
            audit.record(actor=actor, action="key.update", before={"name": before}, after={"name": name}, **_about(row))
    return row


def revoke(*, actor: str, key_id: int) -> ApiKey:
    with ledger_lock() as now:
        row = _get(key_id)
        if row.revoked_at is None:
            row.revoked_at = now
            row.save()
            audit.record(actor=actor, action="key.revoke", before=audit.snapshot(row, AUDITED), **_about(row))
    return row


def _get(key_id: int) -> ApiKey:
    if row := ApiKey.objects.filter(pk=key_id).first():
        return row
    raise Problem("not_found", f"There is no key {key_id}.")


def _about(row: ApiKey) -> dict[str, str | None]:
    return {"target": str(row.pk), "subject": f"{row.hint}… {row.name}".strip(), "tenant": row.tenant_id}
