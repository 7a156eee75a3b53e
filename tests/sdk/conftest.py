import functools

import httpcore2
import pytest

from tests.sdk.flaky import FlakyProxy
from tests.sdk.world import Installation, World
from tests.support.server import Server

shared_tls = functools.cache(httpcore2.default_ssl_context)  # Each official client would load the certificate store.


@pytest.fixture(scope="session")
def installation(postgres, provider):
    """A server of our own, since `spendbrake-run` needs the providers named openai and anthropic."""
    with Server(postgres) as server, Installation(server, provider) as installed:
        yield installed


@pytest.fixture
def world(installation, monkeypatch):
    """A fresh tenant and feature, and the environment of a backend that uses them."""
    monkeypatch.setattr(httpcore2, "default_ssl_context", shared_tls)
    fresh = World(installation)
    for name, value in fresh.environment.items():
        monkeypatch.setenv(name, value)
    return fresh


@pytest.fixture
def flaky(installation):
    with FlakyProxy(installation.server) as proxy:
        yield proxy
