"""The API and the commands on an empty database and on ten million holds, side by side."""

import statistics
import time

from tests.benchmarks.load import load, request
from tests.benchmarks.traffic import Traffic

LISTS = (
    *("/tenants", "/runs", "/runs?state=stopped", "/reservations", "/reservations?state=open", "/alerts", "/audit"),
    *("/usage?group_by=day,model", "/prices", "/plans", "/budgets", "/tenants/bench-0/budgets"),
    *("/stops?group_by=day,reason", "/reservations?model=never-called", "/reservations?feature=default"),
)


def seconds_of(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def run(bench):
    with bench.server(database_url=bench.big_url) as large, bench.server() as empty:
        servers = {"empty": empty, "large": large}
        traffic = {name: Traffic(server) for name, server in servers.items()}
        ((holds,),) = large.sql("SELECT count(*) FROM ledger_hold")
        bench.report("holds in the large database", holds, at_least=10_000_000)

        def flags(each):
            return [request("GET", f"/api/v1/flags?tenant={tenant}", each.key) for tenant in each.tenants]

        def rate(requests):
            return lambda each: load(each.server.url, requests(each), seconds=bench.seconds).per_second

        for label, measure in {
            "reserves": rate(Traffic.reserves),
            "reserves in runs": rate(Traffic.run_reserves),
            "settles": lambda each: each.reserve_then_settle(bench.seconds)[1],
            "flag reads": rate(flags),
        }.items():
            rates = bench.medians(**{name: lambda m=measure, each=each: m(each) for name, each in traffic.items()})
            bench.report(f"{label}, large against empty", rates["large"] / rates["empty"], "x", at_least=0.8)

        for name, server in servers.items():
            slowest_ms, path = max((_list_ms(server, path), path) for path in LISTS)
            bench.report(f"{name}: the slowest list, {path}", slowest_ms, "ms")
            kill = ("kill", "--feature", "bench", "--reason", "A drill")
            bench.report(f"{name}: spendbrake kill", seconds_of(lambda s=server, k=kill: s.command(*k)), "s")
            server.command("unkill", "--feature", "bench")
            ((holds,),) = server.sql("SELECT count(*) FROM ledger_hold")
            verify_s = seconds_of(lambda s=server: s.command("verify"))
            bench.report(f"{name}: spendbrake verify, {holds:,} holds", verify_s, "s")
            server.stop()
            bench.report(f"{name}: a second start", seconds_of(server.start), "s", at_most=5)


def _list_ms(server, path):
    return statistics.median(server.admin.get(path).raise_for_status().elapsed.total_seconds() for _ in range(5)) * 1000
