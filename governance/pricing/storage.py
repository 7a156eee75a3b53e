"""Writes many prices quickly: the ledger waits while they go in."""

from collections.abc import Iterable

from django.db import connection
from psycopg.types.json import Jsonb

from governance.pricing.models import Price

COLUMNS = [field.name for field in Price._meta.fields if not field.primary_key]


def insert_prices(prices: Iterable[Price]) -> None:
    """The objects get no ids."""
    with connection.cursor() as cursor, cursor.copy(f"COPY pricing_price ({', '.join(COLUMNS)}) FROM STDIN") as copy:
        for price in prices:
            values = (getattr(price, column) for column in COLUMNS)
            copy.write_row([Jsonb(value) if isinstance(value, dict) else value for value in values])
