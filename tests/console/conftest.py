"""Signed-in clients, one for each role. They use `committed_db` if the test does, and else `db`."""

import pytest

from tests.console.pages import signed_in


@pytest.fixture
def database(request):
    request.getfixturevalue("committed_db" if "committed_db" in request.fixturenames else "db")


@pytest.fixture
def viewer(database):
    return signed_in("viewer")


@pytest.fixture
def operator(database):
    return signed_in("operator")


@pytest.fixture
def admin(database):
    return signed_in("admin")
