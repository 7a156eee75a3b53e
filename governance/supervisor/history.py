"""A feature's recent runs, with their calls, for learning and for replays."""

from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.db.models import Q, QuerySet

from governance.ledger.engine.rows import HoldState
from governance.ledger.models import Hold, Run, RunEvent
from governance.ledger.runs.progress import Step
from governance.ledger.runs.token_rate import Calls

MAX_RUNS = 1000
MAX_STEPS = 50_000  # Over all the runs of a sample, so that long runs make it shorter and not slower.
_NEEDED = (
    *("id", "tenant_id", "feature_id", "state", "date", "global_date", "created_at", "expires_at", "timeout_s"),
    *("amount_usd", "run_id", "generation", "ended_at", "cost_usd", "estimated", "tool", "repeats"),
    *("step_before", "embedding", "model", "provider", "tier", "default_cap", "min_cap", "gateway"),
    *("held_input_tokens", "held_output_tokens", "input_tokens", "output_tokens", "unreported"),
)


class PastRun(NamedTuple):
    run: Run
    holds: list[HoldState]  # In the order of their grants.

    def stretches(self) -> list[Calls]:
        """What the rate rules saw, from the start and from each claim."""
        calls: defaultdict[int | None, Calls] = defaultdict(list)
        for hold in self.holds:
            # A settle that came after the expiry has no time of its own here.
            if hold.paced_tokens and hold.ended_at and hold.ended_at < hold.expires_at:
                calls[hold.generation].append((hold.created_at.timestamp(), hold.ended_at.timestamp(), hold.tokens))
        return [sorted(stretch, key=lambda call: call[1]) for stretch in calls.values()]


def honest_runs(feature: str) -> QuerySet[Run]:
    """Of the latest finished runs, those that were never stopped, nor would have been, except as a false positive.

    A rate rule that is still learning is no judge of that: it would learn only from the runs that it already accepts.
    """
    latest = Run.objects.filter(feature_id=feature, state="finished").order_by("-id").values("id")[:MAX_RUNS]
    never_stopped = Q(stop__isnull=True) & (Q(observed__isnull=True) | Q(observed_early=True))
    return Run.objects.filter(never_stopped | Q(false_positive=True), id__in=latest, steps__gt=0).order_by("-id")


def within_steps(runs: list[Run]) -> list[Run]:
    """The first of them, up to as many steps as a sample may have."""
    steps_before = accumulate((run.steps for run in runs), initial=0)
    return [run for run, steps in zip(runs, steps_before, strict=False) if steps < MAX_STEPS]


def stops_and_claims(runs: list[Run]) -> dict[UUID, list[RunEvent]]:
    found = defaultdict(list)
    for event in RunEvent.objects.filter(run__in=runs, kind__in=("stop", "claim")).order_by("id"):
        found[event.run_id].append(event)
    return found


def with_holds(runs: list[Run]) -> list[PastRun]:
    kept = within_steps(runs)
    holds = defaultdict(list)
    for row in Hold.objects.filter(run__in=kept).order_by("created_at", "id").values(*_NEEDED):
        row["step_before"] = msgspec.convert(row["step_before"], Step | None)
        holds[row["run_id"]].append(HoldState(**row))
    return [PastRun(run, holds[run.id]) for run in kept]
