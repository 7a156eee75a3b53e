"""Every reason for which a call is refused, in order. Pure: state in, a verdict out.

The credential comes before all of these (see `access`); a run that is not running has no valid credential.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from governance.ledger import refusals
from governance.ledger.engine.rows import Limits, RunState, SwitchState
from governance.ledger.refusals import Budget, Refusal
from tenants.money import ZERO


class Call(Struct):
    """The most that one call can take."""

    usd: Decimal
    tokens: int = 0
    tool: str | None = None  # A tool's call is no step.
    repeated_tool: str | None = None
    repeats: int = 0  # Identical calls of `repeated_tool` with no new result, this one included.


class Remaining(Struct):
    """None is no limit. The ceiling is never shown."""

    usd: Decimal | None = None  # The lesser of the next two.
    tenant_usd: Decimal | None = None
    run_usd: Decimal | None = None
    steps: int | None = None
    tokens: int | None = None


def every_refusal(
    call: Call,
    switches: Sequence[SwitchState],
    run: RunState | None,
    limits: Limits,
    days: Sequence[Budget],
    now: datetime,
) -> Iterator[Refusal]:
    for switch in switches:
        yield refusals.kill_switch(switch)

    budgets = days
    if run is not None:
        if late := past_deadline(run, limits, now):
            yield late
        if call.tool is None and limits.max_steps is not None and run.steps >= limits.max_steps:
            yield refusals.step_cap(limits.max_steps, run.steps)
        if limits.repeat_limit is not None and call.repeats > limits.repeat_limit:
            yield refusals.repeated_tool_call(limits.repeat_limit, call.repeats, call.repeated_tool)
        if limits.max_tokens is not None and call.tokens:
            if run.tokens + call.tokens > limits.max_tokens:
                yield refusals.token_cap(limits.max_tokens, run.tokens, call.tokens)
            elif run.tokens + run.held_tokens + call.tokens > limits.max_tokens:
                yield refusals.tokens_held(limits.max_tokens, run.tokens, run.held_tokens, call.tokens)
        if limits.max_call_usd is not None and call.usd > limits.max_call_usd:
            yield refusals.call_budget(limits.max_call_usd, call.usd)
        budgets = [Budget("run_budget", limits.max_usd, run.spent_usd, run.held_usd), *days]

    # The run's budget, the tenant's day, the global day. A grant may land exactly on a limit.
    for budget in budgets:
        if budget.limit_usd is not None and call.usd:
            if budget.spent_usd + call.usd > budget.limit_usd:
                yield refusals.over_budget(budget, call.usd)
            elif budget.spent_usd + budget.held_usd + call.usd > budget.limit_usd:
                yield refusals.budget_held(budget, call.usd)


def verdict(found: Iterator[Refusal]) -> Refusal | None:
    """The first final refusal, else the first temporary one."""
    temporary = None
    for refusal in found:
        if refusal.final:
            return refusal
        temporary = temporary or refusal
    return temporary


def past_deadline(run: RunState, limits: Limits, now: datetime) -> Refusal | None:
    elapsed_s = (now - run.claimed_at).total_seconds()
    if limits.deadline_s is not None and elapsed_s >= limits.deadline_s:
        return refusals.deadline(limits.deadline_s, elapsed_s)
    return None


def refuse_start(switches: Sequence[SwitchState], days: Sequence[Budget]) -> Refusal | None:
    """No run starts, or is claimed, under a switch or a used-up limit."""
    if switches:
        return refusals.kill_switch(switches[0])
    for budget in days:
        if budget.limit_usd is not None and budget.spent_usd >= budget.limit_usd:
            return refusals.over_budget(budget, ZERO)
    return None


def refuse_user(starts: Sequence[datetime], per_minute: int | None, now: datetime) -> Refusal | None:
    """`starts` holds the last minute's, oldest first."""
    if per_minute is None or len(starts) < per_minute:
        return None
    wait_s = 60 - (now - starts[-per_minute]).total_seconds() if per_minute else 60
    return refusals.run_rate_limit(per_minute, len(starts), wait_s)


def remaining(tenant_day: Budget, run: RunState | None, limits: Limits, taking: Call | None) -> Remaining:
    """What is left once open holds, and a call that is about to be held, are taken off."""
    usd, tokens, steps = (taking.usd, taking.tokens, taking.tool is None) if taking else (ZERO, 0, False)
    left = Remaining()
    if tenant_day.limit_usd is not None:
        left.usd = left.tenant_usd = max(tenant_day.limit_usd - tenant_day.spent_usd - tenant_day.held_usd - usd, ZERO)
    if run and limits.max_usd is not None:
        left.run_usd = max(limits.max_usd - run.spent_usd - run.held_usd - usd, ZERO)
        left.usd = left.run_usd if left.usd is None else min(left.usd, left.run_usd)
    if run and limits.max_steps is not None:
        left.steps = max(limits.max_steps - run.steps - steps, 0)
    if run and limits.max_tokens is not None:
        left.tokens = max(limits.max_tokens - run.tokens - run.held_tokens - tokens, 0)
    return left


def is_last_step(left: Remaining, another: Call) -> bool:
    """Whether another call like this one would not fit some limit of the run."""
    return (
        (left.steps == 0 and another.tool is None)
        or (left.tokens is not None and another.tokens > left.tokens)
        or (left.run_usd is not None and another.usd > left.run_usd)
    )
