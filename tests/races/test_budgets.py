from collections import Counter
from datetime import timedelta

import pytest

from tests.support.ledger import unique


@pytest.fixture
def tenant(nodes):
    return nodes[0].admin.post("/tenants", json={"slug": unique("race"), "daily_limit_usd": None}).json()["slug"]


def add_budget(client, tenant, period, **values):
    return client.post("/budgets", json={"tenant": tenant, "period": period, "limit_usd": "1", **values})


def reserve(client, tenant, **values):
    return client.post("/reservations", json={"tenant": tenant, "usd": "0.30", **values})


def statuses(replies):
    return Counter(reply.status_code for reply in replies)


def test_twenty_first_calls_of_a_user_share_one_dollar(nodes, at_once, tenant):
    add_budget(nodes[0].admin, tenant, "month", per="user")
    for user in "abcde":
        assert statuses(at_once(20, lambda client, _, u=user: reserve(client, tenant, user=u))) == {201: 3, 429: 17}


def test_a_budget_that_is_added_amid_calls_misses_none_of_them(nodes, at_once, tenant):
    def act(client, number):
        if number % 5 == 4:
            return [add_budget(client, tenant, "week", per="user", limit_usd="1000")]
        holds = [reserve(client, tenant, user="ada").json()["id"] for _ in range(4)]
        return [client.post(f"/reservations/{hold}/settle", json={"usd": "0.10"}) for hold in holds[1:]]

    assert statuses(reply for replies in at_once(10, act) for reply in replies) == {200: 24, 201: 1, 409: 1}
    (standing,) = nodes[1].admin.get(f"/tenants/{tenant}/budgets?user=ada").json()["results"]
    assert (standing["spent_usd"], standing["held_usd"]) == ("2.40", "2.40")


def test_racing_top_ups_with_one_key_count_once(nodes, at_once, tenant):
    path, once = f"/tenants/{tenant}/credits", {"Idempotency-Key": "invoice-1"}
    assert statuses(at_once(10, lambda client, _: client.post(path, json={"usd": 1}, headers=once))) == {201: 10}
    assert statuses(at_once(10, lambda client, _: client.post(path, json={"usd": "-0.40"}))) == {201: 2, 400: 8}


def test_calls_around_a_months_end_get_one_budget_on_each_side(nodes, at_once, tenant):
    node = nodes[0]
    add_budget(node.admin, tenant, "month")
    ((month_ends,),) = node.sql("SELECT date_trunc('month', now(), 'UTC') + interval '1 month'")
    node.clock.set(month_ends - timedelta(microseconds=1))

    def act(client, number):
        granted = [reserve(client, tenant) for _ in range(4)]
        if number == 0:
            node.clock.set(month_ends)
        return granted + [reserve(client, tenant) for _ in range(4)]

    try:
        assert statuses(reply for replies in at_once(12, act) for reply in replies) == {201: 6, 429: 90}
    finally:
        node.clock.reset()
    assert node.sql("SELECT count(*) FROM ledger_hold WHERE tenant_id = %s GROUP BY date", [tenant]) == [(3,), (3,)]
    node.command("verify")
