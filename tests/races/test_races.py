import time
from collections import Counter
from decimal import Decimal

import pytest

from tests.support.ledger import unique


@pytest.fixture
def admin(nodes):
    return nodes[0].admin


def new_tenant(admin, limit, **values):
    return admin.post("/tenants", json={"slug": unique("race"), "daily_limit_usd": limit, **values}).json()["slug"]


def reserve(client, tenant, usd, **options):
    return client.post("/reservations", json={"tenant": tenant, "usd": usd}, **options)


def settle(client, hold, usd):
    return client.post(f"/reservations/{hold.json()['id']}/settle", json={"usd": usd})


def statuses(replies):
    return Counter(reply.status_code for reply in replies)


def test_twenty_reserves_of_thirty_cents_against_a_dollar_with_no_day_row_grant_three(admin, at_once):
    for _ in range(5):
        tenant = new_tenant(admin, "1")
        assert statuses(at_once(20, lambda client, _, slug=tenant: reserve(client, slug, "0.30"))) == {201: 3, 429: 17}


def test_one_of_two_reserves_gets_the_last_cent(admin, at_once):
    for _ in range(10):
        tenant = new_tenant(admin, "1")
        settle(admin, reserve(admin, tenant, "0.99"), "0.99")
        assert statuses(at_once(2, lambda client, _, slug=tenant: reserve(client, slug, "0.01"))) == {201: 1, 429: 1}


def test_interleaved_pairs_on_two_tenants_and_the_ceiling_add_up_exactly(admin, at_once):
    tenants = [new_tenant(admin, "100"), new_tenant(admin, "100")]
    before = Decimal(admin.patch("/global", json={"daily_limit_usd": "1000"}).json()["today"]["spent_usd"])

    def pairs(client, number):
        return [settle(client, reserve(client, tenants[(number + n) % 2], "0.01"), "0.01") for n in range(10)]

    assert statuses(reply for replies in at_once(20, pairs) for reply in replies) == {200: 200}
    assert Decimal(admin.get("/global").json()["today"]["spent_usd"]) - before == 2


def test_racing_duplicates_make_one_hold_and_one_charge(admin, at_once):
    tenant = new_tenant(admin, None)
    holds = at_once(10, lambda client, _: reserve(client, tenant, "1", headers={"Idempotency-Key": "once"}))
    assert len({hold.json()["id"] for hold in holds}) == 1
    assert statuses(at_once(10, lambda client, _: settle(client, holds[0], "0.40"))) == {200: 10}
    today = admin.get(f"/tenants/{tenant}").json()["today"]
    assert (today["spent_usd"], today["held_usd"]) == ("0.40", "0.00")


def test_racing_settles_raise_one_alert(admin, at_once):
    tenant = new_tenant(admin, "10")
    settle(admin, reserve(admin, tenant, "7.90"), "7.90")
    holds = [reserve(admin, tenant, "0.20") for _ in range(6)]
    at_once(6, lambda client, number: settle(client, holds[number], "0.20"))
    assert [alert["kind"] for alert in admin.get(f"/alerts?tenant={tenant}").json()["results"]] == ["threshold"]


def test_no_request_sent_after_a_kill_was_acknowledged_is_granted_by_either_node(admin, at_once):
    tenant, acknowledged = new_tenant(admin, None), []

    def act(client, number):
        if number == 0:
            time.sleep(0.2)
            client.put(f"/switches/tenant/{tenant}", json={"engaged": True, "reason": "A race"})
            return acknowledged.append(True)
        while not acknowledged:
            reserve(client, tenant, "0.01")
        return reserve(client, tenant, "0.01").json()["code"]

    assert set(at_once(9, act)[1:]) == {"kill_switch"}


def test_sub_agents_share_a_runs_steps_and_one_decision_and_one_claim_win(admin, at_once):
    run = admin.post("/runs", json={"tenant": new_tenant(admin, None), "limits": {"max_steps": 5}}).json()
    as_run, path = {"headers": {"Authorization": f"Bearer {run['credential']}"}}, f"/runs/{run['id']}"
    assert statuses(at_once(12, lambda client, _: reserve(client, None, "0.01", **as_run))) == {201: 5, 402: 1, 401: 6}
    resume = {"action": "resume", "limits": {"max_steps": 9}}
    assert statuses(at_once(4, lambda client, _: client.post(f"{path}/decision", json=resume))) == {200: 1, 409: 3}
    assert statuses(at_once(8, lambda client, _: client.post(f"{path}/claim"))) == {200: 1, 409: 7}


def test_racing_starts_keep_to_the_users_rate_and_join_on_their_key(admin, at_once):
    start = {"tenant": new_tenant(admin, None, runs_per_user_per_minute=3), "user": "u"}
    joined = at_once(8, lambda client, _: client.post("/runs", json=start, headers={"Idempotency-Key": "job"}))
    assert len({run.json()["id"] for run in joined}) == 1
    assert statuses(at_once(8, lambda client, _: client.post("/runs", json=start))) == {201: 2, 429: 6}
