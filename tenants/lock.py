"""The ledger lock, which orders every decision with every change to what decisions read."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import connection, transaction

from tenants import clock

TAKE_LOCK = "SELECT spendbrake_lock()"


@contextmanager
def ledger_lock() -> Iterator[datetime]:
    """A transaction that holds the lock; yields the time. Be quick: a waiter ends a holder after five seconds."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(TAKE_LOCK)
        yield clock.now()
