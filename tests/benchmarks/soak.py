"""Ten minutes of reserves and settles at full speed, with the supervisor expiring what is left over."""

import statistics
import time

from tests.benchmarks.bench import worker_megabytes
from tests.benchmarks.traffic import Traffic

MINUTES = 10


def run(bench):
    with bench.server() as server:
        traffic, samples, until = Traffic(server, ttl_s=60), [], time.monotonic() + 60 * MINUTES
        while time.monotonic() < until:
            samples.append((*traffic.reserve_then_settle(bench.seconds), worker_megabytes(server)))
        fifth = len(samples) // 5
        # The first fifth is left out of the comparison: nothing expires for a minute.
        early, late = (
            list(map(statistics.median, zip(*part, strict=True)))
            for part in (samples[fifth : 2 * fifth], samples[-fifth:])
        )
        for index, label in enumerate(("reserves", "settles")):
            bench.report(
                f"{label}, the last two minutes against the third and fourth",
                late[index] / early[index],
                "x",
                at_least=0.9,
            )
        bench.report("memory, the last two minutes against the third and fourth", late[2] / early[2], "x", at_most=1.05)
        bench.report("the largest worker's memory at the end", samples[-1][2], "MB", at_most=200)
        print(f"  {server.command('verify').stdout.strip()}")
