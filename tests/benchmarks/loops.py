"""The rules against loops, on published runs of real agents. It counts, and times nothing."""

from importlib import import_module

import msgspec

from tests.benchmarks.bench import with_django
from tests.support.postgres import sql


def _count(path, features):
    """For each half and setting: the honest runs and the loops, each as how many were stopped and of how many."""
    recorded, rows = import_module("tests.supervisor.recorded"), import_module("governance.ledger.engine.rows")
    presets = {slug: msgspec.json.decode(row, type=rows.Limits) for slug, row in features}
    # The default caps are for short tasks, and stop any long one by design.
    default = msgspec.structs.replace(presets["default"], max_steps=None, max_tokens=None)
    settings = {
        "default": (default, recorded.whole),
        "default, from digests alone": (default, recorded.digest_only),
        "coding-agent": (presets["coding-agent"], recorded.whole),
        "repeat_limit 2 alone": (msgspec.structs.replace(default, stall_limit=None, repeat_limit=2), recorded.whole),
    }
    counts = {}
    for half, runs in recorded.halves(path).items():
        for name, (limits, result_of) in settings.items():
            sources = recorded.CODING_SOURCES if name == "coding-agent" else {run["source"] for run in runs}
            honest = [run for run in runs if run["label"] == "honest" and run["source"] in sources]
            loops = [run for run in runs if run["label"] == "loop"]
            counts[half, name] = [
                (sum(recorded.is_stopped(run, limits, result_of) for run in some), len(some))
                for some in (honest, loops)
            ]
    return counts


def run(bench):
    if not (path := bench.recording("agent-runs.jsonl.xz")):
        return
    with bench.postgres.database() as url:
        features = sql(url, "SELECT slug, row_to_json(f)::text FROM ledger_feature f")
    for (half, name), ((wronged, honest), (caught, loops)) in with_django(_count, path, features).items():
        targets = {"default": (0.3, 85), "coding-agent": (0, 60)} if half == "other half" else {}
        most, least = targets.get(name, (None, None))
        print(f"  {half}, {name}")
        bench.report(f"  honest runs stopped: {wronged} of {honest}", 100 * wronged / honest, "%", at_most=most)
        bench.report(f"  loops stopped: {caught} of {loops}", 100 * caught / loops, "%", at_least=least)
