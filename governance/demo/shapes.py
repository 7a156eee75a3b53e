"""A library of runs, played through the real rules and prices. The history is many copies of them."""

from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

import msgspec

from governance.demo import cast, scripts
from governance.demo.cast import Agent
from governance.demo.scripts import Step
from governance.ledger import refusals, rules
from governance.ledger.holds.quotes import Order
from governance.ledger.models import Feature
from governance.ledger.refusals import Refusal
from governance.ledger.runs import limits, progress, token_rate, tool_calls, transitions
from governance.ledger.runs.tool_calls import News, Standing
from governance.pricing.cost import Ask, Rates, charge, worst_case
from governance.pricing.selectors import find_rates
from governance.pricing.usage import Usage
from governance.supervisor import learning
from tenants.money import plain

HONEST_SHAPES = 1000
EPOCH = datetime.fromtimestamp(0, UTC)
TROUBLES = (
    (cast.RESEARCH, scripts.runaway),
    (cast.RESEARCH, scripts.sprawling),
    (cast.SUPPORT, scripts.stuck),
    (cast.SUPPORT, scripts.sprawling),
)
ROOMY = {"max_usd": "4.00", "max_steps": 60, "max_tokens": 1_500_000}


class Shape:
    """One run, with times in milliseconds from its start. `pool` says where in the history it may go."""

    def __init__(self, agent: Agent, feature: Feature, rates: Rates, dice: Random, pool: str) -> None:
        self.agent, self.rates, self.dice, self.pool = agent, rates, dice, pool
        self.limits = limits.of_feature(feature)
        self.run = transitions.new_run(EPOCH, "", "", agent.feature)
        self.holds: list[dict[str, Any]] = []
        self.events: list[dict[str, Any]] = []
        self.calls: token_rate.Calls = []
        self._ms = 0
        self._streaks: dict[str, token_rate.Streak] = {}

    @property
    def now(self) -> datetime:
        return EPOCH + timedelta(milliseconds=self._ms)

    def play(self, script: list[Step]) -> list[Step]:
        """Returns the steps that a stop left undone."""
        for done, step in enumerate(script):
            if not self._take(step):
                return script[done:]
        return []

    def finish(self) -> None:
        self._ms += 200
        self.run.state, self.run.ended_at = "finished", self.now
        self._event(
            "finish", {"steps": self.run.steps, "tokens": self.run.tokens, "spent_usd": plain(self.run.spent_usd)}
        )

    def discard(self) -> None:
        self._decide({"action": "discard", "note": "It was going round in circles."})
        self.run.state, self.run.ended_at = "discarded", self.now

    def resume(self) -> None:
        self._decide({"action": "resume", "note": "A large task, and the work so far is sound.", "limits": ROOMY})
        self._ms += 1500
        run = self.run
        run.state, run.stop_reason, run.generation, run.claimed_at = "running", None, 2, self.now
        run.decided, self._streaks = dict(ROOMY), {}  # type: ignore[arg-type]
        self.limits = limits.of_run(self.limits, run)
        self._event("claim", {"generation": 2})

    def row(self, number: int) -> dict[str, Any]:
        work = scripts.partial_work(self.dice.choice(self.agent.topics), self.run.steps) if self.run.stop else None
        parts = {"holds": self.holds, "events": self.events, "checkpoint": work and msgspec.json.encode(work).decode()}
        return {"n": number, "pool": self.pool, "length_ms": self._ms, "run": self.run, **parts}

    def _take(self, step: Step) -> bool:
        order, call, standing = self._order(step)
        call.follow(standing)
        if why := rules.verdict(rules.every_refusal(call, (), self.run, self.limits, (), self.now)):
            self._event("refusal", ({"tool": order.tool} if order.tool else {"model": order.model}) | why.record())
            self.run.refused_call = {"order": msgspec.to_builtins(order)}
            return self._stop(why)
        self.run.progress = standing.progress
        start_ms, self._ms = self._ms, self._ms + round(step.seconds * 1000)
        hold: dict[str, Any] = {
            "start_ms": start_ms,
            "end_ms": self._ms,
            "generation": self.run.generation,
            "amount_usd": call.usd,
            "step_before": call.step_before,
        }
        hold |= self._tool_charge(step, call) if call.tool else self._model_charge(step, call)
        self.holds.append(hold)
        self.run.spent_usd += hold["cost_usd"]
        self.run.active_at = self.now
        if not call.tool and not hold["estimated"]:
            self.calls.append((start_ms / 1000, self._ms / 1000, step.input_tokens + step.output_tokens))
            if why := self._too_fast():
                return self._stop(why)
        self._ms += self.dice.randint(20, 120)
        return True

    def _order(self, step: Step) -> tuple[Order, rules.Call, Standing]:
        if step.query and (tool := self.agent.tool):
            standing = tool_calls.before_tool(self.run, self.limits, tool, _key(tool, step))
            return Order(tool=tool), rules.Call(cast.TOOL_PRICES[tool], 0, tool), standing
        ask = Ask(step.input_tokens, scripts.MAX_OUTPUT_TOKENS, "none")
        call = rules.Call(worst_case(self.rates, ask), ask.input_tokens + ask.output_tokens)
        standing = tool_calls.before_step(self.run, self.limits, News(), self.now)
        return Order(model=self.agent.model, ask=ask), call, standing

    def _tool_charge(self, step: Step, call: rules.Call) -> dict[str, Any]:
        assert call.tool and self.run.progress
        result, key = tool_calls.read_result(step.result), _key(call.tool, step)
        self.run.progress = progress.answer(self.run.progress, call.tool, key, result, self.now.timestamp())
        return {"tool": call.tool, "repeats": call.repeats, "cost_usd": call.usd}

    def _model_charge(self, step: Step, call: rules.Call) -> dict[str, Any]:
        lost = self.dice.random() < 0.012
        usage = Usage(step.input_tokens, scripts.MAX_OUTPUT_TOKENS if lost else step.output_tokens)
        self.run.steps += 1
        self.run.tokens += usage.input_tokens + usage.output_tokens
        return {
            "model": self.agent.model,
            "provider": self.rates.provider,
            "price_id": self.rates.id,
            "held_output_tokens": scripts.MAX_OUTPUT_TOKENS,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cost_usd": call.usd if lost else charge(self.rates, usage, tier=None, rates_of=lambda _: None).usd,
            "estimated": lost or None,
            "note": "The stream ended before its usage arrived." if lost else None,
        }

    def _too_fast(self) -> Refusal | None:
        applies = limits.rate_applies(self.limits, self.run.spent_usd)
        for rule in limits.rate_rules(self.limits):
            streak = self._streaks[rule.key] = token_rate.advance(self._streaks.get(rule.key), rule, *self.calls[-1])
            if applies and streak.trips_at is not None and streak.trips_at <= streak.until:
                why = refusals.too_fast(rule, streak, limits.normal_rate(self.limits))
                if limits.enforces_rate(self.limits):
                    return why
                if not self.run.observed:
                    self.run.observed = rule.reason
                    self._event("would_stop", why.record())
        return None

    def _stop(self, why: Refusal) -> bool:
        run = self.run
        run.state, run.stop_reason, run.stop, run.stopped_at = "stopped", why.code, why.record(), self.now
        self._event("stop", why.record())
        return False

    def _decide(self, decision: dict[str, Any]) -> None:
        self._ms += self.dice.randint(4, 40) * 60_000
        self._event("decision", {"actor": cast.OPERATOR, **decision})

    def _event(self, kind: str, data: dict[str, Any]) -> None:
        self.events.append({"at_ms": self._ms, "kind": kind, "data": data})


