"""The agents' API over HTTP with six budgets on each call, beside pgbench on the same PostgreSQL."""

from decimal import Decimal

from tests.benchmarks import floor
from tests.benchmarks.bench import worker_megabytes
from tests.benchmarks.load import load, request
from tests.benchmarks.traffic import CALL, Traffic, created
from tests.support.waiting import eventually


def run(bench):
    with bench.server() as server:
        traffic, seconds = Traffic(server, six_budgets=True), bench.seconds
        hot = traffic.tenants[:1]
        _check_totals(server, traffic, seconds)

        def rate(requests):
            return lambda: load(server.url, requests, seconds=seconds).per_second

        rates = bench.medians(
            pgbench=lambda: floor.per_second(server.database_url, seconds),
            reserves=rate(traffic.reserves()),
            in_runs=rate(traffic.run_reserves()),
            hot_reserves=rate(traffic.reserves(hot)),
            settles=lambda: traffic.reserve_then_settle(seconds)[1],
            hot_settles=lambda: traffic.reserve_then_settle(seconds, hot)[1],
        )
        bench.report("pgbench on floor.sql, 32 connections", rates["pgbench"], "/s")
        for key, label in {
            "reserves": "reserves, 1,000 tenants",
            "hot_reserves": "reserves, one hot tenant",
            "settles": "settles, 1,000 tenants",
            "hot_settles": "settles, one hot tenant",
        }.items():
            bench.report(label, rates[key], "/s")
            target = {"at_least": 2, "goal": 4} if key == "reserves" else {"at_least": 1}
            bench.report(f"{label}, against pgbench", rates[key] / rates["pgbench"], "x", **target)
        bench.report("reserves in 1,000 runs", rates["in_runs"], "/s")
        in_runs = rates["in_runs"] / rates["reserves"]
        bench.report("reserves in runs, against those without", in_runs, "x", at_least=0.8, goal=0.9)

        lone = bench.medians(
            pgbench=lambda: floor.lone_median_ms(server.database_url, 2),
            reserve=lambda: load(server.url, traffic.reserves(), seconds=2, connections=1).median_ms,
        )
        bench.report("a lone pgbench transaction, median", lone["pgbench"], "ms")
        bench.report("a lone reserve, median", lone["reserve"], "ms")
        bench.report("a lone reserve, against pgbench", lone["reserve"] / lone["pgbench"], "x", at_most=5)

        flags = [request("GET", f"/api/v1/flags?tenant={tenant}", traffic.key) for tenant in traffic.tenants]
        starts = [request("POST", "/api/v1/runs", traffic.key, {"tenant": tenant}) for tenant in traffic.tenants]
        bench.report("flag reads", rate(flags)(), "/s")
        bench.report("run starts", rate(starts)(), "/s")
        bench.report("the largest worker's memory", worker_megabytes(server), "MB", at_most=200)
        print(f"  {server.command('verify').stdout.strip()}")


def _check_totals(server, traffic, seconds):
    """Every grant that a client saw is in the totals, with at most those in flight at the end besides."""
    dry_run = {"tenant": traffic.tenants[0], **CALL, "dry_run": True}
    each = Decimal(created(server.admin.post("/reservations", json=dry_run))["amount_usd"])
    seen = load(server.url, traffic.reserves(), seconds=seconds).requests
    eventually(lambda: seen <= Decimal(server.admin.get("/global").json()["today"]["held_usd"]) / each <= seen + 32, 2)
