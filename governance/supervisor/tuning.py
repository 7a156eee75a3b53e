"""What a feature's runs really use, beside its limits."""

import math
from decimal import Decimal
from typing import NamedTuple

from django.db.models import F, Max

from governance.ledger.models import Feature, Hold, Run
from governance.ledger.runs import limits
from governance.supervisor import history
from governance.supervisor.learning import MIN_RUNS
from tenants.money import MAX_USD, dollars

HEADROOM = 2  # A suggested limit is this many times the 99th percentile,
LEAST_HEADROOM = 1.25  # and at least this many times what the largest run needed.
LOOSE_FACTOR = 20  # A limit this many times the largest run will hardly ever fire.
BARS = 20


class Distribution(NamedTuple):
    median: float
    p90: float
    p99: float
    most: float
    bars: list[int]  # Runs in each of equal steps from zero to `most`.


class Tuning(NamedTuple):
    runs: int  # The recent finished runs that the rest is drawn from.
    distributions: dict[str, Distribution]  # usd, steps, tokens, seconds, tokens_per_s
    suggested: dict[str, Decimal | int]  # By the limit's name. Empty until there are enough runs.
    notices: dict[str, str]  # By the limit's name: why it will not fire.


MEASURE_OF = {"max_usd": "usd", "max_steps": "steps", "max_tokens": "tokens", "deadline_s": "seconds"}


def tuning(feature: Feature) -> Tuning:
    runs = list(history.honest_runs(feature.slug).defer("metadata"))
    samples: dict[str, list[float]] = {
        "usd": [float(run.spent_usd) for run in runs],
        "steps": [run.steps for run in runs],
        "tokens": [run.tokens for run in runs],
        "seconds": [_seconds(run) for run in runs],
        # A resumed run's tokens and its time since the claim do not belong together.
        "tokens_per_s": [run.tokens / _seconds(run) for run in runs if run.generation == 1],
    }
    found = {name: _distribution(values) for name, values in samples.items() if values}
    suggested: dict[str, Decimal | int] = {}
    notices = _rate_notices(feature)
    unused = _held_unused(runs) if len(runs) >= MIN_RUNS else {}
    for name, measure in MEASURE_OF.items() if len(runs) >= MIN_RUNS else ():
        spread, limit = found[measure], getattr(feature, name)
        needed = spread.most + unused.get(measure, 0)
        if not needed:  # These runs say nothing about such a limit.
            continue
        roomy = min(_round_up(max(spread.p99 * HEADROOM, needed * LEAST_HEADROOM, 0.01)), MAX_USD)
        suggested[name] = roomy if name == "max_usd" else math.ceil(roomy)
        unit = measure.removesuffix("s") if round(spread.most) == 1 else measure
        most = dollars(Decimal(spread.most)) if name == "max_usd" else f"{spread.most:,.0f} {unit}"
        if limit is None:
            notices[name] = f"There is no limit. The largest recent run reached {most}."
        elif limit > max(LOOSE_FACTOR * needed, suggested[name]):
            notices[name] = f"Too loose to fire in time: over {LOOSE_FACTOR} times the largest recent run, {most}."
    return Tuning(len(runs), found, suggested, notices)


def _seconds(run: Run) -> float:
    return max(run.elapsed_s(run.active_at), 1)


def _held_unused(runs: list[Run]) -> dict[str, float]:
    """The most that a call held and did not use. The rules judge a call by its hold, so a limit needs room for that."""
    held_tokens, tokens = (F(f"{held}input_tokens") + F(f"{held}output_tokens") for held in ("held_", ""))
    most = Hold.objects.filter(run__in=history.within_steps(runs)).aggregate(
        usd=Max(F("amount_usd") - F("cost_usd")), tokens=Max(held_tokens - tokens)
    )
    return {measure: max(float(value or 0), 0) for measure, value in most.items()}


def _rate_notices(feature: Feature) -> dict[str, str]:
    """A rate rule never fires if a run at its threshold meets a fixed limit first."""
    notices = {}
    for rule in limits.rate_rules(limits.of_feature(feature)):
        name = "rate_multiple" if rule.reason == "token_rate" else "slow_burn_multiple"
        needed = rule.tokens_per_s * rule.sustain_s
        cannot = "Cannot fire at the plain multiple" if rule.outlasting else "Cannot fire"
        if name in notices:
            continue
        if feature.deadline_s is not None and rule.sustain_s >= feature.deadline_s:
            notices[name] = f"{cannot}: it needs {rule.sustain_s:,} s, and the deadline comes first."
        elif feature.max_tokens is not None and needed > feature.max_tokens:
            notices[name] = f"{cannot}: it needs {needed:,.0f} tokens, and the token cap comes first."
    return notices


def _distribution(values: list[float]) -> Distribution:
    ordered = sorted(values)
    # More bars than whole values would show gaps that are not in the data.
    count = min(max(ordered[-1], 1), BARS) if isinstance(ordered[-1], int) else BARS
    bars = [0] * count
    for value in ordered:
        bars[math.ceil(value / ordered[-1] * count) - 1 if value else 0] += 1
    median, p90, p99 = (ordered[math.ceil(share * len(ordered)) - 1] for share in (0.5, 0.9, 0.99))
    return Distribution(median, p90, p99, ordered[-1], bars)


def _round_up(value: float) -> Decimal:
    """To two significant digits."""
    exact = Decimal(f"{value:.6g}")
    step = Decimal(10) ** (exact.adjusted() - 1)
    return math.ceil(exact / step) * step
