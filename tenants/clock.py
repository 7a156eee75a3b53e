"""The database's clock, which every node shares. Tests replace the SQL function `spendbrake_now`."""

from datetime import datetime

from django.db import connection


def now() -> datetime:
    with connection.cursor() as cursor:
        cursor.execute("SELECT spendbrake_now()")
        moment: datetime = cursor.fetchone()[0]
    return moment
