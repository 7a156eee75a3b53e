"""What a benchmark is handed."""

import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property

import django
import psutil

from tests.benchmarks import big
from tests.support.server import Server


class Bench:
    def __init__(self, postgres, kept, seconds, rounds, recordings=None):
        self._kept = kept
        self.postgres, self.seconds, self.rounds = postgres, seconds, rounds
        self.missed, self._recordings = [], recordings

    def server(self, **options):
        """A context manager. By default as `spendbrake serve` runs: every role, and a web worker for each core."""
        defaults = {"workers": min(os.cpu_count(), 4), "roles": ("web", "supervisor", "worker")}
        return Server(self.postgres, **defaults | options)

    @cached_property
    def big_url(self):
        """The database of ten million holds, seeded once for all the benchmarks that need it."""
        return self._kept.enter_context(big.database(self.postgres))

    def recording(self, name):
        """The path of one, or None after saying that the benchmark is skipped."""
        if self._recordings and (path := self._recordings / name).exists():
            return path
        print(f"  Skipped: it needs {name}. Give its folder with --recordings DIR.")
        return None

    def medians(self, **measures):
        """Takes turns between the measures, so that a slow spell of the machine falls on all of them."""
        taken = [[measure() for measure in measures.values()] for _ in range(self.rounds)]
        return dict(zip(measures, map(statistics.median, zip(*taken, strict=True)), strict=True))

    def report(self, label, value, unit="", *, at_least=None, at_most=None, goal=None):
        target = ""
        if at_least is not None or at_most is not None:
            met = value >= at_least if at_least is not None else value <= at_most
            bound = f"at least {at_least:,}" if at_least is not None else f"at most {at_most:,}"
            target = f"  (target: {bound}{'' if met else '; MISSED'}{f'; goal: {goal}' if goal else ''})"
            if not met:
                self.missed.append(label)
        figure = f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.2f}"
        print(f"  {label:<62}{figure:>10} {unit}{target}".rstrip(), flush=True)


def with_django(job, *arguments):
    """The job's result, from a process of its own in which the server's code can be imported."""
    with ProcessPoolExecutor(1, initializer=_set_up_django) as pool:
        return pool.submit(job, *arguments).result()


def _set_up_django():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
    django.setup()


def worker_megabytes(server):
    """The largest web worker's resident memory."""
    return max(psutil.Process(pid).memory_info().rss for pid in server.pids("web")) / 1e6
