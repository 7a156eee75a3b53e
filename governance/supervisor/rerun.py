"""One past run, put to the ledger's rules under other limits: the calls that it made, and those it was refused."""

import functools
import heapq
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec import structs

from governance.ledger import refusals, rules
from governance.ledger.engine.rows import HoldState, Limits
from governance.ledger.holds.offers import MONEY_OF_THE_RUN
from governance.ledger.models import RunEvent
from governance.ledger.refusals import Refusal
from governance.ledger.runs import progress, transitions
from governance.ledger.runs.progress import Step
from governance.pricing.cost import Ask, worst_case
from governance.pricing.selectors import find_rates
from governance.supervisor.history import PastRun
from tenants.money import ZERO


class Stopped(NamedTuple):
    at: datetime
    why: Refusal


class Prices:
    """Today's, each looked up once."""

    def __init__(self) -> None:
        self._rates = functools.cache(find_rates)

    def ratio(self, hold: HoldState, model: str, tokens: tuple[int, int], before: tuple[int, int]) -> Decimal:
        """What these input and output tokens cost on `model`, as a share of those `before` on the hold's own."""
        own, other = self._rates(hold.model or "", hold.provider), self._rates(model, hold.provider)
        other = other or self._rates(model)
        if not (own and other and (whole := worst_case(own, Ask(*before, tier=hold.tier)))):
            return Decimal(1)
        return worst_case(other, Ask(*tokens, tier=hold.tier)) / whole


class Rerun:
    def __init__(self, past: PastRun, limits: Limits, prices: Prices) -> None:
        self.past, self.limits, self.prices = past, limits, prices
        self.run = transitions.new_run(past.run.started_at, str(past.run.id), past.run.tenant_id, past.run.feature_id)
        self._in_flight: list[tuple[datetime, Decimal, int]] = []  # A heap of each call's end, cost and tokens.
        self._score = self._recorded_score = 0.0

    def first_stop(self, events: list[RunEvent]) -> Stopped | None:
        """`events` are the run's stops and claims."""
        moments: list[tuple[datetime, int, Any]] = [
            (hold.created_at, hold.generation or 1, hold) for hold in self.past.holds
        ]
        generation = 1
        for event in events:  # Where times are equal, a claim comes before its calls and a stop after them.
            generation = event.data.get("generation", generation)
            moments.insert(0 if event.kind == "claim" else len(moments), (event.at, generation, event))
        for at, _, moment in sorted(moments, key=lambda each: each[:2]):
            while self._in_flight and self._in_flight[0][0] <= at:
                _, usd, tokens = heapq.heappop(self._in_flight)
                self.run.spent_usd += usd
                self.run.tokens += tokens
            if why := self._make(moment) if isinstance(moment, HoldState) else self._meet(moment):
                return Stopped(at, why)
        past = self.past.run
        until = past.ended_at if past.ended_at and past.state == "finished" else past.active_at
        late = self._late(until) if self.run.state == "running" else None
        return Stopped(until, late) if late else None

    def _make(self, hold: HoldState) -> Refusal | None:
        step, why = self._rescored(hold.step_before), None
        for call, model in self._forms(hold):
            if model and not (why and why.code in MONEY_OF_THE_RUN):
                break
            call.step_before = step
            if (why := self._verdict(call, hold.created_at)) is None:
                self.run.steps += hold.is_step
                used = (hold.input_tokens or 0, hold.output_tokens or 0)
                usd = (hold.cost_usd or ZERO) * (self.prices.ratio(hold, model, used, used) if model else 1)
                if hold.ended_at:
                    heapq.heappush(self._in_flight, (hold.ended_at, usd, hold.tokens))
                break
        return why

    def _forms(self, hold: HoldState) -> Iterator[tuple[rules.Call, str | None]]:
        """The call as it would be asked for, then at its lowest cap, then with the model to downgrade to."""
        call, held = rules.Call.of(hold), (hold.held_input_tokens or 0, hold.held_output_tokens or 0)
        if hold.tool in self.limits.polling_tools:
            call.repeats = 0

        def sized(cap: int, model: str) -> rules.Call:
            usd = call.usd * self.prices.ratio(hold, model, (held[0], cap), held)
            return structs.replace(call, usd=usd, tokens=held[0] + cap)

        if not (hold.model and hold.is_step):
            yield call, None
            return
        cap = self.limits.default_output_tokens if hold.default_cap else held[1]
        yield (call if cap == held[1] else sized(cap, hold.model)), None
        if hold.gateway or hold.min_cap:
            cap = min(cap, hold.min_cap or self.limits.min_output_tokens)
            yield sized(cap, hold.model), None
        if self.limits.on_limit == "downgrade" and (cheaper := self.limits.fallback_model):
            yield sized(cap, cheaper), cheaper

    def _meet(self, event: RunEvent) -> Refusal | None:
        stop = event.data
        if event.kind == RunEvent.Kind.CLAIM:
            self.run.state, self.run.claimed_at, self._score, self._recorded_score = "running", event.at, 0, 0
            return None
        if self.run.state != "running":  # Stopped again before it was claimed.
            return None
        self.run.state = "stopped"
        if stop["reason"] == "call_timeout" and stop["used"] >= self.limits.call_timeout_s:
            return refusals.call_timeout(self.limits.call_timeout_s, stop["used"])
        if stop["reason"] == "deadline" and (self.limits.deadline_s or stop["limit"] + 1) <= stop["limit"]:
            return refusals.deadline(
                self.limits.deadline_s or 0, stop["used"]
            )  # An agent may report it a little early.
        call = self._refused_call(stop)
        return self._verdict(call, event.at) if call else self._late(event.at)

    def _refused_call(self, stop: dict[str, Any]) -> rules.Call | None:
        """As much of it as its refusal tells."""
        match stop["reason"]:
            case "step_cap" | "deadline":
                return rules.Call(ZERO, embedding=stop["reason"] == "deadline")
            case "token_cap":
                return rules.Call(ZERO, stop["requested"])
            case "repeated_tool_call" if stop["tool"] not in self.limits.polling_tools:
                return rules.Call(ZERO, 0, stop["tool"], stop["tool"], stop["used"] + 1)
            case "no_progress":
                step = Step(stale=dict.fromkeys(stop["tools"], stop["used"] - self._recorded_score), score=stop["used"])
                return rules.Call(ZERO, step_before=self._rescored(step))
        return rules.Call(Decimal(stop["requested"])) if isinstance(stop.get("requested"), str) else None

    def _rescored(self, step: Step | None) -> Step | None:
        if step is None:
            return None
        self._score, self._recorded_score = (
            progress.score_after(self._score, step, self.limits.polling_tools),
            step.score,
        )
        return structs.replace(step, score=self._score)

    def _verdict(self, call: rules.Call, at: datetime) -> Refusal | None:
        return rules.verdict(rules.every_refusal(call, (), self.run, self.limits, (), at))

    def _late(self, at: datetime) -> Refusal | None:
        """Between its calls, the supervisor holds a run to its deadline, unless it is an agent key's."""
        return None if self.past.run.is_automatic else rules.past_deadline(self.run, self.limits, at)
