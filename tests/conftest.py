"""Fixtures for every test. Nothing here touches a real installation."""

import gc
import os
from contextlib import ExitStack, contextmanager

import hypothesis
import pytest
from django.conf import settings
from django.db import connection

from governance import config
from governance.launcher.database import drop_connections
from tests.support import waiting
from tests.support.clock import Clock
from tests.support.postgres import Postgres
from tests.support.server import Server, simulated_provider

hypothesis.settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("repeatable")

SHARED_POSTGRES = pytest.StashKey[Postgres]()


def pytest_collection_finish():
    gc.freeze()  # The SDKs and frameworks are a great many objects, which every collection would walk.


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return os.process_cpu_count() + 1  # Tests often wait for a server or a timeout.


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    """Under xdist, the controller starts one PostgreSQL for all its workers."""
    stash = node.config.stash
    if SHARED_POSTGRES not in stash:
        stash[SHARED_POSTGRES] = Postgres().__enter__()
        node.config.add_cleanup(stash[SHARED_POSTGRES].__exit__)
    node.workerinput["postgres"] = (stash[SHARED_POSTGRES].url, stash[SHARED_POSTGRES].prefix)


@pytest.fixture(scope="session")
def postgres(request):
    if hasattr(request.config, "workerinput"):
        yield Postgres.joining(*request.config.workerinput["postgres"])
    else:
        with Postgres() as own:
            yield own


def point_django_at(url):
    drop_connections()
    given = config.database_parameters(url)
    # Every thread's connection shares this one dictionary.
    connection.settings_dict["NAME"] = given.pop("dbname")
    connection.settings_dict.update(
        {name.upper(): given.pop(name, "") for name in ("user", "password", "host", "port")}
    )
    connection.settings_dict["OPTIONS"] = given | connection.settings_dict["OPTIONS"]
    settings.DATABASE_URL = os.environ["DATABASE_URL"] = url


@contextmanager
def django_on_new_database(postgres):
    before = settings.DATABASE_URL
    with postgres.database() as url:
        point_django_at(url)
        try:
            yield url
        finally:
            point_django_at(before)


@pytest.fixture(scope="session")
def django_db_setup(postgres):
    """The database behind pytest-django's `db`, which rolls each test back."""
    with django_on_new_database(postgres):
        yield


@pytest.fixture
def committed_db(request, postgres, django_db_setup, django_db_blocker):
    """A database for this test alone, with real commits that other threads see. Yields its URL."""
    assert "db" not in request.fixturenames, "Use either db or committed_db."
    with django_db_blocker.unblock(), django_on_new_database(postgres) as url:
        yield url


@pytest.fixture
def clock(request):
    """The clock of `committed_db` if the test uses that, and else of `db`."""
    request.getfixturevalue("committed_db" if "committed_db" in request.fixturenames else "db")

    def sql(statement):
        with connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else []

    return Clock(sql)


@pytest.fixture(scope="session")
def eventually():
    return waiting.eventually


@pytest.fixture(scope="session")
def server(postgres):
    """Shared: use tenants of your own, and leave the global switch, the ceiling and the clock as you found them."""
    with Server(postgres) as shared:
        yield shared


@pytest.fixture
def start_server(postgres):
    """Starts a Server that lasts for this test. Takes Server's options."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Server(postgres, **options))


@pytest.fixture(scope="session")
def provider():
    with simulated_provider() as url:
        yield url
