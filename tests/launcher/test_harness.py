"""The fixtures that every other test leans on."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection

from tenants import clock as database_clock
from tenants.models import Heartbeat
from tests.support.postgres import sql

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def test_the_clock_stands_where_it_is_set_until_it_is_advanced(clock):
    clock.set(NOON)
    assert database_clock.now() == NOON
    clock.advance(90)
    assert database_clock.now() == NOON + timedelta(seconds=90)


def test_a_ticking_clock_runs_on_from_where_it_is_set(clock):
    clock.set(NOON, ticking=True)
    assert NOON < database_clock.now() < database_clock.now() < NOON + timedelta(minutes=2)


@pytest.mark.parametrize("role", ["supervisor", "worker"])
def test_a_committed_database_starts_fresh_and_is_seen_by_other_threads(clock, committed_db, role):
    def beat():
        Heartbeat.objects.create(role=role, at=database_clock.now())
        connection.close()

    clock.set(NOON)
    with ThreadPoolExecutor() as threads:
        threads.submit(beat).result()
    assert sql(committed_db, "SELECT role, at FROM tenants_heartbeat") == [(role, NOON)]


def test_nothing_of_those_tests_is_left_behind(db):
    assert not Heartbeat.objects.exists()
    assert database_clock.now() != NOON
