"""Signed-in clients, one for each role. They use `committed_db` if the test does, and else `db`."""

import pytest

from governance.ledger.features import create_key
from tests.console.pages import signed_in
from tests.support.ledger import Admin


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


@pytest.fixture
def api(database):
    """The API, with an admin key."""
    return Admin(create_key(actor="test", role="admin")[1])