def _key(tool: str, step: Step) -> str:
    return progress.call_key(tool, tool_calls.call_digest(tool, step.query))


def library(features: dict[str, Feature], dice: Random) -> list[dict[str, Any]]:
    """Also teaches the features, unsaved, their normal rates."""
    rates = {agent.model: found for agent in cast.AGENTS if (found := find_rates(agent.model))}
    shapes: list[Shape] = []

    def played(agent: Agent, script: list[Step], pool: str) -> tuple[Shape, list[Step]]:
        shapes.append(Shape(agent, features[agent.feature], rates[agent.model], dice, pool))
        return shapes[-1], shapes[-1].play(script)

    for agent in cast.AGENTS:
        past = [
            played(agent, scripts.honest(agent, dice), "past")[0] for _ in range(HONEST_SHAPES * agent.share // 100)
        ]
        feature = features[agent.feature]
        learned = learning.learn([shape.calls for shape in past if shape.calls], feature)
        vars(feature).update(learned._asdict(), learned_runs=len(past))
    for _ in range(3):
        played(cast.INVOICES, scripts.runaway(cast.INVOICES, dice), "past")
    for agent, trouble in TROUBLES * 6:
        played(agent, trouble(agent, dice), "waiting")
        shape, rest = played(agent, trouble(agent, dice), "past")
        if rest and trouble is scripts.sprawling:
            shape.resume()
            shape.play(rest[:8])
    for shape in shapes:
        if shape.pool == "past":
            shape.finish() if shape.run.state == "running" else shape.discard()
    for agent in cast.AGENTS * 10:
        shape, _ = played(agent, scripts.honest(agent, dice)[: dice.randint(1, 8)], "live")
        shape.run.decided = {"deadline_s": None}  # No agent is behind them, and they must stay live.
    kept = [shape for shape in shapes if shape.pool != "waiting" or shape.run.stop_reason]
    return [shape.row(number) for number, shape in enumerate(kept)]
