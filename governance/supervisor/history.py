"""A feature's recent runs, with their calls, for learning and for replays."""

from collections import defaultdict
from typing import NamedTuple

from django.db.models import Q, QuerySet

from governance.ledger.models import Hold, Run
from governance.ledger.state import HoldState

MAX_RUNS = 1000
MAX_STEPS = 50_000  # Over all the runs of a sample, so that long runs make it shorter and not slower.
_NEEDED = (
    *("id", "tenant_id", "feature_id", "state", "date", "global_date", "created_at", "expires_at", "timeout_s"),
    *("amount_usd", "run_id", "generation", "ended_at", "cost_usd", "estimated", "tool", "repeats"),
    *("held_input_tokens", "held_output_tokens", "input_tokens", "output_tokens"),
)


class PastRun(NamedTuple):
    run: Run
    holds: list[HoldState]  # In the order of their grants.

    def calls(self) -> list[tuple[float, float, int]]:
        """What the rate rules saw: (start, end, tokens), in the order of the ends."""
        ended = (hold for hold in self.holds if hold.paced_tokens)
        calls = [(h.created_at.timestamp(), h.ended_at.timestamp(), h.paced_tokens) for h in ended if h.ended_at]
        return sorted(calls, key=lambda call: call[1])


def honest_runs(feature: str) -> QuerySet[Run]:
    """Finished runs that no rate rule objected to, or only wrongly, and that were never stopped otherwise."""
    never_stopped = Q(stop__isnull=True, observed__isnull=True)
    finished = Run.objects.filter(never_stopped | Q(false_positive=True), feature_id=feature, state="finished")
    return finished.filter(tokens__gt=0).order_by("-id")


def with_holds(runs: list[Run]) -> list[PastRun]:
    kept, steps = [], 0
    for run in runs:
        if steps < MAX_STEPS:
            kept.append(run)
            steps += run.steps
    holds = defaultdict(list)
    for row in Hold.objects.filter(run__in=kept).order_by("created_at", "id").values(*_NEEDED):
        holds[row["run_id"]].append(HoldState(**row))
    return [PastRun(run, holds[run.id]) for run in kept]
