"""The demo's history, scaled up: 10,000 tenants, a million runs and users, and over ten million holds.

`python -m tests.benchmarks.big DATABASE_URL` seeds one to keep, which benchmarks use if BIG_DATABASE_URL names it.
"""

import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support.postgres import SECRET_KEY, SPENDBRAKE, clean_environment, sql

BIG = {"tenants": 10_000, "runs": 1_000_000, "waiting": 2000, "live": 2000, "users": 100_000}
TABLES = ["ledger_hold", "ledger_run", "ledger_runevent", "ledger_usagetotal", "ledger_usertotal", "ledger_daytotal"]

# Each index of the large tables, as the statements that drop it and make it again.
_INDEXES = """
SELECT CASE WHEN c.oid IS NULL THEN format('DROP INDEX %%s', indexrelid::regclass)
        ELSE format('ALTER TABLE %%s DROP CONSTRAINT %%I', indrelid::regclass, conname) END,
    CASE WHEN c.oid IS NULL THEN pg_get_indexdef(indexrelid)
        ELSE format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', indrelid::regclass, conname, pg_get_constraintdef(c.oid))
    END
FROM pg_index LEFT JOIN pg_constraint c ON conindid = indexrelid AND conrelid = indrelid
WHERE indrelid IN (SELECT to_regclass(name) FROM unnest(%s::text[]) name)
"""
_LOAD = "import django; django.setup(); from governance.demo.history import Size, load; load(Size(**{size}))"


def seed(database_url, size=BIG):
    """Into a database with no tenants, migrated or not. `size={}` is the demo's."""
    env = environment(database_url)
    subprocess.run([SPENDBRAKE, "prepare"], env=env, check=True)
    with without_indexes(database_url):
        subprocess.run([sys.executable, "-c", _LOAD.format(size=size)], env=env, check=True)
    sql(database_url, "VACUUM ANALYZE")


@contextmanager
def database(postgres):
    """Yields the URL of the one that is kept, or else of one seeded for the occasion."""
    if kept := os.environ.get("BIG_DATABASE_URL"):
        yield kept
        return
    with postgres.database() as url:
        seed(url)
        yield url


def environment(database_url):
    """For a process that sets Django up on that database."""
    ours = {"DATABASE_URL": database_url, "SPENDBRAKE_SECRET_KEY": SECRET_KEY, "SPENDBRAKE_LOG_LEVEL": "warning"}
    return clean_environment() | ours | {"DJANGO_SETTINGS_MODULE": "governance.settings"}


@contextmanager
def without_indexes(database_url):
    indexes = sql(database_url, _INDEXES, [TABLES])
    sql(database_url, "; ".join(drop for drop, _ in indexes))
    try:
        yield
    finally:
        sql(database_url, "; ".join(["SET maintenance_work_mem = '1GB'", *(create for _, create in indexes)]))


if __name__ == "__main__":
    seed(sys.argv[1])
