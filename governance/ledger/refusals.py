"""The words and numbers of each refusal and stop. `detail` is for the engineer, `message` for the end user."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec

from flags.keys import DEFAULT_MESSAGE, describe, switch_key
from governance.ledger.budgets import periods, wording
from governance.ledger.budgets.standing import CODES, BudgetStanding
from governance.ledger.engine.rows import Archived, RunState, SwitchState
from governance.ledger.runs.progress import Step
from governance.ledger.runs.token_rate import Rule, Streak
from tenants.errors import Problem
from tenants.money import dollars, plain

TOO_BIG = "This task reached its limit before it was finished."
STUCK = "This task was stopped because it was not making progress."
TOO_SLOW = "This task took too long and was stopped."
BUSY = "The service is busy. Please try again in a moment."
USED_UP = {
    "day": "Today's usage limit has been reached. Please try again after it resets.",
    "week": "This week's usage limit has been reached. Please try again after it resets.",
    "month": "This month's usage limit has been reached. Please try again after it resets.",
    "prepaid": "There is not enough credit left. Please add more, then try again.",
}
MODELS_NAMED = 10


class Refusal(Problem):
    """Also the record of a stop, whose reason need not be a status that a request can get."""

    budget: BudgetStanding | None = None

    @property
    def final(self) -> bool:
        return self.code not in ("budget_held", "run_rate_limit")

    @property
    def about_size(self) -> bool:
        """Whether a smaller call might have passed."""
        return self.budget is not None or self.code in ("run_budget", "call_budget", "token_cap", "budget_held")

    def record(self) -> dict[str, Any]:
        return {"reason": self.code, "detail": self.detail, **self.extra}


class ModelNotAllowed(Problem):
    """It stops no run: the agent may go on with another model."""


def tenant_archived(slug: str) -> Refusal:
    detail = f"Tenant {slug!r} is archived, so it spends nothing. An admin can bring it back."
    return Refusal("tenant_archived", detail, message="This account is not active.")


def kill_switch(switch: SwitchState) -> Refusal:
    if isinstance(switch, Archived):
        return tenant_archived(switch.name)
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


def model_not_allowed(model: str, tenant: str, allowed: Sequence[str]) -> ModelNotAllowed:
    listed = ", ".join(allowed[:MODELS_NAMED]) + (", and others" if len(allowed) > MODELS_NAMED else "")
    detail = f"Tenant {tenant!r} may not use the model {model!r}. It may use {listed or 'none'}."
    return ModelNotAllowed(
        "model_not_allowed", detail, model=model, message="This model is not available on your plan."
    )


def run_budget(limit: Decimal, run: RunState, requested: Decimal) -> Refusal:
    detail = f"The run has spent {dollars(run.spent_usd)} of its {dollars(limit)} budget{_and_this(requested)}."
    return Refusal("run_budget", detail, **_amounts(limit, run, requested), message=TOO_BIG)


def run_budget_held(limit: Decimal, run: RunState, requested: Decimal) -> Refusal:
    return _held("run's budget", budget="run_budget", **_amounts(limit, run, requested))


def over_budget(standing: BudgetStanding, requested: Decimal) -> Refusal:
    budget, name = standing.budget, wording.name(standing.budget)
    if budget.per == "all":
        what = "global daily ceiling" if periods.is_daily_limit(budget) else f"installation's {name}"
        detail = f"The {what} has too little left{_and_this(requested)}."
    else:
        spent = f"{dollars(standing.spent_usd)} of its {dollars(standing.limit_usd)} {name}"
        detail = (
            f"{wording.whose(standing.payer.slug, standing.counter.subject)} has spent {spent}{_and_this(requested)}."
        )
    about = {"id": budget.id, "per": budget.per, "period": budget.period}
    refusal = Refusal(
        standing.code, detail, budget=about, **_numbers(standing, requested), message=USED_UP[budget.period]
    )
    refusal.budget = standing
    return refusal


def budget_held(standing: BudgetStanding, requested: Decimal) -> Refusal:
    budget = standing.budget
    what = f"{'installation' if budget.per == 'all' else budget.per}'s {wording.name(budget)}"
    refusal = _held(what, budget=standing.code, budget_id=budget.id, **_numbers(standing, requested))
    refusal.budget = standing
    return refusal


def run_rate_limit(per_minute: int, started: int, wait_s: float) -> Refusal:
    retry_after_s = min(max(math.ceil(wait_s), 1), 60)
    detail = f"This user has started {started} runs in the last minute, and {per_minute} are allowed."
    message = "You are starting tasks too quickly. Please wait a moment."
    numbers = {"limit": per_minute, "used": started, "requested": 1, "retry_after_s": retry_after_s}
    return Refusal("run_rate_limit", detail, **numbers, message=message)


def too_many_free_calls(allowed: int, made: int) -> Refusal:
    detail = f"This run has made {made:,} calls that cost nothing, so it may now make only one such call a second."
    return Refusal("run_rate_limit", detail, limit=allowed, used=made, requested=1, retry_after_s=1, message=BUSY)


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
    detail = f"Run {run.id} was stopped{_what_follows(run)}. {_cause(run.stop)}"
    stop = {"stop_reason": run.stop["reason"], "stop": run.stop, "message": run.stop["message"]}
    return Problem("credential_revoked", detail, run=run.id, **stop)


def _what_follows(run: RunState) -> str:
    if run.state != "stopped":
        return "" if run.is_automatic else ", so this credential is revoked"
    if not run.is_automatic:
        return ", so this credential is revoked, and the run waits for a decision"
    if run.stop_reason in CODES:
        return ", and goes on by itself when its budget has room"
    blocked = "session" if run.session_id else "agent key"
    return f", and waits for a decision: this {blocked} is blocked until someone resumes or discards the run"


def _cause(stop: dict[str, Any]) -> str:
    if switch := stop.get("switch"):  # It may have been lifted since.
        scope, _, name = switch.partition(":")
        return f"The kill switch for {describe(scope, name)} stopped it."
    return str(stop["detail"])


def _held(what: str, **numbers: Any) -> Refusal:
    detail = f"Calls in flight hold what is left of the {what}. Try again once they have settled."
    return Refusal("budget_held", detail, **numbers, message=BUSY)


def _and_this(requested: Decimal) -> str:
    return f", and this call could cost {dollars(requested)}" if requested else ""


def _amounts(limit: Decimal, used: RunState | BudgetStanding, requested: Decimal) -> dict[str, Any]:
    amounts = {"limit": limit, "used": used.spent_usd, "held": used.held_usd, "requested": requested}
    return {name: plain(usd) for name, usd in amounts.items()}


def _numbers(standing: BudgetStanding, requested: Decimal) -> dict[str, Any]:
    numbers = _amounts(standing.limit_usd, standing, requested)
    if standing.budget.per == "all":  # One tenant must not learn what all the others spend.
        numbers = {"requested": numbers["requested"]}
    if resets_at := standing.resets_at:
        numbers["resets_at"] = msgspec.to_builtins(resets_at)
    return numbers
