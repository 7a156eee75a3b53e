"""Six budgets on each call against two, a million users, and a budget added for 10,000 tenants under load."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from tests.benchmarks import floor
from tests.benchmarks.load import load, request
from tests.benchmarks.traffic import LIMIT, Traffic, created

USERS = 1_000_000
TENANTS = 10_000
MOST_CALLS_PER_S = 15_000

_USERS_COUNTERS = """
INSERT INTO ledger_counter (tenant_id, subject, period, first, last, feature, model, spent_usd, held_usd, alerted)
SELECT %s, 'user:earlier-' || n, period, first, last, '', '', 0, 0, '{}'
FROM (SELECT DISTINCT period, first, last FROM ledger_counter WHERE subject ^@ 'user:') spans, generate_series(1, %s) n
"""


def run(bench):
    with bench.server() as plain, bench.server() as planned:
        two, six = Traffic(plain), Traffic(planned, six_budgets=True)
        of_users = six.reserves()
        _rate(bench, two, two.reserves())  # A period's first call makes its counters, which is measured below.
        _rate(bench, six, of_users)
        rates = bench.medians(
            pgbench=lambda: floor.per_second(plain.database_url, bench.seconds),
            two=lambda: _rate(bench, two, two.reserves()),
            six=lambda: _rate(bench, six, of_users),
        )
        bench.report("reserves with two budgets", rates["two"], "/s")
        bench.report("reserves with six budgets", rates["six"], "/s")
        bench.report("six budgets, against two", rates["six"] / rates["two"], "x", at_least=0.8)
        bench.report("six budgets, against pgbench", rates["six"] / rates["pgbench"], "x", at_least=1)
        _many_users(bench, six)
        _added_budget(bench, six)
        print(f"  {planned.command('verify').stdout.strip()}")


def _reserves(traffic, callers):
    bodies = ({"tenant": tenant, "user": user, "feature": "bench", **traffic.call} for tenant, user in callers)
    return [request("POST", "/api/v1/reservations", traffic.key, body) for body in bodies]


def _rate(bench, traffic, requests):
    return load(traffic.server.url, requests, seconds=bench.seconds).per_second


def _many_users(bench, traffic):
    """Every call is some user's first, before and after that tenant has had a million of them."""
    tenant, numbers = traffic.tenants[0], count()

    def first_calls():
        users = (f"user-{next(numbers)}" for _ in range(MOST_CALLS_PER_S * bench.seconds))
        return _rate(bench, traffic, _reserves(traffic, ((tenant, user) for user in users)))

    before = first_calls()
    traffic.server.sql(_USERS_COUNTERS, [tenant, USERS * bench.seconds // 5])
    bench.report("users' first calls", before, "/s")
    bench.report("the same after a million users, against before", first_calls() / before, "x", at_least=0.8)


def _added_budget(bench, traffic):
    server = traffic.server
    server.add_tenants([f"bench-{number}" for number in range(len(traffic.tenants), TENANTS)], 10**8, plan="bench")
    requests = _reserves(traffic, ((f"bench-{number}", "ada") for number in range(TENANTS)))
    load(server.url, requests, seconds=bench.seconds)  # So that each has holds for the new budget to meet.
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load, server.url, requests, seconds=bench.seconds + 1)
        time.sleep(1)
        added = server.admin.post("/budgets", json={"plan": "bench", "period": "week", **LIMIT})
        created(added)
    bench.report(f"adding a budget for {TENANTS:,} tenants", added.elapsed.total_seconds() * 1000, "ms")
    bench.report("the slowest reserve meanwhile", loading.result().max_ms, "ms", at_most=250)
