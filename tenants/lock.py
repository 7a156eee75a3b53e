"""The ledger lock, which orders every decision with every change to what decisions read."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import connection, transaction

from tenants import clock

TAKE_LOCK = "SELECT spendbrake_lock()"


@contextmanager
def ledger_lock() -> Iterator[datetime]:
    """A transaction that holds the lock; yields the time. Be quick: a waiter ends a holder after five seconds.

    Its commit waits until everything that it read is durable, even if it changes nothing.
    """
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(TAKE_LOCK)
        yield clock.now()


def wait_until_durable() -> None:
    """Returns once every commit so far is on the disk, and on the synchronous standby if there is one."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT spendbrake_wait_at_commit()")
