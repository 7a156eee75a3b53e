"""Which limits apply to a run: its feature's as they stand now, then its own."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from msgspec import structs

from governance.ledger.engine.rows import Limits, Overrides, RunState
from governance.ledger.models import Feature, Run
from governance.ledger.runs.token_rate import Rule
from tenants.editing import assign
from tenants.errors import invalid
from tenants.money import plain

RUN_LIMITS = (
    "max_steps",
    "max_tokens",
    "max_usd",
    "max_call_usd",
    "default_output_tokens",
    "call_timeout_s",
    "deadline_s",
    "repeat_limit",
    "stall_limit",
)
FEATURE_FIELDS = (
    *RUN_LIMITS,
    "min_output_tokens",
    "unbounded_call_usd",
    "stall_mode",
    "polling_tools",
    "on_limit",
    "fallback_model",
    "normal_tokens_per_s",
    "rate_multiple",
    "rate_sustain_s",
    "slow_burn_multiple",
    "slow_burn_sustain_s",
    "rate_mode",
    "rate_min_usd",
)
RUNS_TO_ENFORCE = 100  # Fewer say too little about the rare honest run.
PEAK_MARGIN = 1.2  # How far a learned rule stays clear of what honest runs reach.


def of_feature(feature: Feature) -> Limits:
    return Limits(*(getattr(feature, name) for name in Limits.__struct_fields__))


def of_run(feature: Limits, run: RunState | Run) -> Limits:
    if not (run.tightened or run.decided):
        return feature
    return structs.replace(before_decisions(feature, run), **_typed(run.decided))


def before_decisions(feature: Limits, run: RunState | Run) -> Limits:
    values = {name: v for name, v in _typed(run.tightened).items() if not _loosens(v, getattr(feature, name))}
    return structs.replace(feature, **values)


def overrides(values: Mapping[str, Any]) -> Overrides:
    """Validate a run's own limits as a feature's are, and put them in their stored form."""
    checked = Feature()
    assign(checked, values, RUN_LIMITS)
    typed = {name: getattr(checked, name) for name in values}
    return {name: plain(value) if isinstance(value, Decimal) else value for name, value in typed.items()}


def check_tighter(asked: Overrides, feature: Limits) -> None:
    errors = {
        f"limits.{name}": f"A run can only tighten the limit of feature {feature.slug!r}, which is {_shown(allowed)}."
        for name, value in _typed(asked).items()
        if _loosens(value, allowed := getattr(feature, name))
    }
    if errors:
        raise invalid(errors)


def normal_rate(limits: Limits) -> float | None:
    return limits.normal_tokens_per_s or limits.learned_tokens_per_s


def is_learning(limits: Limits | Feature) -> bool:
    """Whether the rate is a learned one that rests on too few runs to stop any."""
    return limits.normal_tokens_per_s is None and limits.learned_runs < RUNS_TO_ENFORCE


def enforces_rate(limits: Limits | Feature) -> bool:
    return limits.rate_mode == "enforce" and not is_learning(limits)


def rate_applies(limits: Limits, spent_usd: Decimal) -> bool:
    return limits.normal_tokens_per_s is not None or spent_usd >= limits.rate_min_usd


def rate_rules(limits: Limits) -> list[Rule]:
    """Empty until the feature has a normal rate."""
    normal = normal_rate(limits)
    if not normal:
        return []
    margin = PEAK_MARGIN if limits.normal_tokens_per_s is None else 0  # What is set by hand is taken at its word.
    rules = []
    if limits.rate_multiple is not None:
        threshold = max(limits.rate_multiple * normal, margin * (limits.learned_fast_peak or 0))
        rules.append(Rule("token_rate", threshold, limits.rate_sustain_s))
    if limits.slow_burn_multiple is not None:
        burning, honest = limits.slow_burn_multiple * normal, margin * (limits.learned_slow_peak or 0)
        longest_s = round(margin * (limits.learned_burn_s or 0))
        if honest > burning and longest_s > limits.slow_burn_sustain_s:
            # Long honest runs are as fast as a slow runaway here, and differ from it only in that they end.
            rules.append(Rule("slow_burn", honest, limits.slow_burn_sustain_s))
            rules.append(Rule("slow_burn", burning, longest_s, outlasting=True))
        else:
            rules.append(Rule("slow_burn", burning, limits.slow_burn_sustain_s))
    return rules


def _typed(stored: Overrides | None) -> dict[str, Any]:
    return {name: Decimal(value) if isinstance(value, str) else value for name, value in (stored or {}).items()}


def _loosens(value: Decimal | int | None, limit: Decimal | int | None) -> bool:
    return limit is not None and (value is None or value > limit)


def _shown(limit: Decimal | int) -> str:
    return plain(limit) if isinstance(limit, Decimal) else str(limit)
