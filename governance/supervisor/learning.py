"""Learning a feature's normal token rate, and the most that its honest runs keep up."""

import heapq
import math
import statistics
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from django.db import transaction

from governance.ledger.models import Alert, Feature
from governance.ledger.runs import limits, token_rate
from governance.ledger.runs.token_rate import Calls
from governance.supervisor import history
from tenants import clock

MIN_RUNS = 20
TAIL_RUNS = 10  # The most extreme runs, from whose spread the rest of the tail is judged.
RARITY = 1000  # A learned bound is one that an honest run is expected to reach once in so many.
STEP = 1.05
DEPENDS_ON = ("rate_sustain_s", "slow_burn_sustain_s", "slow_burn_multiple")
MAX_PAUSE_S = 60  # A longer one is waiting, not working, and would drag the normal rate down.


class Learned(NamedTuple):
    learned_tokens_per_s: float
    learned_fast_peak: float
    learned_slow_peak: float
    learned_burn_s: float


def learn(runs: Sequence[Calls], feature: Feature) -> Learned:
    normal = sum(call[2] for calls in runs for call in calls) / sum(map(_seconds, runs))
    fast = _bound(runs, lambda rate: token_rate.Rule("token_rate", rate, feature.rate_sustain_s), normal)
    slow = fast  # Until enough runs have lasted that long to say what a long one is like.
    if sum(_seconds(calls) >= feature.slow_burn_sustain_s for calls in runs) >= TAIL_RUNS:
        slow = _bound(runs, lambda rate: token_rate.Rule("slow_burn", rate, feature.slow_burn_sustain_s), normal)
    burning = normal * (feature.slow_burn_multiple or 1)
    # A rate has a natural top, but a length has none: among ten times as many runs, one may well be ten times as long.
    longest_s = _bound(runs, lambda seconds: token_rate.Rule("slow_burn", burning, seconds), 5, least_growth=1)
    return Learned(normal, fast, slow, longest_s)


def _seconds(calls: Calls) -> float:
    waited = sum(max(later[0] - earlier[1] - MAX_PAUSE_S, 0) for earlier, later in pairwise(calls))
    return max(calls[-1][1] - min(call[0] for call in calls) - waited, 1)


def _bound(
    runs: Sequence[Calls], rule_at: Callable[[float], token_rate.Rule], least: float, least_growth: float = 0
) -> float:
    """A setting of the real rule that stops none of these runs, nor, going by their tail, many more like them."""
    top = [least] * (min(TAIL_RUNS, len(runs) // 4) + 2)
    for calls in runs:
        reach = top[0]
        while token_rate.first_trip(calls, rule_at(reach), ended=math.inf):
            reach *= STEP
        heapq.heappushpop(top, reach)
    base, *tail = sorted(top)
    heaviness = statistics.fmean(math.log(reach / base) for reach in tail)  # Hill's estimator.
    unseen = max(RARITY / len(runs), 1)
    # A few runs judge a tail poorly, so the estimate may lead the most extreme of them only so far.
    expected: float = min(base * (unseen * len(tail)) ** heaviness, tail[-1] * unseen ** (1 / 3))
    at_least: float = tail[-1] * unseen**least_growth
    return max(expected, at_least)


def learn_due() -> None:
    """Learn again for each feature with newly finished runs; the more it knows, the less often."""
    now = clock.now()
    for feature in Feature.objects.all():
        if _is_due(feature, now):
            learn_feature(feature, now)


def _is_due(feature: Feature, now: datetime) -> bool:
    if feature.learned_at is None:
        return True
    if (now - feature.learned_at).total_seconds() < max(feature.learned_runs / 20, 2):
        return False
    return history.honest_runs(feature.slug).filter(ended_at__gte=feature.learned_at).exists()


def learn_feature(feature: Feature, now: datetime) -> None:
    runs, learned = from_history(feature)
    # An edit in the meantime has asked for another round, which must not be forgotten.
    unchanged = Feature.objects.filter(slug=feature.slug, version=feature.version)
    was_enforcing, feature.learned_runs = limits.enforces_rate(feature), runs
    has_rules = feature.rate_multiple is not None or feature.slow_burn_multiple is not None
    with transaction.atomic():
        saved = unchanged.update(learned_runs=runs, learned_at=now, **(learned._asdict() if learned else {}))
        if saved and learned and has_rules and limits.enforces_rate(feature) and not was_enforcing:
            data = {
                "feature": feature.slug,
                "runs": runs,
                "normal_tokens_per_s": round(learned.learned_tokens_per_s, 1),
            }
            once = f"rate_enforcing {now.date()} {feature.slug}"  # Several supervisors may learn at once.
            alert = Alert(kind=Alert.Kind.RATE_ENFORCING, data=data, once=once, created_at=now)
            Alert.objects.bulk_create([alert], ignore_conflicts=True)


def from_history(feature: Feature) -> tuple[int, Learned | None]:
    """How many recent honest runs there are and, if they are enough, what they teach."""
    honest = list(history.honest_runs(feature.slug))
    sample = [past.stretches() for past in history.with_holds(honest)]
    runs = [calls for stretches in sample for calls in stretches]
    # Very long runs fill the sample early. Those that it left out count all the same.
    count = sum(map(bool, sample)) + (len(honest) - len(sample) if runs else 0)
    enough = len(runs) >= MIN_RUNS or sum(map(len, runs)) >= history.MAX_STEPS
    return (count, learn(runs, feature)) if enough else (min(count, MIN_RUNS - 1), None)
