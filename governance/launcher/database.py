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
    return psycopg.connect(**parameters, autocommit=True)


@contextmanager
def schema_lock() -> Iterator[psycopg.Connection[Any]]:
    """Held to migrate or restore. It has a connection to itself, and goes with it."""
    with connect() as connection:
        connection.execute("SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0")
        connection.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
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
            version = connection.info.server_version // 10_000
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


def drop_connections() -> None:
    db.connection.close()
    db.connection.close_pool()  # type: ignore[attr-defined]
