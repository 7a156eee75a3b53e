"""Calls while a snapshot stays open, as in a backup. PostgreSQL must then keep every version of the totals."""

import statistics
import time

import psycopg

from tests.benchmarks.traffic import CALL, NO_LIMITS, USAGE, created

CALLS_FOR_EACH_SECOND = 4000
SAMPLE = 500
GIVE_UP_AFTER_S = 100


def run(bench):
    with bench.server() as server, psycopg.connect(server.database_url) as reader:
        created(server.admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": "1000000"}))
        created(server.admin.post("/features", json={"slug": "unlimited", **NO_LIMITS}))
        started = created(server.admin.post("/runs", json={"tenant": "acme", "feature": "unlimited"}))
        agent = server.client(started["credential"])

        def call_ms():
            began = time.perf_counter()
            hold = created(agent.post("/reservations", json=CALL))
            created(agent.post(f"/reservations/{hold['id']}/settle", json={"usage": USAGE}))
            return (time.perf_counter() - began) * 1000

        before_ms = statistics.median(call_ms() for _ in range(SAMPLE))
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM ledger_hold LIMIT 1")
        during_ms, give_up_at = [], time.monotonic() + GIVE_UP_AFTER_S
        while len(during_ms) < CALLS_FOR_EACH_SECOND * bench.seconds and time.monotonic() < give_up_at:
            during_ms.append(call_ms())
        last_ms = during_ms[-SAMPLE:]
        bench.report("a reserve and its settle, median", before_ms, "ms")
        bench.report(f"the same after {len(during_ms):,} calls under one snapshot", statistics.median(last_ms), "ms")
        bench.report("  against before", statistics.median(last_ms) / before_ms, "x", at_most=1.5)
        bench.report("  the slowest of those", max(last_ms), "ms", at_most=250)
