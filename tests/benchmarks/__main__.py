"""`python -m tests.benchmarks [NAME...]`. Each is a module with `run(bench)`; docs/performance.md has the results."""

import argparse
import importlib
import os
import platform
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.bench import Bench
from tests.support.postgres import Postgres, sql

NAMES = (
    *("api", "distance", "budgets", "gateway", "supervisor", "runaway", "gateway_runaway", "simulation", "loops"),
    *("charges", "sdk", "alerts", "overload", "neighbour", "snapshot", "pages", "scale", "upgrade"),
)
LONG = ("soak",)

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; only when named: {', '.join(LONG)}")
parser.add_argument("--seconds", type=int, default=5, help="the length of one measurement")
parser.add_argument("--rounds", type=int, default=3, help="measurements of which the median is taken")
parser.add_argument("--recordings", type=Path, metavar="DIR", help="the folder of published recordings")
options = parser.parse_args()

with Postgres(durable=True) as postgres, ExitStack() as kept:
    ((version, fsync),) = sql(postgres.url, "SELECT current_setting('server_version'), current_setting('fsync')")
    assert fsync == "on", "The benchmarks need fsync on."
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, PostgreSQL {version.split()[0]}, fsync on")
    bench = Bench(postgres, kept, options.seconds, options.rounds, options.recordings)
    for name in options.names or NAMES:
        print(f"\n{name}", flush=True)
        importlib.import_module(f"tests.benchmarks.{name}").run(bench)
if bench.missed:
    sys.exit(f"\nMissed: {'; '.join(bench.missed)}")
