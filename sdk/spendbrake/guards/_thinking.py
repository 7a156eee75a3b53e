"""A provider rejects a thinking budget that is not under the output cap, so the two are lowered together."""

from typing import Any

LEAST_BUDGET = 1024
FIELDS = ("budget_tokens", "max_tokens")  # Of Anthropic's `thinking`, and of OpenRouter's `reasoning`.


def budget_of(thinking: Any) -> int:
    return next(filter(None, map(thinking.get, FIELDS)), 0) if isinstance(thinking, dict) else 0


def least_cap(thinking: Any) -> int:
    return LEAST_BUDGET + 1 if budget_of(thinking) else 1


def with_budget_under(thinking: Any, cap: int, asked_cap: int | None) -> Any:
    """It keeps its share of the cap, so that the answer keeps its own."""
    budget = budget_of(thinking)
    if budget < cap or (asked_cap and budget >= asked_cap):
        return thinking
    share = cap * budget // asked_cap if asked_cap else cap // 2
    return thinking | {field: max(share, LEAST_BUDGET) for field in FIELDS if thinking.get(field)}
