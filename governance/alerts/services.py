"""What people do with channels, alerts and failed deliveries."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from governance.alerts import leases, messages, recording, selectors, sending
from governance.alerts.kinds import KINDS
from governance.alerts.models import Channel, Delivery
from governance.ledger.models import Alert
from tenants import audit, clock, vault
from tenants.editing import assign, check_text, differences
from tenants.errors import Problem, invalid, unknown
from tenants.models import Tenant

AUDITED = ("kind", "tenant_id", "name", "hint")
MAX_TARGET = 2000
WAIT_FOR_TURN_S = 3
# The ledger's insert of a once-only alert waits for any transaction that has changed its twin, so these stay short.
ACKNOWLEDGED_AT_ONCE = 2000


@transaction.atomic
def create_channel(
    *, actor: str, kind: str, target: str, tenant: str | None = None, name: str = ""
) -> tuple[Channel, str | None]:
    """Also returns a webhook's signing secret, which is never shown again."""
    channel = Channel(created_at=clock.now())
    assign(channel, {"kind": kind}, ("kind",))
    _assign(channel, {"target": target, "tenant": tenant, "name": name})
    secret = _renew_secret(channel)
    channel.save()
    audit.record(actor=actor, action="channel.create", after=audit.snapshot(channel, AUDITED), **_about(channel))
    return channel, secret


@transaction.atomic
def update_channel(*, actor: str, channel_id: int, values: Mapping[str, Any]) -> Channel:
    """`values` has any of target, name and tenant. All that the channel is still owed goes to a new target at once."""
    channel = _channel(Channel.objects.select_for_update(no_key=True), channel_id)
    shown, address = audit.snapshot(channel, AUDITED), channel.sealed_target
    # A client that sends back what it was shown has not changed the target.
    _assign(channel, {name: value for name, value in values.items() if (name, value) != ("target", channel.hint)})
    before, after = differences(shown, audit.snapshot(channel, AUDITED))
    owed = channel.deliveries.exclude(state=Delivery.State.SENT)
    if after.get("tenant_id"):  # From now on it must hear nothing about anyone else.
        owed.exclude(alert__tenant_id=channel.tenant_id).delete()
    if channel.sealed_target != address:
        after["target"] = "replaced"
        channel.error = channel.tried_at = channel.disabled_at = channel.paused_until = None
        owed.update(**_afresh(), error=None)
    if after:
        channel.save()
        about = _about(channel) | {"tenant": channel.tenant_id or shown["tenant_id"]}
        audit.record(actor=actor, action="channel.update", before=before, after=after, **about)
    return channel


@transaction.atomic
def replace_secret(*, actor: str, channel_id: int) -> tuple[Channel, str]:
    channel = _channel(Channel.objects.select_for_update(no_key=True), channel_id)
    if not (secret := _renew_secret(channel)):
        raise Problem("conflict", "Only a webhook has a signing secret.")
    channel.save()
    audit.record(actor=actor, action="channel.update", after={"secret": "replaced"}, **_about(channel))
    return channel, secret


def _assign(channel: Channel, values: Mapping[str, Any]) -> None:
    check_text(**values)
    assign(channel, {name: value for name, value in values.items() if name not in ("target", "tenant")}, ("name",))
    if "tenant" in values:
        channel.tenant_id = tenant = values["tenant"]
        if tenant is not None and not Tenant.objects.filter(slug=tenant).exists():
            raise unknown("tenant", tenant)
    if "target" in values:
        target = values["target"].strip()
        if len(target) > MAX_TARGET:
            raise invalid({"target": f"Use at most {MAX_TARGET:,} characters."})
        if not channel.sealed_target or target != vault.decrypt(channel.sealed_target):
            channel.hint, channel.sealed_target = KINDS[channel.kind].hint(target), vault.encrypt(target)


def _renew_secret(channel: Channel) -> str | None:
    secret = KINDS[channel.kind].new_secret()
    channel.sealed_secret = secret and vault.encrypt(secret)
    return secret


