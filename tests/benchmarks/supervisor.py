"""A supervisor's pass over 10,000 live runs, each with a call in flight and a rate history."""

import statistics
import time

from tests.benchmarks.load import load, request
from tests.benchmarks.traffic import USAGE, Traffic

LIVE_RUNS = 10_000
TIME_PASSES = """
import time
from governance.supervisor.passes import due_commands
from governance.supervisor.process import PASS_INTERVAL_S
print(PASS_INTERVAL_S)
for _ in range(41):
    began = time.perf_counter()
    assert due_commands() == []
    print(time.perf_counter() - began)
"""


def run(bench):
    with bench.server() as server:
        traffic = Traffic(server)
        traffic.credentials += traffic.start_runs(LIVE_RUNS - len(traffic.credentials))
        load(server.url, traffic.run_reserves(), seconds=6)
        holds = server.sql("SELECT DISTINCT ON (run_id) id::text FROM ledger_hold")
        assert len(holds) == LIVE_RUNS
        settles = [
            request("POST", f"/api/v1/reservations/{id}/settle", traffic.key, {"usage": USAGE}) for (id,) in holds
        ]
        load(server.url, settles, seconds=4)
        interval_s, _connecting, *passes = map(float, server.command("shell", "-v0", "-c", TIME_PASSES).stdout.split())
        bench.report(f"a pass over {LIVE_RUNS:,} live runs, median", statistics.median(passes) * 1000, "ms")
        bench.report("the slowest of 40, against the interval", max(passes) / interval_s, "x", at_most=0.25)

        rates = bench.medians(
            plain=lambda: load(server.url, traffic.reserves(), seconds=bench.seconds).per_second,
            in_runs=lambda: load(server.url, traffic.run_reserves(), seconds=bench.seconds).per_second,
        )
        bench.report(
            "reserves in those runs, against those without", rates["in_runs"] / rates["plain"], "x", at_least=0.8
        )

        began = time.monotonic()
        server.admin.patch("/features/bench", json={"deadline_s": 1})
        while server.sql("SELECT count(*) FROM ledger_run WHERE state = 'running'")[0][0]:
            time.sleep(0.05)
        bench.report("stopping all of them at once, at their deadline", time.monotonic() - began, "s")
