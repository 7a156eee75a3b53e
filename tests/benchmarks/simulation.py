"""The rate rules on simulated runs: see tests/supervisor/simulated.py."""

import statistics
from importlib import import_module

from tests.benchmarks.bench import with_django


def _trials():
    trials = import_module("tests.supervisor.trials")
    results = {runs: [trials.trial(seed, runs) for seed in range(10)] for runs in (100, 300, 1000)}
    return results, trials.HONEST, trials.RUNAWAYS


def run(bench):
    results, honest, runaways = with_django(_trials)
    for runs, trials in results.items():
        shares = [wronged / honest * 100 for wronged, _ in trials]
        label = f"learned from {runs:,} runs: honest runs stopped"
        bench.report(f"{label}, median", statistics.median(shares), "%")
        bench.report(f"{label}, worst of ten", max(shares), "%", at_most=0.5)
    for multiple in trials[0][1]:
        seconds = [at for _, caught in trials for at in caught[multiple]]
        bench.report(f"runaways at {multiple} times normal: caught", len(seconds), at_least=len(trials) * runaways)
        bench.report(f"runaways at {multiple} times normal: median time to the stop", statistics.median(seconds), "s")
