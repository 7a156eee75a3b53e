"""Three nodes under load and under faults; then a check of each promise against what the clients were told."""

import asyncio
import json
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

from tests.faults.nemesis import Nemesis
from tests.faults.proxy import Proxy
from tests.faults.standby import Replicated
from tests.faults.workload import CALL_COST, CREDIT, KILLED, MODEL, PLAN_BUDGETS, RUN_BUDGET, TENANT_LIMIT, Workload
from tests.support import disks
from tests.support.server import Server, simulated_provider
from tests.support.waiting import eventually

# The most that was ever spent and held at once. No settle here is above its hold, so that must fit the limit.
PEAKS = """
WITH fixes AS (SELECT h.*, at, before_usd, after_usd FROM ledger_hold h JOIN ledger_correction ON hold_id = h.id),
moves AS (
    SELECT {owner} AS owner, date, created_at AS at, amount_usd AS usd FROM ledger_hold
    UNION ALL SELECT {owner}, date, ended_at, cost_usd - amount_usd FROM ledger_hold
        WHERE state <> 'open' AND id NOT IN (SELECT id FROM fixes)
    UNION ALL SELECT {owner}, date, at, after_usd - before_usd FROM fixes
)
SELECT owner::text, max(total) FROM (
    SELECT owner, sum(usd) OVER (PARTITION BY owner, date ORDER BY at) AS total FROM moves WHERE owner IS NOT NULL
) running GROUP BY 1
"""


@contextmanager
def webhook_receiver():
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.handle_error = lambda *_: None  # Senders get killed part-way.
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", received
        finally:
            server.shutdown()


def fault_run(count, seed, say=lambda _: None):
    """With no count, one fault of each kind. Returns its figures, and raises AssertionError on a broken promise."""
    with ExitStack() as stack:
        enter = stack.enter_context
        postgres, provider = enter(Replicated()), enter(simulated_provider())
        hook, received = enter(webhook_receiver())
        roles = ("web", "supervisor", "worker")
        nodes = [enter(Server(database_url=postgres.front.url, roles=roles))]
        nodes += [enter(Server(beside=nodes[0], roles=roles)) for _ in range(2)]
        fronts = [enter(Proxy(node.port)) for node in nodes]
        admin = nodes[0].admin
        admin.patch("/global", json={"daily_limit_usd": "1000000"})
        admin.post("/budgets", json={"period": "month", "limit_usd": "1000000"}).raise_for_status()
        admin.post("/plans", json={"slug": "metered"}).raise_for_status()
        for per, (period, limit) in PLAN_BUDGETS.items():
            budget = {"plan": "metered", "per": per, "period": period, "limit_usd": str(limit)}
            admin.post("/budgets", json=budget).raise_for_status()
        for slug in (KILLED, "probe"):
            admin.post("/tenants", json={"slug": slug, "daily_limit_usd": None})
        assert admin.post("/channels", json={"kind": "webhook", "target": hook}).status_code == 201
        upstream = {"slug": "openai", "protocol": "openai", "base_url": f"{provider}/v1", "api_key": "sk-simulated"}
        admin.post("/providers", json=upstream).raise_for_status()
        admin.post("/prices", json=MODEL).raise_for_status()
        if not disks.can_mount():
            say(f"No disk is filled: {disks.NOT_ALLOWED}.")

        workload = Workload(
            random.Random(seed), [f"http://127.0.0.1:{front.port}" for front in fronts], nodes[0].admin_key
        )
        nemesis = Nemesis(random.Random(seed), postgres, nodes, fronts, workload)
        working = threading.Thread(target=asyncio.run, args=[workload.run()], daemon=True)
        working.start()
        schedule = nemesis.schedule(count)
        try:
            for number, name in enumerate(schedule, 1):
                time.sleep(0.2)
                say(f"{number}/{len(schedule)} {name}")
                nemesis.faults[name]()
        finally:
            workload.stopping = True
            working.join(60)
        assert not working.is_alive(), "Service did not return."
        figures = check(nodes[0], workload.history, received)
        check_gateway(nodes[0], workload.history, httpx2.get(f"{provider}/_calls?limit=0").json()["total"])
        return figures | {"faults": dict(Counter(schedule)), "slowest_503_s": max(nemesis.refusals_s, default=0)}


def check_gateway(node, history, calls_received):
    """A call that a lost node left open is charged when its hold expires."""
    node.clock.set(node.clock.now() + timedelta(minutes=5), ticking=True)
    eventually(lambda: not node.sql("SELECT 1 FROM ledger_hold WHERE gateway AND state = 'open'"), 60)
    charged = "SELECT id::text, cost_usd, estimated FROM ledger_hold WHERE gateway AND state <> 'released'"
    charges = {row[0]: row[1:] for row in node.sql(charged)}
    assert len(charges) >= calls_received, "The provider had a call that nobody was charged for."
    for hold, whole in history.calls.items():
        cost, estimated = charges[hold]
        assert cost == CALL_COST or (estimated and cost >= (CALL_COST if whole else 0)), (hold, cost, estimated)
    assert any(history.calls.values()), "No call got through the gateway."
    assert "agrees" in node.command("verify").stdout


def check(node, history, received):
    assert history.surprises == []
    limits = {
        "tenant_id": TENANT_LIMIT,
        "run_id": RUN_BUDGET,
        "tenant_id || ' ' || \"user\"": PLAN_BUDGETS["user"][1],
        "tenant_id || ' ' || key_id": PLAN_BUDGETS["key"][1],
        "CASE WHEN prepaid THEN tenant_id END": CREDIT,
    }
    for owner, limit in limits.items():
        peaks = [row for row in node.sql(PEAKS.format(owner=owner)) if not row[0].startswith(KILLED)]
        assert peaks and [row for row in peaks if row[1] > limit] == [], f"A grant crossed the limit for {owner}."
    credited = node.sql("SELECT tenant_id, sum(usd) FROM tenants_credit GROUP BY 1")
    assert dict(credited) == history.credits, "A credit was lost, or added twice."

    killed = [(sent, answered) for tenant, sent, answered in history.grants.values() if tenant == KILLED]
    late = [grant for grant in killed for since, until in history.kills if since < grant[0] and grant[1] < until]
    assert late == [], "A request was granted after a kill had been acknowledged."

    holds = {row[0]: row[1:] for row in node.sql("SELECT id::text, state, cost_usd, gateway FROM ledger_hold")}
    assert history.grants.keys() <= holds.keys(), "A grant was lost."
    assert {key: hold[1] for key, hold in holds.items() if hold[0] == "settled" and not hold[2]} == history.settles

    due = node.sql("SELECT payer FROM ledger_daytotal WHERE payer LIKE 't%%' AND spent_usd >= 0.8 * %s", [TENANT_LIMIT])
    raised = node.sql("SELECT tenant_id FROM ledger_alert WHERE data->>'percent' = '80'")
    assert set(due) <= set(raised), "An alert was never raised."
    alerts = {row[0] for row in node.sql("SELECT id FROM ledger_alert")}
    eventually(lambda: alerts <= {event["data"]["alert"] for event in received}, 180)
    assert history.settles and history.kills and history.refusals and due, "The run did too little to show anything."
    counts = {"grants": len(history.grants), "settles": len(history.settles), "kills": len(history.kills)}
    counts |= {"gateway_calls": len(history.calls), "gateway_calls_cut": list(history.calls.values()).count(False)}
    twice = len(received) - len({event["data"]["alert"] for event in received})
    return counts | {"refusals": history.refusals, "alerts": len(alerts), "alerts_sent_twice": twice}
