"""Learning a feature's normal token rate, and the most that its honest runs keep up."""

import statistics
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from governance.ledger import pace
from governance.ledger.limits import PEAK_MARGIN
from governance.ledger.models import Feature, Run
from governance.supervisor import history
from tenants import clock

MIN_RUNS = 20
Calls = list[tuple[float, float, int]]


class Learned(NamedTuple):
    learned_tokens_per_s: float
    learned_fast_peak: float
    learned_slow_peak: float


def learn(runs: Sequence[Calls], rate_sustain_s: int, slow_burn_sustain_s: int) -> Learned:
    normal = statistics.median(map(rate_of, runs))
    return Learned(normal, _peak(runs, normal, rate_sustain_s), _peak(runs, normal, slow_burn_sustain_s))


def rate_of(calls: Calls) -> float:
    """Tokens a second, from the first call's start to the last one's end."""
    return sum(call[2] for call in calls) / max(calls[-1][1] - min(call[0] for call in calls), 1)


def _peak(runs: Sequence[Calls], normal: float, sustain_s: int) -> float:
    """The lowest threshold, in steps of 5%, under which the real rule would have stopped none of these runs."""
    peak = normal / PEAK_MARGIN
    for calls in runs:
        while pace.first_trip(calls, pace.Rule("", peak, sustain_s), ended=float("inf")):
            peak *= 1.05
    return peak


def learn_due() -> None:
    """Learn again for each feature with newly finished runs; the more it knows, the less often."""
    now = clock.now()
    for feature in Feature.objects.all():
        if _is_due(feature, now):
            learn_feature(feature, now)


def _is_due(feature: Feature, now: datetime) -> bool:
    if feature.learned_at is None:
        return True
    if (now - feature.learned_at).total_seconds() < feature.learned_runs / 20:
        return False
    recent = history.honest_runs(feature.slug).values("id")[: history.MAX_RUNS]
    return Run.objects.filter(id__in=recent, ended_at__gte=feature.learned_at).exists()


def learn_feature(feature: Feature, now: datetime) -> None:
    sample = history.with_holds(list(history.honest_runs(feature.slug)[: history.MAX_RUNS]))
    runs = [calls for past in sample if (calls := past.calls())]
    enough = len(runs) >= MIN_RUNS or sum(past.run.steps for past in sample) >= history.MAX_STEPS
    found = learn(runs, feature.rate_sustain_s, feature.slow_burn_sustain_s)._asdict() if runs and enough else {}
    # An edit in the meantime has asked for another round, which must not be forgotten.
    unchanged = Feature.objects.filter(slug=feature.slug, version=feature.version)
    unchanged.update(learned_runs=len(runs), learned_at=now, **found)
