"""Sending channels what they are owed. Nothing is marked sent before it has been.

A statement costs more than a send, so a task loads and records for a group of channels at once. Each channel's sends
have a thread of their own, which never touches the database.
"""

import logging
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from queue import SimpleQueue

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import Prefetch, Q, QuerySet

from governance.alerts import leases, messages
from governance.alerts.forecast import Forecast, forecasts
from governance.alerts.kinds import KINDS
from governance.alerts.kinds.base import Failure, Gone
from governance.alerts.models import Channel, Delivery
from governance.alerts.recording import Try, record
from governance.ledger.models import Alert
from tenants import clock, vault

logger = logging.getLogger(__name__)

THREADS = 200  # Each starts when first needed, and mostly waits for a receiver.
MAX_DIGEST = 5000
EVENTS_PER_TURN = 100
TURN_S = 0.5  # A webhook's backlog is then looked at afresh, for anything more pressing.
SLOW_FAILURE_S = 5  # A channel that fails so slowly gives up its thread after each try.
RECORD_EVERY_S = 0.05
RECORD_TRIES = 600  # About a second apart.

# Once a digest is due, whatever is waiting for a retry or a later digest goes along.
_OWED = f"""
SELECT owed.* FROM unnest(%(digesting)s::bigint[]) AS channel (id), LATERAL (
    SELECT * FROM alerts_delivery WHERE channel_id = channel.id AND state = 'pending'
    ORDER BY rank, alert_id DESC LIMIT {MAX_DIGEST}
) owed UNION ALL
SELECT owed.* FROM unnest(%(others)s::bigint[]) AS channel (id), LATERAL (
    SELECT * FROM alerts_delivery WHERE channel_id = channel.id AND state = 'pending' AND next_try_at <= %(now)s
    ORDER BY rank, next_try_at, id LIMIT {EVENTS_PER_TURN}
) owed
"""

Turns = dict[Future[bool], int]  # Whether to go on at once, for each channel's id.

stopping = threading.Event()
_threads = ThreadPoolExecutor(THREADS, "send")
_connections = threading.BoundedSemaphore(4)


def due(now: datetime) -> QuerySet[Delivery]:
    not_gathering = Q(rank__lt=Delivery.Rank.ORDINARY) | leases.passed("channel__gathering_until", now)
    return Delivery.objects.filter(not_gathering, state=Delivery.State.PENDING, next_try_at__lte=now)


def deliver(*, channel_ids: Sequence[int]) -> None:
    """Safe to call at any time and from any number of workers."""
    tries: SimpleQueue[Try] = SimpleQueue()
    with leases.new_token() as token:
        turns = _start(channel_ids, token, tries)
        while turns:
            ended = {turns.pop(turn): turn.result() for turn in wait(turns, RECORD_EVERY_S).done}
            if ended or not tries.empty():
                _record([tries.get() for _ in range(tries.qsize())], list(ended), token)
            if (again := [pk for pk, goes_on in ended.items() if goes_on]) and not stopping.is_set():
                with suppress(OperationalError, InterfaceError):  # The other turns must still be recorded.
                    turns |= _start(again, token, tries)


def _start(channel_ids: Sequence[int], token: uuid.UUID, tries: SimpleQueue[Try]) -> Turns:
    with _transaction():
        now = clock.now()
        channels = leases.take(channel_ids, token, now)
        owed = _owed(channels, now)
        if idle := [channel.pk for channel in channels if channel.pk not in owed]:
            leases.release(idle, token)
        told = (owed[c.pk][: messages.IN_FULL if KINDS[c.kind].digests else None] for c in channels if c.pk in owed)
        ahead = forecasts({delivery.alert for deliveries in told for delivery in deliveries}, now)
    return {_threads.submit(_turn, c, owed[c.pk], ahead, now, tries): c.pk for c in channels if c.pk in owed}


def _owed(channels: Sequence[Channel], now: datetime) -> dict[int, list[Delivery]]:
    """By channel, the most pressing first."""
    digesting = due(now).filter(channel__in=[channel.pk for channel in channels if KINDS[channel.kind].digests])
    parameters = {
        "digesting": list(digesting.values_list("channel_id", flat=True).distinct()),
        "others": [channel.pk for channel in channels if not KINDS[channel.kind].digests],
        "now": now,
    }
    with_alerts = Prefetch("alert", Alert.objects.select_related("tenant"))
    owed = defaultdict(list)
    for delivery in Delivery.objects.raw(_OWED, parameters).prefetch_related(with_alerts):
        owed[delivery.channel_id].append(delivery)
    return owed


def _turn(
    channel: Channel, owed: list[Delivery], ahead: Mapping[int, Forecast], now: datetime, tries: SimpleQueue[Try]
) -> bool:
    """One digest, or some events one after another. Returns whether to go on at once."""
    if channel.disabled_at:
        tries.put(Try(channel, owed, Gone(str(channel.error))))
        return True
    digests, started = KINDS[channel.kind].digests, time.monotonic()
    for batch in [owed] if digests else ([delivery] for delivery in owed):
        if stopping.is_set():
            return False
        alerts = [delivery.alert for delivery in batch]
        failure = attempt(channel, partial(messages.compose, alerts=alerts, ahead=ahead, now=now))
        tries.put(Try(channel, batch, failure))
        taken_s = time.monotonic() - started
        if failure and (failure.retry_after_s or taken_s > SLOW_FAILURE_S):
            return False
        if taken_s > TURN_S or isinstance(failure, Gone):
            break
    return not digests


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


def _record(tries: Sequence[Try], ended: Sequence[int], token: uuid.UUID) -> None:
    """Giving up would mean sending again, so this waits for a database that is away."""
    for left in reversed(range(RECORD_TRIES)):
        try:
            with _transaction():
                record(tries)
                leases.release(ended, token)
            return
        except OperationalError, InterfaceError:
            if stopping.wait(1) or not left:
                raise


@contextmanager
def _transaction() -> Iterator[None]:
    """Tasks take turns at a few connections, and leave the rest of the pool to the sweep."""
    with _connections:
        try:
            with transaction.atomic():
                yield
        finally:
            connection.close()
