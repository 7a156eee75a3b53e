"""One sender at a time for each channel, over all nodes. That is what keeps its rate, and prevents duplicates.

A lease is not a lock, so no connection is held while a receiver hangs. The sweep renews this process's leases,
and those of a process that died run out.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from governance.alerts.models import Channel

LEASE = timedelta(seconds=20)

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


def senders() -> int:
    return len(_tokens)


def take(channel_id: int, token: uuid.UUID, now: datetime) -> Channel | None:
    taken = free_channels(now).filter(pk=channel_id).update(lease=token, leased_until=now + LEASE, woken_at=None)
    return Channel.objects.filter(pk=channel_id).first() if taken else None


def release(channel: Channel) -> None:
    Channel.objects.filter(pk=channel.pk, lease=channel.lease).update(lease=None, leased_until=None)


def renew(now: datetime) -> None:
    Channel.objects.filter(lease__in=_tokens.copy()).update(leased_until=now + LEASE)
