"""Every reason for which a call is refused, in order. Pure: state in, a verdict out.

The credential comes before all of these (see `access`); a run that is not running has no valid credential.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal

from msgspec import Struct

from governance.ledger import refusals
from governance.ledger.budgets.standing import BudgetStanding
from governance.ledger.engine.rows import HoldState, Limits, RunState, SwitchState
from governance.ledger.refusals import Refusal
from governance.ledger.runs.progress import Step
from governance.ledger.runs.tool_calls import Standing
from governance.pricing.names import common_name, common_names
from tenants.money import ZERO

NEVER = datetime.max.replace(tzinfo=UTC)


class Call(Struct):
    """The most that one call can take."""

    usd: Decimal
    tokens: int = 0
    tool: str | None = None
    repeated_tool: str | None = None
    repeats: int = 0  # Identical calls of `repeated_tool` with no new result, this one included.
    step_before: Step | None = None  # What the run's last step brought, if this call is the first to follow it.
    embedding: bool = False

    @classmethod
    def of(cls, hold: HoldState) -> Call:
        """As it was granted."""
        repeated = (hold.tool or "a tool", hold.repeats or 0)
        return cls(hold.amount_usd, hold.held_tokens, hold.tool, *repeated, hold.step_before, bool(hold.embedding))

    def follow(self, standing: Standing) -> None:
        self.repeated_tool, self.repeats, self.step_before = standing.repeated_tool, standing.repeats, standing.step

    @property
    def is_step(self) -> bool:
        return self.tool is None and not self.embedding


class Remaining(Struct):
    """None is no limit. The installation's budgets are never shown."""

    usd: Decimal | None = None  # The lesser of the next two.
    tenant_usd: Decimal | None = None  # The least of the tenant's budgets, its user's and its key's.
    run_usd: Decimal | None = None
    steps: int | None = None
    tokens: int | None = None


def every_refusal(
    call: Call,
    switches: Sequence[SwitchState],
    run: RunState | None,
    limits: Limits,
    budgets: Sequence[BudgetStanding],
    now: datetime,
) -> Iterator[Refusal]:
    for switch in switches:  # An archived tenant counts as one.
        yield refusals.kill_switch(switch)

    if run is not None:
        if late := past_deadline(run, limits, now):
            yield late
        if call.is_step and limits.max_steps is not None and run.steps >= limits.max_steps:
            yield refusals.step_cap(limits.max_steps, run.steps)
        if limits.repeat_limit is not None and call.repeats > limits.repeat_limit:
            yield refusals.repeated_tool_call(limits.repeat_limit, call.repeats, call.repeated_tool)
        if limits.stall_mode == "enforce" and (stuck := stalled(call, run, limits)):
            yield stuck
        if limits.max_tokens is not None and call.tokens:
            if run.tokens + call.tokens > limits.max_tokens:
                yield refusals.token_cap(limits.max_tokens, run.tokens, call.tokens)
            elif run.tokens + run.held_tokens + call.tokens > limits.max_tokens:
                yield refusals.tokens_held(limits.max_tokens, run.tokens, run.held_tokens, call.tokens)
        if limits.max_call_usd is not None and call.usd > limits.max_call_usd:
            yield refusals.call_budget(limits.max_call_usd, call.usd)
        if limits.max_usd is not None and call.usd:
            if run.spent_usd + call.usd > limits.max_usd:
                yield refusals.run_budget(limits.max_usd, run, call.usd)
            elif run.spent_usd + run.held_usd + call.usd > limits.max_usd:
                yield refusals.run_budget_held(limits.max_usd, run, call.usd)

    for budget in _last_to_reset_first(each for each in budgets if each.enforces and lacks_room(each, call.usd)):
        if budget.spent_usd + call.usd > budget.limit_usd:
            yield refusals.over_budget(budget, call.usd)
        else:
            yield refusals.budget_held(budget, call.usd)


def lacks_room(budget: BudgetStanding, usd: Decimal) -> bool:
    """A grant may land exactly on a limit, and what is free always fits."""
    return usd > 0 and usd > budget.left_usd


def _last_to_reset_first(budgets: Iterable[BudgetStanding]) -> list[BudgetStanding]:
    """So that a refusal's `resets_at` is when the call would pass them all. In a tie, a daily limit comes first."""
    return sorted(budgets, key=lambda budget: (budget.resets_at or NEVER, budget.code), reverse=True)


def allows_model(allowed: Sequence[str] | None, names: Iterable[str]) -> bool:
    """`names` are all that the model goes by. A call to another is refused, but stops no run."""
    return allowed is None or any(not common_names(name).isdisjoint(map(common_name, allowed)) for name in names)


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


def stalled(call: Call, run: RunState, limits: Limits) -> Refusal | None:
    """The progress rule, whatever its mode. `runs/progress.py` keeps the score."""
    step = call.step_before
    if step and step.stale and not run.false_positive and limits.stall_limit and step.score >= limits.stall_limit:
        return refusals.no_progress(limits.stall_limit, step)
    return None


def about_to_stall(score: float, run: RunState, limits: Limits) -> bool:
    """Whether one more step with nothing new would stop the run."""
    enforced = limits.stall_mode == "enforce" and not run.false_positive
    return enforced and limits.stall_limit is not None and score > 0 and score + 1 >= limits.stall_limit


def refuse_start(switches: Sequence[SwitchState], budgets: Sequence[BudgetStanding]) -> Refusal | None:
    """No run starts, or is claimed, under a switch or a used-up limit."""
    if switches:
        return refusals.kill_switch(switches[0])
    used_up = _last_to_reset_first(each for each in budgets if each.enforces and each.spent_usd >= each.limit_usd)
    return refusals.over_budget(used_up[0], ZERO) if used_up else None


def refuse_user(starts: Sequence[datetime], per_minute: int | None, now: datetime) -> Refusal | None:
    """`starts` holds the last minute's, oldest first."""
    if per_minute is None or len(starts) < per_minute:
        return None
    wait_s = 60 - (now - starts[-per_minute]).total_seconds() if per_minute else 60
    return refusals.run_rate_limit(per_minute, len(starts), wait_s)


def remaining(
    budgets: Sequence[BudgetStanding], run: RunState | None, limits: Limits, taking: Call | None
) -> Remaining:
    """What is left once open holds, and a call that is about to be held, are taken off."""
    usd, tokens, steps = (taking.usd, taking.tokens, taking.is_step) if taking else (ZERO, 0, False)
    left = Remaining()
    if own := [budget.left_usd for budget in budgets if budget.enforces and budget.budget.per != "all"]:
        left.usd = left.tenant_usd = max(min(own) - usd, ZERO)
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
        (left.steps == 0 and another.is_step)
        or (left.tokens is not None and another.tokens > left.tokens)
        or (left.run_usd is not None and another.usd > left.run_usd)
    )
