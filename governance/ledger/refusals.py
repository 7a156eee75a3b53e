"""The words and numbers of each refusal and stop. `detail` is for the engineer, `message` for the end user."""

import math
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Struct

from flags.keys import DEFAULT_MESSAGE, describe, switch_key
from governance.ledger.engine.rows import DayState, RunState, ScopeState, SwitchState
from governance.ledger.runs.progress import Step
from governance.ledger.runs.token_rate import Rule, Streak
from tenants.errors import Problem
from tenants.money import dollars, plain

TOO_BIG = "This task reached its limit before it was finished."
STUCK = "This task was stopped because it was not making progress."
TOO_SLOW = "This task took too long and was stopped."
BUSY = "The service is busy. Please try again in a moment."


class Budget(Struct):
    """An amount that calls draw on. `code` is the refusal for crossing it."""

    code: str
    limit_usd: Decimal | None
    spent_usd: Decimal
    held_usd: Decimal
    # Only for a day:
    resets_at: datetime | None = None
    scope: ScopeState | None = None
    day: DayState | None = None


class Refusal(Problem):
    """Also the record of a stop, whose reason need not be a status that a request can get."""

    budget: Budget | None = None

    @property
    def final(self) -> bool:
        return self.code not in ("budget_held", "run_rate_limit")

    @property
    def about_size(self) -> bool:
        """Whether a smaller call might have passed."""
        return self.budget is not None or self.code in ("call_budget", "token_cap", "budget_held")

    def record(self) -> dict[str, Any]:
        return {"reason": self.code, "detail": self.detail, **self.extra}


def kill_switch(switch: SwitchState) -> Refusal:
    what = describe(switch.scope, switch.name)
    key, message = switch_key(switch.scope, switch.name), switch.message or DEFAULT_MESSAGE
    return Refusal("kill_switch", f"The kill switch for {what} is engaged.", switch=key, message=message)


def deadline(limit_s: int, elapsed_s: float) -> Refusal:
    detail = f"The run has taken {elapsed_s:,.0f} s, and its deadline is {limit_s:,} s."
    return Refusal("deadline", detail, limit=limit_s, used=round(elapsed_s, 1), requested=0, message=TOO_SLOW)


def step_cap(limit: int, steps: int) -> Refusal:
    detail = f"The run has taken {steps:,} of its {limit:,} steps."
    return Refusal("step_cap", detail, limit=limit, used=steps, requested=1, message=TOO_BIG)


def repeated_tool_call(limit: int, repeats: int, tool: str | None) -> Refusal:
    detail = f"The run asked for the same call of {tool!r} {repeats} times with no new result; {limit} are allowed."
    return Refusal("repeated_tool_call", detail, limit=limit, used=repeats - 1, requested=1, tool=tool, message=STUCK)


def no_progress(limit: int, step: Step) -> Refusal:
    tools = list(step.stale)
    detail = (
        f"The run's latest steps brought nothing new: its stall score is {step.score:.3g}, and the limit is {limit}. "
        f"The last one called {', '.join(map(repr, tools))}."
    )
    return Refusal("no_progress", detail, limit=limit, used=round(step.score, 2), tools=tools, message=STUCK)


def token_cap(limit: int, used: int, requested: int) -> Refusal:
    detail = f"The run has used {used:,} of its {limit:,} tokens, and this call could take {requested:,} more."
    return Refusal("token_cap", detail, limit=limit, used=used, requested=requested, message=TOO_BIG)


def tokens_held(limit: int, used: int, held: int, requested: int) -> Refusal:
    detail = f"Calls in flight hold {held:,} of the run's {limit:,} tokens. Try again once they have settled."
    numbers = {"limit": limit, "used": used, "held": held, "requested": requested}
    return Refusal("budget_held", detail, budget="token_cap", **numbers, message=BUSY)


def call_budget(limit: Decimal, requested: Decimal) -> Refusal:
    detail = f"This call could cost {dollars(requested)}, and one call may cost {dollars(limit)} at most."
    return Refusal("call_budget", detail, limit=plain(limit), used="0.00", requested=plain(requested), message=TOO_BIG)