@transaction.atomic
def remove_channel(*, actor: str, channel_id: int) -> None:
    """Its deliveries go with it. The alerts stay."""
    channel = _channel(Channel.objects.select_for_update(), channel_id)
    audit.record(actor=actor, action="channel.delete", before=audit.snapshot(channel, AUDITED), **_about(channel))
    channel.delete()


def test_channel(*, actor: str, channel_id: int) -> Channel:
    """Sends a message at once, in its turn with the workers. The channel that is returned has the result."""
    _channel(Channel.objects.all(), channel_id)
    give_up_at = time.monotonic() + WAIT_FOR_TURN_S
    with leases.new_token() as token:
        while not (taken := leases.take([channel_id], token, now := clock.now())):
            if time.monotonic() > give_up_at:
                raise Problem("conflict", "This channel is busy, or its receiver has asked us to wait. Try later.")
            time.sleep(0.1)
        audit.record(actor=actor, action="channel.test", **_about(taken[0]))
        failure = sending.attempt(taken[0], partial(messages.test_message, now=now))
        with transaction.atomic():
            recording.record([recording.Try(taken[0], [], failure)])
            leases.release([channel_id], token)
    return _channel(Channel.objects.all(), channel_id)


def _channel(channels: QuerySet[Channel], channel_id: int) -> Channel:
    if channel := channels.filter(pk=channel_id).first():
        return channel
    raise Problem("not_found", f"There is no channel {channel_id}.")


def _about(channel: Channel) -> dict[str, str | None]:
    return {"target": str(channel.pk), "subject": str(channel), "tenant": channel.tenant_id}


def acknowledge(*, actor: str, alerts: QuerySet[Alert]) -> int:
    """Returns how many of them were open. It does not hold back their delivery."""
    still_open, total = alerts.filter(selectors.OPEN).order_by("-id"), 0
    while ids := list(still_open.values_list("id", flat=True)[:ACKNOWLEDGED_AT_ONCE]):
        with transaction.atomic():
            rows = Alert.objects.filter(pk__in=ids, acknowledged_at=None)
            if count := rows.update(acknowledged_at=clock.now(), acknowledged_by=actor):
                audit.record(actor=actor, action="alert.acknowledge", target=_span(ids), after={"alerts": count})
        still_open, total = alerts.filter(selectors.OPEN, id__lt=ids[-1]).order_by("-id"), total + count
    return total


@transaction.atomic
def reopen(*, actor: str, alerts: QuerySet[Alert]) -> int:
    """Takes an acknowledgement back. Nothing is sent again."""
    ids = list(alerts.exclude(acknowledged_by=None).order_by("-id").values_list("id", flat=True)[:ACKNOWLEDGED_AT_ONCE])
    if count := Alert.objects.filter(pk__in=ids).update(acknowledged_at=None, acknowledged_by=None):
        audit.record(actor=actor, action="alert.reopen", target=_span(ids), after={"alerts": count})
    return count


@transaction.atomic
def retry(*, actor: str, deliveries: QuerySet[Delivery]) -> int:
    """Sends those that have failed or wait for a retry now, with another day of tries. Returns how many."""
    failing = deliveries.filter(selectors.FAILING).order_by()
    channel_ids = sorted(failing.values_list("channel_id", flat=True).distinct())
    Channel.objects.filter(pk__in=channel_ids).update(disabled_at=None, paused_until=None)
    count = failing.update(**_afresh())
    if count:
        only = len(channel_ids) == 1 and _about(Channel.objects.get(pk=channel_ids[0]))
        about = only or {"target": f"{len(channel_ids)} channels"}
        audit.record(actor=actor, action="channel.retry", after={"deliveries": count}, **about)
    return count


def _afresh() -> dict[str, Any]:
    return {"state": Delivery.State.PENDING, "tries": 0, "first_tried_at": None, "next_try_at": clock.now()}


def _span(ids: list[int]) -> str:
    return str(ids[0]) if len(ids) == 1 else f"{ids[-1]} to {ids[0]}"
