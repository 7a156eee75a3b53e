"""The rate rules on simulated runs: see tests/supervisor/simulated.py."""

import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

import django


def _trials():
    """The rules read a feature's defaults from its model, so this needs Django, in a process of its own."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
    django.setup()
    trials = import_module("tests.supervisor.trials")
    results = {runs: [trials.trial(seed, runs) for seed in range(10)] for runs in (20, 100, 1000)}
    return results, trials.HONEST, trials.RUNAWAYS


def run(bench):
    with ProcessPoolExecutor(1) as pool:
        results, honest, runaways = pool.submit(_trials).result()
    for runs, trials in results.items():
        shares = [wronged / honest * 100 for wronged, _ in trials]
        label = f"learned from {runs:,} runs: honest runs stopped"
        bench.report(f"{label}, median", statistics.median(shares), "%")
        bench.report(f"{label}, worst of ten", max(shares), "%", at_most=0.5 if runs == 1000 else None)
    for multiple in trials[0][1]:
        seconds = [at for _, caught in trials for at in caught[multiple]]
        bench.report(f"runaways at {multiple} times normal: caught", len(seconds), at_least=len(trials) * runaways)
        bench.report(f"runaways at {multiple} times normal: median time to the stop", statistics.median(seconds), "s")
