"""One sender at a time for each channel, over all nodes. That is what keeps its rate, and prevents duplicates.

A lease is not a lock, so no connection is held while a receiver hangs. The sweep renews this process's leases,
and those of a process that died run out.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet

from governance.alerts.models import Channel

LEASE = timedelta(seconds=20)
RENEW_AFTER = timedelta(seconds=3)

_tokens: set[uuid.UUID] = set()


def passed(field: str, moment: datetime) -> Q:
    return Q(**{field: None}) | Q(**{f"{field}__lte": moment})


def free_channels(now: datetime) -> QuerySet[Channel]:
    return Channel.objects.filter(passed("leased_until", now), passed("paused_until", now))


@contextmanager
def new_token() -> Iterator[uuid.UUID]:
    """A lease taken with it is renewed until the block ends."""
    token = uuid.uuid4()
    _tokens.add(token)
    try:
        yield token
    finally:
        _tokens.remove(token)


def held() -> QuerySet[Channel]:
    """By this process."""
    return Channel.objects.filter(lease__in=_tokens.copy())


def take(channel_ids: Sequence[int], token: uuid.UUID, now: datetime) -> list[Channel]:
    """Those of them that are free."""
    with transaction.atomic(savepoint=False):
        taken = list(free_channels(now).filter(pk__in=channel_ids).order_by("pk").select_for_update(no_key=True))
        rows = Channel.objects.filter(pk__in=[channel.pk for channel in taken])
        rows.update(lease=token, leased_until=now + LEASE, woken_at=None)
    return taken


def release(channel_ids: Sequence[int], token: uuid.UUID) -> None:
    Channel.objects.filter(pk__in=channel_ids, lease=token).update(lease=None, leased_until=None)


def renew(now: datetime) -> None:
    ageing = held().filter(leased_until__lt=now + LEASE - RENEW_AFTER)
    with transaction.atomic():  # Waiting for a row that is being recorded could deadlock.
        unlocked = list(ageing.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))
        Channel.objects.filter(pk__in=unlocked).update(leased_until=now + LEASE)
