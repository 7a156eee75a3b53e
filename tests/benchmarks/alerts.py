"""From the commit of an alert to its arrival at a receiver, on the default broker."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from tests.alerts.live import Customer, add_tenants, overspend
from tests.support.slack import Slack
from tests.support.waiting import eventually

TENANTS = 1000


def run(bench):
    with bench.server() as server, Slack() as slack:
        eventually(lambda: server.sql("SELECT 1 FROM tenants_heartbeat WHERE role = 'worker'"))
        first_tries, first_retries = zip(*(_lone_alert(server, slack) for _ in range(bench.rounds)), strict=True)
        bench.report("a lone alert, the slowest first try", max(first_tries), "s", at_most=3)
        bench.report("from a failure to the first retry, the slowest", max(first_retries), "s", at_most=5)

        hooks = {slug: slack.hook() for slug in add_tenants(server, "own", TENANTS)}
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda slug: _add_channel(server, "slack", hooks[slug], slug), hooks))
        raised_at = overspend(server, hooks)
        eventually(lambda: all(hook.tries for hook in hooks.values()), 60)
        _report(bench, "1,000 Slack channels", [hook.tries[0].at - raised_at[slug] for slug, hook in hooks.items()])

        hook, endpoint = slack.hook(), slack.endpoint()
        _add_channel(server, "slack", hook)
        _add_channel(server, "webhook", endpoint)
        raised_at = overspend(server, add_tenants(server, "shared", TENANTS))
        eventually(lambda: len(endpoint.tries) == TENANTS, 60)
        _report(bench, "one webhook", [post.at - raised_at[post.json["data"]["tenant"]] for post in endpoint.tries])
        eventually(lambda: not server.sql("SELECT 1 FROM alerts_delivery WHERE state <> 'sent' LIMIT 1"))
        bench.report("a storm, one Slack channel: digests", len(hook.tries))
        bench.report("a storm, one Slack channel: posts over its rate", hook.rate_limited, at_most=0)


def _lone_alert(server, slack):
    customer, hook = Customer(server), slack.hook(500)
    customer.channel("slack", hook.url)
    customer.spend("8")
    raised_at = time.monotonic()
    customer.wait_until_sent(1)
    first, second = hook.tries
    return first.at - raised_at, second.at - first.at


def _add_channel(server, kind, hook, tenant=None):
    server.admin.post("/channels", json={"kind": kind, "target": hook.url, "tenant": tenant}).raise_for_status()


def _report(bench, receivers, waits_s):
    bench.report(f"a storm, {receivers}: the median first try", statistics.median(waits_s), "s")
    bench.report(f"a storm, {receivers}: the slowest first try", max(waits_s), "s", at_most=3)
