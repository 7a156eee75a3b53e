"""Celery's default broker: PGMQ, in the ledger's own database."""

from typing import Any

from django.conf import settings
from kombu.transport import pgmq
from pgmq import PGMQueue
from psycopg_pool import ConnectionPool

from governance import config
from governance.celery import BROKER_TIMEOUT_S


class Queue(PGMQueue):  # type: ignore[no-untyped-call]
    def close(self) -> None:
        if self.pool:
            self.pool.close()  # PGMQ leaves open a pool that it was given.
        super().close()


class Transport(pgmq.Transport):
    def _create_pgmq_client(self) -> PGMQueue:
        # PGMQ's own reading of a URL drops a Unix socket's folder and every option, sslmode among them.
        options = settings.DATABASES["default"]["OPTIONS"]
        parameters = config.database_parameters(settings.DATABASE_URL) | {k: options[k] for k in options if k != "pool"}
        pool = ConnectionPool(
            kwargs=parameters, min_size=1, max_size=1, timeout=BROKER_TIMEOUT_S, reconnect_timeout=1, open=True
        )
        return Queue(conn_string=None, init_extension=False, pool=pool)

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        # Celery notices SIGTERM only between these calls, and would ask for two seconds.
        super().drain_events(connection, self.polling_interval)  # type: ignore[no-untyped-call]
