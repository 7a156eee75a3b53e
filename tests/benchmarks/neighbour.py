"""One tenant sends each kind of heavy load, while another reserves, settles and saves checkpoints one at a time."""

import json
import resource
import secrets
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

from governance.ledger.ids import new_id
from tests.benchmarks.load import load, request
from tests.benchmarks.traffic import CALL, NO_LIMITS, USAGE, created
from tests.support.server import simulated_provider

POLLS = 2000
HOLDS_TO_PRUNE = 600_000
NUMBERS = {"tool": "sum", "arguments": [1.5] * 400_000}  # 2 MB.
RECORDS = {"data": [{"id": number, "score": 0.25, "text": "a few words"} for number in range(21_000)]}  # 1 MB.
OVERSIZED = {"data": [1.5] * 1_600_000}  # 8 MB.
MESSAGES = {"model": "gpt-4o", "max_tokens": 10, "messages": [{"role": "user", "content": "x"}] * 300_000}  # 10 MB.

# An ended run is given an old id and old times, and copies of its one hold. The totals are not kept up.
AGE = """
WITH holds AS (UPDATE ledger_hold SET run_id = %(old)s WHERE run_id = %(run)s),
events AS (UPDATE ledger_runevent SET run_id = %(old)s WHERE run_id = %(run)s)
UPDATE ledger_run SET id = %(old)s, ended_at = %(then)s, active_at = %(then)s WHERE id = %(run)s
"""
COPY_HOLDS = """
INSERT INTO ledger_hold SELECT copy.* FROM ledger_hold h, generate_series(2, %s) n,
LATERAL json_populate_record(h, json_build_object('id', lpad(to_hex(n), 32, '0'))) copy WHERE h.run_id = %s
"""


class Tenant:
    def __init__(self, server, slug, limit=None):
        self.server, self.slug = server, slug
        created(server.admin.post("/tenants", json={"slug": slug, "daily_limit_usd": limit}))

    def start(self):
        """A run's path, and a client with its credential."""
        run = created(self.server.admin.post("/runs", json={"tenant": self.slug, "feature": "unlimited"}))
        client = self.server.client(run["credential"])
        client.key = run["credential"]
        return f"/runs/{run['id']}", client


def run(bench):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    with bench.server() as server, simulated_provider() as provider:
        created(server.admin.post("/features", json={"slug": "unlimited", **NO_LIMITS, "stall_limit": None}))
        upstream = {"slug": "openai", "protocol": "openai", "base_url": f"{provider}/v1", "api_key": "sk-simulated"}
        created(server.admin.post("/providers", json=upstream))
        neighbour = Tenant(server, "quiet").start()
        for label, heavy in _loads(bench, server, Tenant(server, "noisy", "1")):
            print(f"  {label}")
            _beside(bench, server, neighbour, heavy)


def _loads(bench, server, noisy):
    """Each load's name, and a function that applies it. What it needs is set up just before."""

    def flood(connections, method, path, agent, *bodies, seconds=bench.seconds):
        requests = [request(method, path, agent.key, body) for body in bodies]
        return lambda: load(server.url, requests, seconds=seconds, connections=connections, allow_errors=True)

    reserve, (path, agent) = "/api/v1/reservations", noisy.start()
    stopped_path, stopped = noisy.start()
    stopped.post(f"{stopped_path}/stop")
    refused = agent.put(f"{path}/checkpoint", content=json.dumps(OVERSIZED))
    assert refused.status_code == 413, refused.text
    bench.report("the 413 for a checkpoint of 8 MB", refused.elapsed.total_seconds() * 1000, "ms", at_most=100)
    yield "no load", lambda: time.sleep(bench.seconds)
    yield "2 MB of numbers from a stopped run, on 8 connections", flood(8, "POST", reserve, stopped, NUMBERS)
    yield "the same from a live run", flood(8, "POST", reserve, agent, NUMBERS)
    yield "1 MB checkpoints, on 32 connections", flood(32, "PUT", f"/api/v1{path}/checkpoint", agent, RECORDS)
    mixed = [request("PUT", f"/api/v1{path}/checkpoint", agent.key, {"data": secrets.token_hex(500_000)})]
    mixed += [request("POST", reserve, agent.key, {"usd": 0})]
    yield "the same in turn with reserves of that run", partial(load, server.url, mixed, seconds=bench.seconds)
    yield "8 MB checkpoints, on 8 connections", flood(8, "PUT", f"/api/v1{path}/checkpoint", agent, OVERSIZED)
    yield "the run's trace, on 200 connections", flood(200, "GET", f"/api/v1{path}/events", agent, None)
    invented = (CALL | {"model": f"invented-{number}"} for number in range(5000))
    yield "invented model names, on 64 connections", flood(64, "POST", reserve, agent, *invented)
    gateway = flood(8, "POST", "/openai/v1/chat/completions", stopped, MESSAGES)
    yield "300,000 messages to the gateway from a stopped run, on 8 connections", gateway
    unpriced = MESSAGES | {"model": "invented"}  # Read in full, and then refused without stopping the run.
    yield "the same from a live run", flood(8, "POST", "/openai/v1/chat/completions", agent, unpriced)
    created(agent.post("/reservations", json={"usd": "0.90", "ttl_s": 3600}))
    yield "refusals for what is held, on 2,000 connections", flood(2000, "POST", reserve, agent, {"usd": "0.50"})

    polls = flood(POLLS, "GET", f"/api/v1{path}?wait=50&state=running", agent, None, seconds=bench.seconds + 3)

    def wake_polls():
        with ThreadPoolExecutor(1) as pool:
            polled = pool.submit(polls)
            time.sleep(3)
            created(server.admin.post(f"{path}/stop"))
        bench.report("  polls that got an error", polled.result().refused + polled.result().failed, at_most=0)

    yield f"{POLLS:,} long polls wake, and go on reading a 1 MB checkpoint", wake_polls

    holds = HOLDS_TO_PRUNE * min(bench.seconds, 5) // 5
    _old_run(server, noisy, holds)

    def prune():
        assert f"Pruned {holds:,} holds" in server.command("prune", "--keep-days", 3).stdout

    yield f"pruning a run with {holds:,} holds", prune


def _old_run(server, tenant, holds):
    path, agent = tenant.start()
    created(agent.post(f"/reservations/{created(agent.post('/reservations', json={'usd': 0}))['id']}/release"))
    created(agent.post(f"{path}/finish"))
    then = server.clock.now() - timedelta(days=9)
    server.sql(AGE, {"run": path.removeprefix("/runs/"), "old": (old_id := new_id(then)), "then": then})
    server.sql(COPY_HOLDS, [holds, old_id])


def _beside(bench, server, neighbour, heavy):
    (path, agent), waits_ms, errors = neighbour, [], 0

    def timed(reply):
        nonlocal errors
        waits_ms.append(reply.elapsed.total_seconds() * 1000)
        errors += reply.is_error
        return reply

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(heavy)
        while not loading.done():
            if (hold := timed(agent.post("/reservations", json=CALL))).is_success:
                timed(agent.post(f"/reservations/{hold.json()['id']}/settle", json={"usage": USAGE}))
            timed(agent.put(f"{path}/checkpoint", json={"data": RECORDS["data"][:200]}))
            errors += agent.get(f"{server.url}/healthz").is_error
            time.sleep(0.005)
        loading.result()
    p99_ms = statistics.quantiles(waits_ms, n=100, method="inclusive")[-1]
    bench.report("  the neighbour's errors, with those of /healthz", errors, at_most=0)
    bench.report(f"  its wait, 99th percentile of {len(waits_ms):,}", p99_ms, "ms", at_most=250)
