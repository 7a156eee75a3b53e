"""Reserves with six budgets on a database that is 5 ms away, against the same one close by."""

from tests.benchmarks.load import load
from tests.benchmarks.traffic import Traffic
from tests.faults.proxy import DatabaseProxy

AWAY_S, CONNECTIONS = 0.005, 256
FAR_AWAY_S = 0.025  # So far that a lone reserve's time counts its round trips.


def run(bench):
    with (
        bench.postgres.database() as url,
        DatabaseProxy(url) as proxy,
        bench.server(database_url=proxy.url) as server,
    ):
        traffic = Traffic(server, six_budgets=True)
        reserves = traffic.reserves()

        def at(delay_s, requests, **options):
            proxy.delay_s = delay_s
            return load(server.url, requests, **options)

        def rate(delay_s):
            return lambda: at(delay_s, reserves, seconds=bench.seconds, connections=CONNECTIONS).per_second

        rate(0)()  # The first call of a period makes its counters.
        rates = bench.medians(near=rate(0), away=rate(AWAY_S))
        bench.report(f"reserves at {CONNECTIONS} connections, 0 ms", rates["near"], "/s")
        bench.report(f"reserves at {CONNECTIONS} connections, 5 ms", rates["away"], "/s")
        bench.report("5 ms away, against 0 ms", rates["away"] / rates["near"], "x", at_least=0.5, goal=0.8)

        for label, requests in (("a lone reserve", reserves), ("a lone reserve in a run", traffic.run_reserves())):
            near, away, far_away = (
                at(delay_s, requests[:4], seconds=2, connections=1).median_ms for delay_s in (0, AWAY_S, FAR_AWAY_S)
            )
            bench.report(f"{label}, 5 ms away, median", away, "ms")
            bench.report(f"{label}: round trips", round((far_away - near) / 1000 / FAR_AWAY_S), at_most=2, goal=1)
        proxy.delay_s = 0
        print(f"  {server.command('verify').stdout.strip()}")
