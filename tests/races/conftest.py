from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.support.server import Server


@pytest.fixture(scope="package")
def nodes(postgres):
    """Two servers on one database, each a process with a writer of its own."""
    with Server(postgres) as first, Server(postgres, beside=first) as second:
        yield first, second


@pytest.fixture
def at_once(nodes):
    """Calls `act(client, number)` that many times at the same moment, spread over both nodes."""

    def run(count, act):
        clients, barrier = [node.admin for node in nodes], Barrier(count)

        def one(number):
            barrier.wait()
            return act(clients[number % 2], number)

        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(one, range(count)))

    return run
