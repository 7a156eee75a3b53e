"""Three nodes, each with its own worker and beat, on the default broker."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest

from tests.alerts.live import Customer, add_tenants, check_delivery, overspend
from tests.support.server import Server
from tests.support.slack import HANG
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def nodes(postgres, mail_server):
    options = {"roles": "web,supervisor,worker", "env": {"EMAIL_URL": mail_server.url}}
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        first = stack.enter_context(Server(postgres, **options))
        others = [threads.submit(stack.enter_context, Server(beside=first, **options)) for _ in range(2)]
        # Noon, so that no test straddles a midnight by chance.
        first.clock.set(first.clock.now().replace(hour=12) + timedelta(days=1), ticking=True)
        assert first.admin_key
        started = [first, *(other.result() for other in others)]
        yield started
        assert list(threads.map(Server.stop, started)) == [0, 0, 0]


def test_slack_answers_500_then_200_and_each_channel_gets_the_alert_once(nodes, slack, mail_server):
    check_delivery(nodes[0], slack, mail_server)


def test_three_processes_cross_80_percent_and_restart_with_one_message_each(nodes, slack, mail_server):
    customer, hook = Customer(nodes[0]), slack.hook()
    address = customer.email()
    customer.channel("slack", hook.url)
    customer.spend("7.90")
    holds = [customer.reserve("0.20") for _ in nodes]
    with ThreadPoolExecutor() as threads:
        list(threads.map(customer.settle, holds, ["0.20"] * 3, [node.admin for node in nodes]))
        eventually(lambda: hook.tries)
        list(threads.map(Server.restart, nodes))
    customer.spend("0.20")
    customer.spend("1.30")  # Whatever was going to be repeated would come before this alert, or with it.
    customer.wait_until_sent(4)
    subjects = [message["Subject"] for message in mail_server.inbox(address)]
    for texts in (subjects, hook.texts):
        assert [re.findall("reached (80%|its daily limit)", text) for text in texts] == [["80%"], ["its daily limit"]]


def test_each_tenant_alerts_anew_each_day_and_only_for_settled_spend(nodes, slack):
    x, y, hook = Customer(nodes[0]), Customer(nodes[0]), slack.endpoint()
    for customer in (x, y):
        customer.channel("webhook", hook.url)
    x.spend("7")
    x.settle(x.reserve("2.00"), "0.10")
    assert x.alerts() == []
    x.settle(x.reserve("0.50"), "1.00")
    x.wait_until_sent(1)
    nodes[0].clock.advance(86_400)
    x.spend("8")
    y.spend("8")
    x.wait_until_sent(2)
    y.wait_until_sent(1)
    days = {(post.json["data"]["tenant"], post.json["data"]["date"]) for post in hook.tries}
    assert len(hook.tries) == len(days) == 3


def test_hanging_channels_delay_no_other_and_killed_workers_lose_nothing(nodes, slack):
    customer, stuck, healthy = Customer(nodes[0]), [slack.endpoint(HANG) for _ in range(20)], slack.endpoint()
    for endpoint in (*stuck, healthy):
        customer.channel("webhook", endpoint.url)
    customer.spend("8")
    eventually(lambda: all(endpoint.tries for endpoint in stuck))
    eventually(lambda: any(delivery["state"] == "sent" for delivery in customer.alerts()[0]["deliveries"]))
    assert healthy.accepted
    for pid in (pid for node in nodes for pid in node.pids("worker")):
        os.kill(pid, signal.SIGKILL)
    customer.spend("0.10")
    nodes[0].clock.advance(20)  # The dead workers' leases run out.
    customer.wait_until_sent(21)
    assert len(healthy.tries) == 1
    for endpoint in stuck:
        assert endpoint.accepted and len({post.headers["webhook-id"] for post in endpoint.tries}) == 1


def test_a_thousand_tenants_at_once_stay_within_slacks_rate(nodes, slack):
    node, hook = nodes[0], slack.hook()
    eventually(lambda: node.sql("SELECT count(*) FROM ledger_alert WHERE routed_at IS NULL") == [(0,)])
    channel = node.admin.post("/channels", json={"kind": "slack", "target": hook.url}).json()
    overspend(node, add_tenants(node, "storm", 1000))
    node.admin.put("/switches/tenant/storm-1", json={"engaged": True, "reason": "a storm"}).raise_for_status()
    sent = "SELECT count(*) FROM alerts_delivery WHERE state = 'sent' AND channel_id = %s"
    eventually(lambda: node.sql(sent, [channel["id"]]) == [(1001,)], every_s=0.2)
    node.admin.delete(f"/channels/{channel['id']}").raise_for_status()
    counts = [int(found[1].replace(",", "")) if (found := re.match(r"([\d,]+) alerts", t)) else 1 for t in hook.texts]
    assert sum(counts) == 1001 and len(counts) < 30 and hook.rate_limited == 0
    assert any("The kill switch for tenant storm-1 was engaged" in text.splitlines()[0] for text in hook.texts)


def test_idle_workers_beat_and_publish_nothing(nodes):
    def sweep_once_more():
        now = nodes[0].clock.now() + timedelta(seconds=1)
        eventually(lambda: nodes[0].sql("SELECT 1 FROM tenants_heartbeat WHERE role = 'worker' AND at > %s", [now]))

    published = "SELECT last_value, is_called FROM pgmq.q_spendbrake_alerts_msg_id_seq"
    eventually(lambda: nodes[0].sql("SELECT 1 FROM pgmq.meta"))
    before = nodes[0].sql(published)
    sweep_once_more()
    assert nodes[0].sql(published) == before
    assert nodes[0].admin.get(f"{nodes[0].url}/healthz").json()["worker"]["ok"] is True
