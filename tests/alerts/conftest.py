import pytest
from django.db import connection

from governance.alerts import sending, sweeping
from tests.support.ledger import admin
from tests.support.slack import Slack
from tests.support.smtp import MailServer

__all__ = ["admin"]


@pytest.fixture(scope="session")
def slack():
    with Slack() as server:
        yield server


@pytest.fixture(scope="session")
def mail_server():
    with MailServer() as server:
        yield server


@pytest.fixture
def mail(mail_server, settings):
    settings.MAILERS = {"default": {"OPTIONS": {"host": "127.0.0.1", "port": mail_server.port}}}
    return mail_server


@pytest.fixture
def sweep(admin, clock, monkeypatch):
    """Moves the clock on, and does here what beat and a worker would do then."""
    monkeypatch.setattr(connection, "close", lambda: None)  # That would end the test's transaction.

    def run(after_s=1):
        clock.advance(after_s)
        sweeping.route(now=clock.now())
        sending.deliver(channel_ids=sweeping.channels_to_wake(now=clock.now()))

    return run


@pytest.fixture
def add_channel(admin):
    return lambda kind, target, **more: admin.ok("POST", "/channels", {"kind": kind, "target": target, **more})


@pytest.fixture
def hook(slack, add_channel):
    """Makes a Slack channel. It takes any rate, since these tests move the clock instead of waiting."""

    def make(*script, **more):
        made = slack.hook(*script, gap_s=0)
        made.channel = add_channel("slack", made.url, **more)
        return made

    return make


@pytest.fixture
def endpoint(slack, add_channel):
    """Makes a webhook channel."""

    def make(*script, **more):
        made = slack.endpoint(*script)
        made.channel = add_channel("webhook", made.url, **more)
        return made

    return make
