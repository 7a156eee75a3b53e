"""For the tests that run real servers, each with its own Celery worker."""

import secrets
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from standardwebhooks import Webhook

from tests.support.server import is_listening
from tests.support.waiting import eventually


class Customer:
    """A new tenant, with channels of its own."""

    def __init__(self, server, limit="10"):
        self.api, self.slug = server.admin, f"acme-{secrets.token_hex(4)}"
        self.api.post("/tenants", json={"slug": self.slug, "daily_limit_usd": limit}).raise_for_status()

    def channel(self, kind, target):
        body = {"kind": kind, "target": target, "tenant": self.slug}
        return self.api.post("/channels", json=body).raise_for_status().json()

    def email(self):
        return self.channel("email", f"{self.slug}@example.com")["target"]

    def reserve(self, usd):
        return self.api.post("/reservations", json={"tenant": self.slug, "usd": usd}).raise_for_status().json()["id"]

    def settle(self, hold, usd, api=None):
        (api or self.api).post(f"/reservations/{hold}/settle", json={"usd": usd}).raise_for_status()

    def spend(self, usd):
        self.settle(self.reserve(usd), usd)

    def alerts(self):
        return self.api.get("/alerts", params={"tenant": self.slug}).json()["results"]

    def wait_until_sent(self, count):
        def states():
            return [delivery["state"] for alert in self.alerts() for delivery in alert["deliveries"]]

        eventually(lambda: states() == ["sent"] * count, 60, every_s=0.1)


def add_tenants(server, prefix, count):
    """Each with a limit of $1. Returns their slugs."""
    slugs = [f"{prefix}-{number}" for number in range(count)]
    server.add_tenants(slugs, 1, alert_percents=[100])
    return slugs


def overspend(server, slugs):
    """Raises an alert for each of those tenants, all at once. Returns when each was committed."""

    def refused_at(slug):
        assert server.admin.post("/reservations", json={"tenant": slug, "usd": "2"}).status_code == 402
        return time.monotonic()

    with ThreadPoolExecutor(8) as threads:
        return dict(zip(slugs, threads.map(refused_at, slugs), strict=True))


def check_delivery(server, slack, mail):
    """The test that every broker must pass. Slack answers 500, then 200."""
    customer, hook, endpoint = Customer(server), slack.hook(500), slack.endpoint()
    address, secret = customer.email(), customer.channel("webhook", endpoint.url)["secret"]
    customer.channel("slack", hook.url)
    customer.spend("8")
    customer.wait_until_sent(3)
    headline = f"{customer.slug} reached 80% of its daily limit: $8.00 of $10.00"
    assert [message["Subject"] for message in mail.inbox(address)] == [f"[Spendbrake] {headline}"]
    assert (len(hook.tries), [text.splitlines()[0] for text in hook.texts]) == (2, [headline])
    assert [Webhook(secret).verify(post.body, post.headers)["data"]["headline"] for post in endpoint.tries] == [
        headline
    ]


def check_outage(start_server, slack, mail, *, url, running):
    """Delivers on the broker at `url`, and again after it has been away. `running()` runs it for a block."""
    with running():
        server = start_server(roles="web,supervisor,worker", env={"EMAIL_URL": mail.url, "SPENDBRAKE_BROKER_URL": url})
        check_delivery(server, slack, mail)
    customer, hook = Customer(server), slack.hook()
    customer.channel("slack", hook.url)
    customer.spend("8")
    eventually(lambda: customer.alerts()[0]["deliveries"])
    customer.spend("1")
    assert hook.tries == []
    with running():
        customer.wait_until_sent(1)
        assert len(hook.accepted) == 1
        assert server.sql("SELECT queue_name FROM pgmq.meta") == []
        assert server.stop() == 0


@contextmanager
def program(command, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None, 90)
            assert process.poll() is None, f"{command[0]} did not start."
            yield
        finally:
            process.terminate()
