"""Reaches the configured database, private or external, before Django is set up."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django import db

from governance import config
from governance.launcher import programs
from governance.launcher.cluster import Cluster
from governance.launcher.errors import LaunchError

SCHEMA_LOCK = 1396851020  # Beside the ledger lock's number.
POOLER_TRIALS = 10


def describe() -> str:
    """Names the database without its password."""
    if not config.text("DATABASE_URL"):
        return f"the private database in {config.data_dir()}"
    given = config.database_parameters(config.database_url())
    place = ":".join(str(given[part]) for part in ("host", "port") if part in given) or "this machine"
    return f"the database {given['dbname']} on {place} (DATABASE_URL)"


def connect() -> psycopg.Connection[Any]:
    """Outside Django's pool, which would report only a time-out and not its cause."""
    parameters: dict[str, Any] = {"connect_timeout": 5} | config.database_parameters(config.database_url())
    return psycopg.connect(**parameters, autocommit=True, prepare_threshold=None)


@contextmanager
def schema_lock() -> Iterator[psycopg.Connection[Any]]:
    """Held to migrate or restore. It belongs to a transaction, so that not even a pooler can keep it afterwards."""
    with connect() as connection, connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")  # To see what the last holder did.
        for timeout in ("statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"):
            connection.execute(f"SET LOCAL {timeout} = 0")
        connection.execute(f"SELECT pg_advisory_xact_lock({SCHEMA_LOCK})")  # A parameter would leave a snapshot open.
        yield connection


def is_installed() -> bool:
    with connect() as connection:
        if not connection.execute("SELECT WHERE to_regclass('tenants_installation') IS NOT NULL").rowcount:
            return False
        return connection.execute("SELECT FROM tenants_installation").rowcount > 0


@contextmanager
def reached(*, create: bool) -> Iterator[Cluster | None]:
    """Yields the private cluster, running, or None for an external database that answers."""
    if config.text("DATABASE_URL"):
        with connect() as connection:
            version, pooled = connection.info.server_version // 10_000, _shares_its_session(connection)
        if pooled:
            raise LaunchError(
                "DATABASE_URL is a pooler in transaction or statement mode, and Spendbrake needs sessions of its own. "
                "Connect straight to PostgreSQL, or set pool_mode = session."
            )
        if version < programs.OLDEST_VERSION:
            raise LaunchError(f"DATABASE_URL is PostgreSQL {version}; {programs.OLDEST_VERSION} or later is needed.")
        yield None
        return
    cluster = Cluster(config.data_dir())
    if not create and not cluster.exists:
        raise LaunchError(
            f"There is no database in {cluster.folder}. Run this as the user that runs `spendbrake serve`, "
            "with the same SPENDBRAKE_DATA_DIR or DATABASE_URL."
        )
    with cluster:
        yield cluster


def _shares_its_session(connection: psycopg.Connection[Any]) -> bool:
    """Whether a pooler moves this connection between server processes, or gives its process to others."""

    def process(of: psycopg.Connection[Any]) -> int:
        return int(of.execute("SELECT pg_backend_pid()").fetchall()[0][0])

    ours = process(connection)
    if ours == connection.info.backend_pid:  # A pooler makes this number up.
        return False
    with connect() as other:
        return any(process(other) == ours or process(connection) != ours for _ in range(POOLER_TRIALS))


def drop_connections() -> None:
    db.connection.close()
    db.connection.close_pool()  # type: ignore[attr-defined]
