"""More load than the server can serve: what the excess gets, the memory, and whether a kill still lands."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2

from tests.benchmarks.bench import worker_megabytes
from tests.benchmarks.load import load
from tests.benchmarks.traffic import Traffic

FLOOD_CONNECTIONS = 5000
# Two cores cannot send ten times what they can serve, so the second case brings the capacity down instead.
SLOW_DISK = """
CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.003); RETURN NEW; END';
CREATE TRIGGER slow BEFORE INSERT ON ledger_hold FOR EACH ROW EXECUTE FUNCTION slow()
"""


def run(bench):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    with bench.server() as server:
        traffic = Traffic(server)
        _flood(bench, server, traffic, f"{FLOOD_CONNECTIONS:,} connections")
        time.sleep(3)  # For what is still queued.
        server.sql(SLOW_DISK)
        _flood(bench, server, traffic, "the same, on a slow database")
        print(f"  {server.command('verify').stdout.strip()}")


def _flood(bench, server, traffic, label):
    seconds, kills_s, megabytes = 2 * bench.seconds, [], []
    calm = load(server.url, traffic.reserves(), seconds=2).per_second
    with ThreadPoolExecutor(1) as pool:
        options = {"seconds": seconds, "connections": FLOOD_CONNECTIONS, "allow_errors": True}
        flood = pool.submit(load, server.url, traffic.reserves(), **options)
        time.sleep(2)
        while not flood.done():
            with httpx2.Client(headers=server.admin.headers, timeout=60, verify=False) as newcomer:
                flip = {"engaged": len(kills_s) % 2 == 0, "reason": "A drill"}
                reply = newcomer.put(f"{server.url}/api/v1/switches/feature/coding-agent", json=flip)
            assert reply.status_code == 200, reply.text
            kills_s.append(reply.elapsed.total_seconds())
            megabytes.append(worker_megabytes(server))
    result = flood.result()
    print(f"  {label}")
    bench.report("  served without the flood", calm, "/s")
    bench.report("  answered in the flood, against that", result.per_second / calm, "x")
    bench.report("  granted in the flood", (result.requests - result.refused) / seconds, "/s")
    bench.report("  unanswered", result.failed, at_most=0)
    bench.report("  an answer, median", result.median_ms / 1000, "s")
    bench.report("  an answer, 99th percentile", result.p99_ms / 1000, "s", at_most=3)
    bench.report("  the slowest kill switch, on a new connection", max(kills_s), "s", at_most=1)
    bench.report("  the largest worker's memory", max(megabytes), "MB", at_most=200)
