"""Sending a channel what it is owed, and recording how that went. Nothing is marked sent before it has been."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Coalesce

from governance.alerts import leases, messages
from governance.alerts.kinds import KINDS
from governance.alerts.kinds.base import Failure, Gone, PermanentFailure
from governance.alerts.models import Channel, Delivery
from tenants import clock, vault

logger = logging.getLogger(__name__)

FIRST_RETRY_S = 2
LONGEST_RETRY_S = 900
GIVE_UP_AFTER = timedelta(days=1)
MAX_DIGEST = 5000
STORM = 20  # This many alerts with no lull between them.
LULL = timedelta(seconds=3)
GATHER = timedelta(seconds=10)
SLOW_FAILURE_S = 5  # A channel that fails so slowly gives up its thread after each try.
RECORD_TRIES = 600  # About a second apart.

stopping = threading.Event()
_connections = threading.BoundedSemaphore(4)


def due(now: datetime) -> QuerySet[Delivery]:
    not_gathering = Q(rank__lt=Delivery.Rank.ORDINARY) | leases.passed("channel__gathering_until", now)
    return Delivery.objects.filter(not_gathering, state=Delivery.State.PENDING, next_try_at__lte=now)


def deliver(*, channel_id: int) -> None:
    """Safe to call at any time and from any number of workers."""
    while _send_next(channel_id) and not stopping.is_set():
        pass


def _send_next(channel_id: int) -> bool:
    """Returns whether to go on at once."""
    with leases.new_token() as token:
        with _database():
            now = clock.now()
            if not (channel := leases.take(channel_id, token, now)):
                return False
            if not (batch := _next_batch(channel, now)):
                leases.release(channel)
                return False
        started = time.monotonic()
        failure = Gone(str(channel.error)) if channel.disabled_at else attempt(channel, partial(_compose, batch, now))
        hangs = failure is not None and time.monotonic() - started > SLOW_FAILURE_S
        # Giving up on the record would mean sending again, so this waits for a database that is away.
        for _ in range(RECORD_TRIES):
            try:
                with _database():
                    record(channel, batch, failure)
                break
            except (OperationalError, InterfaceError):
                if stopping.wait(1):
                    raise
    return not (KINDS[channel.kind].digests or hangs)


def _next_batch(channel: Channel, now: datetime) -> list[Delivery]:
    owed = due(now).filter(channel=channel).order_by("rank", "next_try_at", "id")[:1]
    if KINDS[channel.kind].digests and owed.exists():
        # Whatever is waiting for a retry or a digest goes along.
        owed = channel.deliveries.filter(state=Delivery.State.PENDING).order_by("rank", "-alert_id")[:MAX_DIGEST]
    return list(owed.select_related("alert__tenant"))


def _compose(batch: Sequence[Delivery], now: datetime, channel: Channel) -> messages.Message:
    with _database():
        return messages.compose(channel, [delivery.alert for delivery in batch], now)


def attempt(channel: Channel, compose: Callable[[Channel], messages.Message]) -> Failure | None:
    try:
        KINDS[channel.kind].send(channel, vault.decrypt(channel.sealed_target), compose(channel))
    except Failure as failure:
        logger.warning("An alert was not delivered: %s", failure, extra={"channel": channel.pk})
        return failure
    except Exception:
        logger.exception("An alert could not be sent", extra={"channel": channel.pk})
        return Failure("Spendbrake could not send it. Its log has the cause.")
    return None


@transaction.atomic
def record(channel: Channel, batch: Sequence[Delivery], failure: Failure | None) -> None:
    """Ends the channel's lease, too."""
    now = clock.now()
    asked_s = min(failure.retry_after_s, GIVE_UP_AFTER.total_seconds()) if failure else 0
    pause_s = max(KINDS[channel.kind].gap_s, asked_s)
    changes: dict[str, object] = {"tried_at": now, "error": str(failure) if failure else None}
    result = changes | {"paused_until": now + timedelta(seconds=pause_s) if pause_s else None}
    if failure is None:
        result |= {"disabled_at": None, **_storm(channel, len(batch), now)}
    elif isinstance(failure, Gone) and not channel.disabled_at:
        result["disabled_at"] = now
    Channel.objects.filter(pk=channel.pk).update(**result)
    leases.release(channel)

    rows = Delivery.objects.filter(pk__in=[delivery.pk for delivery in batch], state=Delivery.State.PENDING)
    changes |= {"tries": F("tries") + 1, "first_tried_at": Coalesce("first_tried_at", Value(now))}
    if failure is None or isinstance(failure, PermanentFailure):
        rows.update(**changes, state=Delivery.State.FAILED if failure else Delivery.State.SENT, next_try_at=None)
    elif batch:
        expired = rows.filter(first_tried_at__lte=now - GIVE_UP_AFTER)
        expired.update(**changes, state=Delivery.State.FAILED, next_try_at=None)
        wait_s = max(back_off_s(min(delivery.tries for delivery in batch)), asked_s)
        rows.update(**changes, next_try_at=now + timedelta(seconds=wait_s))


def back_off_s(earlier_tries: int) -> float:
    return random.uniform(0.5, 1) * min(FIRST_RETRY_S << min(earlier_tries, 20), LONGEST_RETRY_S)


def _storm(channel: Channel, sent: int, now: datetime) -> dict[str, object]:
    if not (sent and KINDS[channel.kind].digests):
        return {}
    goes_on = channel.gathering_until and now < channel.gathering_until + LULL
    burst = min(sent + (channel.burst if goes_on else 0), STORM)
    return {"burst": burst, "gathering_until": now + GATHER if burst == STORM else now}


@contextmanager
def _database() -> Iterator[None]:
    """Hundreds of senders take turns at a few connections, and leave the rest of the pool to the sweep."""
    with _connections:
        try:
            yield
        finally:
            connection.close()
