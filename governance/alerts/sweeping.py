"""The sweep's steps. Any number of nodes may take them at once."""

from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import Count, Exists, F, OuterRef, Q

from governance.alerts import leases, sending
from governance.alerts.models import Channel, Delivery
from governance.ledger.models import Alert
from tenants import heartbeats
from tenants.models import Heartbeat

MAX_ROUTED = 5000  # In one sweep.
MAX_AWAKE = 1000  # Channels that one worker has in hand.
MAX_FAILING = sending.THREADS // 2
WAKE_AGAIN_AFTER = timedelta(seconds=5)  # The message is then taken to be lost.
LONGEST_BLINK = timedelta(seconds=10)

_ROUTE = f"""
WITH routed AS (
    UPDATE ledger_alert SET routed_at = %(now)s,
        acknowledged_at = coalesce(acknowledged_at, CASE WHEN kind = 'run_resumable' THEN %(now)s END)
    WHERE id = ANY (ARRAY(
        SELECT id FROM ledger_alert WHERE routed_at IS NULL ORDER BY id LIMIT %(most)s FOR NO KEY UPDATE SKIP LOCKED
    )) RETURNING id, kind, tenant_id, data
), channel AS (
    SELECT id, kind, tenant_id FROM alerts_channel
    WHERE tenant_id IS NULL OR tenant_id IN (SELECT tenant_id FROM routed) FOR KEY SHARE
)
INSERT INTO alerts_delivery (alert_id, channel_id, rank, state, tries, next_try_at)
SELECT a.id, c.id, CASE
    WHEN a.kind = 'switch' AND a.data->>'scope' <> 'global' THEN {Delivery.Rank.SWITCH}
    WHEN a.tenant_id IS NULL AND a.kind NOT IN ('unpriced_model', 'rate_enforcing') THEN {Delivery.Rank.GLOBAL}
    ELSE {Delivery.Rank.ORDINARY} END, 'pending', 0, %(now)s
FROM routed a CROSS JOIN LATERAL (VALUES ('*'), (a.tenant_id)) AS audience (tenant)
JOIN channel c ON coalesce(c.tenant_id, '*') = audience.tenant
WHERE a.kind <> 'run_resumable' OR c.kind = 'webhook' ORDER BY a.id
"""


def route(*, now: datetime) -> None:
    """Owe each new alert to the channels for its tenant and to those for everyone."""
    with connection.cursor() as cursor:
        cursor.execute(_ROUTE, {"now": now, "most": MAX_ROUTED})


def channels_to_wake(*, now: datetime) -> list[int]:
    """Only so many, so that messages never pile up and failing channels leave half the threads to the others."""
    owed = Exists(sending.due(now).filter(channel=OuterRef("pk")))
    asleep = leases.free_channels(now).filter(owed, leases.passed("woken_at", now - WAKE_AGAIN_AFTER))
    in_hand = leases.held().aggregate(all=Count("pk"), failing=Count("error"))
    with transaction.atomic():
        in_turn = asleep.alias(fails=Q(error__isnull=False)).order_by("fails", F("tried_at").asc(nulls_first=True))
        unlocked = in_turn.select_for_update(skip_locked=True, no_key=True).values_list("pk", "error")
        found = list(unlocked[: max(MAX_AWAKE - in_hand["all"], 0)])
        failing = [pk for pk, error in found if error][: max(MAX_FAILING - in_hand["failing"], 0)]
        chosen = [pk for pk, error in found if not error] + failing
        Channel.objects.filter(pk__in=chosen).update(woken_at=now)
    return chosen


class SupervisorWatch:
    """Counts only the silence that this worker was there to see.

    At start-up, or after the database or the whole installation was away, the supervisor has had no chance to beat.
    """

    def __init__(self) -> None:
        self._since: datetime | None = None
        self._looked_at: datetime | None = None

    def look(self, now: datetime) -> None:
        if not (self._since and self._looked_at and timedelta() <= now - self._looked_at <= LONGEST_BLINK):
            self._since = now
        self._looked_at = now
        last = Heartbeat.objects.filter(role="supervisor").values_list("at", flat=True).first()
        if (now - max(self._since, last or self._since)).total_seconds() < heartbeats.QUIET_AFTER_S:
            return
        last_ran_at = last.isoformat() if last else None
        once, data = f"supervisor quiet since {last_ran_at}", {"last_ran_at": last_ran_at}
        Alert.objects.get_or_create(once=once, defaults={"kind": "supervisor_quiet", "data": data, "created_at": now})
