"""What a try means for its channel and its deliveries: the last result, the next try, and the next digest."""

import random
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F, QuerySet, Value
from django.db.models.functions import Coalesce

from governance.alerts.kinds import KINDS
from governance.alerts.kinds.base import Failure, Gone, PermanentFailure
from governance.alerts.models import Channel, Delivery
from tenants import clock

FIRST_RETRY_S = 2
LONGEST_RETRY_S = 900
GIVE_UP_AFTER = timedelta(days=1)
STORM = 20  # This many alerts with no lull between them.
LULL = timedelta(seconds=3)
GATHER = timedelta(seconds=10)


class Try(NamedTuple):
    channel: Channel
    batch: Sequence[Delivery]
    failure: Failure | None

    @property
    def asked_s(self) -> float:
        return min(self.failure.retry_after_s, GIVE_UP_AFTER.total_seconds()) if self.failure else 0


def record(tries: Sequence[Try]) -> None:
    """Call it in a transaction, with the channels' leases held."""
    tries, now, alike = _without_outdated(tries), clock.now(), defaultdict(list)
    for channel_id, latest in {one.channel.pk: one for one in tries}.items():
        alike[tuple(_channel_changes(latest, now).items())].append(channel_id)
    for changes, channel_ids in alike.items():
        Channel.objects.filter(pk__in=channel_ids).update(**dict(changes))

    tried = {"tried_at": now, "tries": F("tries") + 1, "first_tried_at": Coalesce("first_tried_at", Value(now))}
    sent = [delivery for one in tries if not one.failure for delivery in one.batch]
    _pending(sent).update(**tried, error=None, state=Delivery.State.SENT, next_try_at=None)
    for one in tries:
        if one.failure and one.batch:
            rows, failed = _pending(one.batch), tried | {"error": str(one.failure)}
            permanent = isinstance(one.failure, PermanentFailure)
            hopeless = rows if permanent else rows.filter(first_tried_at__lte=now - GIVE_UP_AFTER)
            hopeless.update(**failed, state=Delivery.State.FAILED, next_try_at=None)
            wait_s = max(_back_off_s(min(delivery.tries for delivery in one.batch)), one.asked_s)
            rows.update(**failed, next_try_at=now + timedelta(seconds=wait_s))


def _without_outdated(tries: Sequence[Try]) -> Sequence[Try]:
    """A failure at an address that has been replaced meanwhile says nothing about the new one."""
    if not any(one.failure for one in tries):
        return tries
    channels = Channel.objects.filter(pk__in={one.channel.pk for one in tries}).order_by("pk")
    current = set(channels.select_for_update(no_key=True).values_list("sealed_target", flat=True))
    return [one for one in tries if not one.failure or one.channel.sealed_target in current]


def _pending(deliveries: Sequence[Delivery]) -> QuerySet[Delivery]:
    return Delivery.objects.filter(pk__in=[delivery.pk for delivery in deliveries], state=Delivery.State.PENDING)


def _back_off_s(earlier_tries: int) -> float:
    return random.uniform(0.5, 1) * min(FIRST_RETRY_S << min(earlier_tries, 20), LONGEST_RETRY_S)


def _channel_changes(latest: Try, now: datetime) -> dict[str, object]:
    channel, batch, failure = latest
    pause_s = max(KINDS[channel.kind].gap_s, latest.asked_s)
    paused_until = now + timedelta(seconds=pause_s) if pause_s else None
    changes: dict[str, object] = {"tried_at": now, "error": failure and str(failure), "paused_until": paused_until}
    if failure is None:
        return changes | {"disabled_at": None} | _storm(channel, len(batch), now)
    return changes | {"disabled_at": now} if isinstance(failure, Gone) and not channel.disabled_at else changes


def _storm(channel: Channel, sent: int, now: datetime) -> dict[str, object]:
    if not (sent and KINDS[channel.kind].digests):
        return {}
    goes_on = channel.gathering_until and now < channel.gathering_until + LULL
    burst = min(sent + (channel.burst if goes_on else 0), STORM)
    return {"burst": burst, "gathering_until": now + GATHER if burst == STORM else now}
