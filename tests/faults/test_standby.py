"""Repeats, while the synchronous standby has not got what they repeat."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.faults.standby import Replicated
from tests.support.postgres import sql
from tests.support.server import Server

WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
INTERRUPTIONS = ("pg_terminate_backend", "pg_cancel_backend")


@pytest.fixture(scope="module")
def pair():
    with Replicated() as postgres, Server(database_url=postgres.front.url, roles="web") as server:
        server.admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": None})
        yield postgres, server


def changes(server):
    """One of each kind of request whose repeat finds its work done."""

    def made(path, **body):
        return server.admin.post(path, json=body).json()["id"]

    holds = [made("/reservations", tenant="acme", usd="1") for _ in range(2)]
    stopped, resumed, finished = (made("/runs", tenant="acme") for _ in range(3))
    made(f"/runs/{resumed}/stop")
    made(f"/runs/{resumed}/decision", action="resume")
    server.admin.put("/switches/feature/coding-agent", json={"engaged": True, "reason": "For its alert"})
    server.admin.post("/tenants", json={"slug": "small", "daily_limit_usd": "1"})
    service = server.client(server.admin.post("/keys", json={"role": "service"}).json()["key"])
    overrun = made("/reservations", tenant="small", usd="0")
    service.post(f"/reservations/{overrun}/settle", json={"usd": "2"})
    return [
        ("POST", f"/reservations/{holds[0]}/settle", {"usd": "1"}),
        ("POST", f"/reservations/{holds[1]}/release", {}),
        ("POST", "/reservations", {"tenant": "acme", "usd": "1"}),
        ("POST", "/runs", {"tenant": "acme"}),
        ("POST", f"/runs/{stopped}/stop", {}),
        ("POST", f"/runs/{resumed}/claim", {}),
        ("POST", f"/runs/{finished}/finish", {}),
        ("DELETE", f"/keys/{made('/keys', role='service')}", None),
        ("POST", "/tenants", {"slug": "new", "daily_limit_usd": None}),
        ("POST", f"/alerts/{server.admin.get('/alerts').json()['results'][0]['id']}/acknowledge", {}),
        ("POST", f"/reservations/{overrun}/confirm", {}),
        ("POST", "/budgets", {"tenant": "acme", "period": "month", "limit_usd": "50"}),
        ("POST", "/tenants/small/credits", {"usd": "5"}),
        ("PUT", "/switches/tenant/acme", {"engaged": True, "reason": "A drill"}),
    ]


def test_no_repeat_is_acknowledged_before_the_standby_has_its_work(pair, eventually, subtests):
    postgres, server = pair

    def send(method, path, body):
        return server.admin.request(method, path, json=body, headers={"Idempotency-Key": path})

    with ThreadPoolExecutor(1) as pool:
        for change in changes(server):
            with subtests.test(change[1]):
                with postgres.stalled():
                    # Each interruption leaves a commit that only the primary has. The writer then tries again by
                    # itself, and we do for Django.
                    sent = pool.submit(send, *change)
                    for function in (*INTERRUPTIONS, None):
                        while not sql(postgres.url, WAITING):
                            if sent.done():
                                assert sent.result().status_code == 503
                                sent = pool.submit(send, *change)
                        if function:
                            (waiter,) = sql(postgres.url, WAITING)
                            started = "SELECT xact_start FROM pg_stat_activity WHERE pid = %s"
                            before = sql(postgres.url, started, waiter)
                            postgres.interrupt_commits(function)
                            eventually(lambda: sql(postgres.url, started, waiter) != before, every_s=0.005)  # noqa: B023
                while (status := sent.result().status_code) == 503:
                    sent = pool.submit(send, *change)
                assert status < 300 or (status == 409 and change[1] in ("/tenants", "/budgets"))


def test_an_apply_that_finds_nothing_to_change_waits_for_the_standby(pair, eventually, tmp_path):
    postgres, server = pair
    (file := tmp_path / "same.yaml").write_text("tenants: [{slug: acme}]")
    with ThreadPoolExecutor(1) as pool:
        with postgres.stalled():
            applied = pool.submit(server.command, "apply", file)
            eventually(lambda: applied.done() or sql(postgres.url, f"{WAITING} AND query LIKE '%%wait_at_commit%%'"))
            assert not applied.done()
        assert "No changes" in applied.result().stdout


def test_while_the_standby_is_away_health_and_a_kill_say_so(pair, eventually):
    postgres, server = pair
    kill = {"url": "/switches/global", "json": {"engaged": False}}
    with postgres.without_standby(), ThreadPoolExecutor(1) as pool:
        health = pool.submit(httpx2.get, f"{server.url}/healthz", timeout=30)
        eventually(lambda: sql(postgres.url, WAITING))
        began, refused = time.monotonic(), server.admin.put(**kill)
        assert (refused.status_code, health.result().status_code) == (503, 503)
        assert "synchronous standby" in refused.json()["detail"] and time.monotonic() - began < 20
    eventually(lambda: httpx2.get(f"{server.url}/healthz", timeout=30).status_code == 200)
