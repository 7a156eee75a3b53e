"""Every page of the console, on the demo's data and on `big`: its time, the ratio, and its queries.

A time is the median of a request through Django's whole stack, in process, with no network.
"""

import json
import subprocess
import sys

from tests.benchmarks import big

MOST_RATIO = 3
AIM_MS = 100
_TIME = "import django; django.setup(); from tests.benchmarks.page_timer import main; main({rounds})"


def run(bench):
    with bench.postgres.database() as demo_url:
        big.seed(demo_url, size={"live": 10})  # As many as the demo's agents keep going.
        small, large = (timed(url, bench.rounds) for url in (demo_url, bench.big_url))
    print(f"  {'':<62}{'demo ms':>8}{'big ms':>8}{'ratio':>7}  queries")
    ratios = {}
    for label, (small_ms, small_queries) in small.items():
        large_ms, large_queries = large[label]
        ratios[label] = large_ms / small_ms
        figures = f"{small_ms:8.0f}{large_ms:8.0f}{ratios[label]:7.1f}  {small_queries}, {large_queries}"
        print(f"  {label:<62}{figures}{'  MISSED' * (ratios[label] > MOST_RATIO)}")
    pages = [label for label in large if label.startswith("/")]
    bench.report("Pages", len(pages))
    bench.report(
        f"Pages over {MOST_RATIO} times their demo time", sum(ratios[p] > MOST_RATIO for p in pages), at_most=0
    )
    bench.report(
        "Pages that take more queries on the big data", sum(large[p][1] > small[p][1] for p in pages), at_most=0
    )
    bench.report(f"Pages over {AIM_MS} ms on the big data", sum(large[page][0] > AIM_MS for page in pages))


def timed(database_url, rounds):
    """{label: (milliseconds, queries)}, from a process of its own, since Django is set up for one database."""
    command = [sys.executable, "-c", _TIME.format(rounds=rounds)]
    return json.loads(subprocess.check_output(command, env=big.environment(database_url)))