def over_budget(budget: Budget, requested: Decimal) -> Refusal:
    assert budget.limit_usd is not None
    more = f", and this call could cost {dollars(requested)}" if requested else ""
    spent = f"{dollars(budget.spent_usd)} of its {dollars(budget.limit_usd)}"
    message = "Today's usage limit has been reached. Please try again after it resets."
    if budget.code == "global_daily_limit":
        detail = f"The global daily ceiling has too little left{more}."
    elif budget.scope:
        detail = f"Tenant {budget.scope.slug!r} has spent {spent} daily limit{more}."
    else:
        detail, message = f"The run has spent {spent} budget{more}.", TOO_BIG
    refusal = Refusal(budget.code, detail, **_numbers(budget, requested), message=message)
    refusal.budget = budget
    return refusal


def budget_held(budget: Budget, requested: Decimal) -> Refusal:
    what = {"run_budget": "run's budget", "tenant_daily_limit": "tenant's daily limit"}.get(budget.code, "ceiling")
    detail = f"Calls in flight hold what is left of the {what}. Try again once they have settled."
    return Refusal("budget_held", detail, budget=budget.code, **_numbers(budget, requested), message=BUSY)


def run_rate_limit(per_minute: int, started: int, wait_s: float) -> Refusal:
    retry_after_s = min(max(math.ceil(wait_s), 1), 60)
    detail = f"This user has started {started} runs in the last minute, and {per_minute} are allowed."
    message = "You are starting tasks too quickly. Please wait a moment."
    numbers = {"limit": per_minute, "used": started, "requested": 1, "retry_after_s": retry_after_s}
    return Refusal("run_rate_limit", detail, **numbers, message=message)


def too_fast(rule: Rule, streak: Streak, normal: float | None) -> Refusal:
    rate, for_s = streak.tokens_per_s, max(streak.until - streak.since, rule.sustain_s)
    detail = (
        f"The run used {rate:,.0f} tokens a second for {for_s:,.0f} s. "
        f"The threshold is {rule.tokens_per_s:,.0f} for {rule.sustain_s:,.0f} s, and normal is {normal or 0:,.0f}."
    )
    numbers = {"limit": round(rule.tokens_per_s, 1), "used": round(rate, 1), "normal": round(normal or 0, 1)}
    return Refusal(rule.reason, detail, **numbers, sustain_s=rule.sustain_s, message=STUCK)


def call_timeout(limit_s: float, waited_s: float | None = None) -> Refusal:
    detail = f"A call did not end within its timeout of {limit_s:,.0f} s."
    return Refusal("call_timeout", detail, limit=limit_s, used=round(waited_s or limit_s, 1), message=TOO_SLOW)


def asked_to_stop(reason: str) -> Refusal:
    detail = "An operator stopped the run." if reason == "operator" else "The agent stopped the run."
    return Refusal(reason, detail, message="This task was stopped before it was finished.")


def revoked(run: RunState) -> Problem:
    """What a credential gets once its run has stopped, ended or been claimed anew."""
    if run.stop is None or run.state == "finished":
        detail = f"Run {run.id} has finished. Start a new run."
        return Problem("credential_revoked", detail, run=run.id, stop_reason=None, message="This task has ended.")
    detail = f"Run {run.id} was stopped, so this credential is revoked. {run.stop['detail']}"
    stop = {"stop_reason": run.stop["reason"], "stop": run.stop, "message": run.stop["message"]}
    return Problem("credential_revoked", detail, run=run.id, **stop)


def _numbers(budget: Budget, requested: Decimal) -> dict[str, Any]:
    numbers: dict[str, Any] = {"requested": plain(requested)}
    if budget.code != "global_daily_limit":  # One tenant must not learn what all the others spend.
        assert budget.limit_usd is not None
        numbers |= {"limit": plain(budget.limit_usd), "used": plain(budget.spent_usd), "held": plain(budget.held_usd)}
    if budget.resets_at:
        numbers["resets_at"] = msgspec.to_builtins(budget.resets_at)
    return numbers
