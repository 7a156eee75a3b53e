"""Random operations on the real ledger and on `reference`, which must agree after each one."""

import os
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from unittest.mock import patch

import pytest
from django.db import transaction
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    multiple,
    rule,
    run_state_machine_as_test,
)

from governance.ledger import features
from governance.ledger.access.credentials import Bearer, read_token
from governance.ledger.budgets import plans
from governance.ledger.budgets.credits import add_credit
from governance.ledger.budgets.services import create_budget, delete_budget, update_budget
from governance.ledger.commands import recovery, switching
from governance.ledger.commands.reserve import Reserve
from governance.ledger.commands.runs import ClaimRun, FinishRun, StartRun
from governance.ledger.commands.settle import Correct, Release, Settle
from governance.ledger.engine.batch import Batch, execute, execute_all
from governance.ledger.holds.quotes import Order
from governance.ledger.integrity.verification import verify
from governance.ledger.models import Run
from governance.ledger.reads.standing import Whose, meters_of
from governance.pricing.cost import Ask
from governance.pricing.services import add_price
from tenants import models, services
from tenants.errors import Problem
from tests.ledger import reference
from tests.ledger.reference import Budget, Call
from tests.ledger.reference_calendar import NEVER
from tests.support.ledger import at, supervise

START = at("2026-10-30T22:30Z")  # A Friday. That Sunday a month begins, and New York's clocks go back.
RUN_USD = Decimal("0.60")
DEADLINE_S = 30 * 3600
TOKEN_USD = Decimal("0.01")
MOST_BUDGETS = 9  # With the daily limits and the credit, no call meets thirteen.
ZONES = ("UTC", "America/New_York", "Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu", "America/Havana")
PLANS, MODELS, KEYS = ("free", "pro"), ("m1", "m2"), (9001, 9002)
EXAMPLES = int(os.environ.get("STATE_MACHINE_EXAMPLES", "14"))

choice = st.sampled_from
tenants, payers = choice(("a", "b")), choice(("a", "b", "*"))
amounts = choice(("0.30", "0.10", "0.50", "0.70", "1", "0.000000000001", "0")).map(Decimal)
limits = amounts.map(lambda usd: usd * 3)
ttls = choice((60, 7200))
callers = {"tenant": tenants, "user": choice(("ada", None, "bob")), "key": choice((*KEYS, None))}
calls = st.builds(Call, **callers, feature=choice(("default", "other")), model=choice((None, *MODELS)))


@st.composite
def budgets(draw):
    owner = draw(choice(("a", *PLANS, "b", "*")))
    per = "all" if owner == "*" else draw(choice(("user", "tenant", "key")))
    named = draw(choice((None, {"user": "ada", "key": KEYS[0]}.get(per) if owner in "ab" else None)))
    only = draw(choice(((None, None), (None, None), ("default", None), (None, "m1"), ("other", "m2"))))
    period, mode = draw(choice(("month", "week", "day", "prepaid"))), draw(choice(("enforce", "enforce", "observe")))
    return Budget(owner, per, period, *only, named, mode)


def as_values(budget):
    owner = {} if budget.owner == "*" else {"plan" if budget.owner in PLANS else "tenant": budget.owner}
    named = {budget.per: budget.named} if budget.named else {}
    return owner | named | dict(zip(("per", "period", "feature", "model", "mode"), budget.slot, strict=True))


def stored_budgets():
    """Their ids, by the reference's name for each."""
    return {
        Budget(
            b.plan_id or b.tenant_id or "*",
            b.per,
            b.period,
            b.feature or None,
            b.model or None,
            b.user or b.key,
            b.mode,
        ): b.pk
        for b in models.Budget.objects.all()
    }


def bearer_of(call):
    return call.key and Bearer(key_digest=str(call.key))


def code_of(outcome):
    return outcome.code if isinstance(outcome, Problem) else None


def attempt(command):
    return execute_all([command])[0]


def attempt_service(service, **arguments):
    try:
        return service(actor="test", **arguments)
    except Problem as problem:
        return problem


def in_one_batch(commands):
    """Each command's place and outcome, in the order of their decisions: one that must wait for a load goes later."""
    decided, apply = {}, Batch._apply

    def noting(batch, place):
        return apply(batch, place) and decided.setdefault(place, True)

    with patch.object(Batch, "_apply", noting):
        outcomes = execute_all(commands)
    return [(place, outcomes[place]) for place in decided]


def set_the_scene(clock):
    clock.set(START)
    own = {"max_usd": RUN_USD, "max_steps": 3, "deadline_s": DEADLINE_S, "call_timeout_s": 80_000}
    features.update_feature(actor="test", slug="default", values=own)
    features.create_feature(actor="test", slug="other", values={})
    for slug in PLANS:
        plans.create_plan(actor="test", slug=slug, values={})
    for model in MODELS:
        add_price(actor="test", values={"model": model, "input_per_mtok": 0, "output_per_mtok": TOKEN_USD * 10**6})
    models.ApiKey.objects.create(digest="admin", role="admin", created_at=START)
    for key in KEYS:
        models.ApiKey.objects.create(id=key, digest=str(key), role="service", created_at=START)
    for slug, plan in zip("ab", PLANS, strict=True):
        services.create_tenant(actor="test", slug=slug, values={"plan": plan, "runs_per_user_per_minute": None})
        execute(Reserve(order=Order(usd=Decimal(0)), tenant=slug))  # From now on a new billing day keeps the month.


class Ledgers(RuleBasedStateMachine):
    holds, credentials = Bundle("holds"), Bundle("credentials")

    def __init__(self, clock, seen):
        super().__init__()
        self.clock, self.seen, self.savepoint, self.run_ids = clock, seen, transaction.savepoint_create(), []
        plans = {"a": "free", "b": "pro", "*": None}
        payers = {slug: reference.Payer(START.date(), plan=plan) for slug, plan in plans.items()}
        self.model = reference.Reference(START, payers, timedelta(seconds=DEADLINE_S))
        for slug, limit in (("a", 1), ("b", 2), ("*", "2.5")):
            self.change_daily_limit(slug, Decimal(limit), Decimal(0))

    def teardown(self):
        mismatches = verify().mismatches
        transaction.savepoint_rollback(self.savepoint)
        assert mismatches == []

    def agree(self, real, expected):
        self.seen.add(code_of(real))
        assert code_of(real) == (expected if isinstance(expected, str) else None)

    def settling(self, hold, usd):
        return Settle(bearer=None if self.model.is_todays(hold[1]) else Bearer("admin"), hold_id=hold[0], usd=usd)

    def reserve(self, commands, expect):
        granted = []
        for place, real in in_one_batch(commands):
            self.agree(real, expected := expect(place))
            granted += [] if code_of(real) else [(real.hold.id, expected)]
        return multiple(*granted)

    @rule(target=holds, asked=st.lists(st.tuples(calls, amounts), min_size=1, max_size=4), ttl_s=ttls)
    def reserve_in_one_batch(self, asked, ttl_s):
        asked = [(call, usd // TOKEN_USD * TOKEN_USD if call.model else usd) for call, usd in asked]
        commands = [
            Reserve(
                bearer=bearer_of(call),
                order=Order(call.model, ask=Ask(0, int(usd / TOKEN_USD))) if call.model else Order(usd=usd),
                tenant=call.tenant,
                feature=call.feature,
                user=call.user,
                ttl_s=ttl_s,
            )
            for call, usd in asked
        ]
        return self.reserve(commands, lambda place: self.model.reserve(*asked[place], ttl_s))

    @rule(target=holds, credential=credentials, usds=st.lists(amounts, min_size=1, max_size=3), ttl_s=ttls)
    def reserve_in_a_run(self, credential, usds, ttl_s):
        bearer, run = credential
        commands = [Reserve(bearer=bearer, order=Order(usd=usd), ttl_s=ttl_s) for usd in usds]
        return self.reserve(
            commands, lambda place: self.model.reserve(run.call, usds[place], ttl_s, run, bearer.generation)
        )

    @rule(target=holds, hold=holds, usd=amounts, more=amounts)
    def settle_and_reserve_in_one_batch(self, hold, usd, more):
        call = replace(hold[1].call, model=None)
        named = {"tenant": call.tenant, "feature": call.feature, "user": call.user}
        commands = [
            self.settling(hold, usd),
            Reserve(bearer=bearer_of(call), order=Order(usd=more), ttl_s=60, **named),
        ]
        granted = []
        for place, real in in_one_batch(commands):
            self.agree(
                real, expected := self.model.reserve(call, more, 60) if place else self.model.settle(hold[1], usd)
            )
            granted += [(real.hold.id, expected)] if place and not code_of(real) else []
        return multiple(*granted)

    @rule(hold=holds, usd=amounts)
    def settle(self, hold, usd):
        self.agree(attempt(self.settling(hold, usd)), self.model.settle(hold[1], usd))

    @rule(hold=holds)
    def release(self, hold):
        self.agree(attempt(Release(hold_id=hold[0])), self.model.release(hold[1]))

    @rule(hold=holds, usd=amounts)
    def correct(self, hold, usd):
        self.agree(attempt(Correct(hold_id=hold[0], usd=usd, reason="r", actor="t")), self.model.correct(hold[1], usd))

    @initialize(
        target=credentials, some=st.lists(st.tuples(budgets(), limits.map(lambda usd: usd + 1)), min_size=3, max_size=6)
    )
    def first_budgets_and_run(self, some):
        for budget, limit in some:
            self.set_budget(budget, limit)
        return self.start_run(Call("b", "ada", KEYS[0]))

    @rule(target=credentials, call=st.builds(Call, **callers))
    def start_run(self, call):
        real = attempt(StartRun(bearer=bearer_of(call), tenant=call.tenant, user=call.user))
        self.agree(real, self.model.bars_a_start(call))
        if code_of(real):
            return multiple()
        self.model.runs.append(reference.Run(call, RUN_USD, 3, self.model.now))
        self.run_ids.append(real.run.id)
        return read_token(real.credential), self.model.runs[-1]

    @rule(
        target=credentials,
        credential=credentials,
        max_usd=st.sampled_from((RUN_USD, 3)),
        max_steps=st.sampled_from((3, 9)),
    )
    def resume_and_claim(self, credential, max_usd, max_steps):
        (bearer, run), raised = credential, {"max_usd": Decimal(max_usd), "max_steps": max_steps}
        outcome = recovery.decide(actor="test", run_ids=[bearer.run_id], action="resume", new_limits=raised)
        self.agree(outcome.rejected.get(bearer.run_id), self.model.resume(run, **raised))
        real = attempt(ClaimRun(run_id=bearer.run_id))
        self.agree(real, self.model.claim(run))
        return multiple() if code_of(real) else (read_token(real.credential), run)

    @rule(credential=credentials)
    def end_run(self, credential):
        bearer, run = credential
        if run.state == "running":
            execute(FinishRun(run_id=bearer.run_id))
        else:
            recovery.decide(actor="test", run_ids=[bearer.run_id], action="discard")
        run.state = {"running": "finished", "stopped": "discarded"}.get(run.state, run.state)

    @rule(seconds=st.sampled_from((60, 5400, 9 * 3600, 23 * 3600, 6 * 86_400, 27 * 86_400)), supervised=st.booleans())
    def pass_time(self, seconds, supervised):
        self.clock.advance(seconds)
        self.model.advance(seconds)
        if supervised:
            supervise()
            self.model.supervise()

    @rule(slug=payers, zone=choice(ZONES))
    def change_zone(self, slug, zone):
        services.update_payer(actor="test", slug=slug, values={"timezone": zone})
        self.model.payers[slug].move(zone, self.model.now)

    @rule(slug=tenants, plan=choice((*PLANS, None)), billing_day=choice((1, 31, 2, 15, 30)))
    def change_plan_and_billing_day(self, slug, plan, billing_day):
        services.update_payer(actor="test", slug=slug, values={"plan": plan, "billing_day": billing_day})
        self.model.payers[slug].plan = plan
        self.model.payers[slug].bill_on(billing_day)

    @rule(billing_day=choice((1, 31, 2, 15)))
    def change_the_installations_billing_day(self, billing_day):
        services.update_payer(actor="test", slug="*", values={"billing_day": billing_day})
        self.model.payers["*"].bill_on(billing_day)

    @rule(slug=payers, limit=st.none() | limits, extra=amounts)
    def change_daily_limit(self, slug, limit, extra):
        services.update_payer(actor="test", slug=slug, values={"daily_limit_usd": limit, "extra_today_usd": extra})
        self.model.set_limit(Budget(slug, "all" if slug == "*" else "tenant", "day"), limit)
        self.model.payers[slug].extra = extra

    @rule(budget=budgets(), limit=limits)
    def set_budget(self, budget, limit):
        if budget_id := stored_budgets().get(budget):
            real = attempt_service(update_budget, budget_id=budget_id, values={"limit_usd": limit})
        elif sum(not other.is_plain("day") for other in self.model.limits) < MOST_BUDGETS - 1:
            real = attempt_service(create_budget, values=as_values(budget) | {"limit_usd": limit})
        else:
            return
        self.agree(real, self.model.set_limit(budget, limit))

    @rule(data=st.data())
    def delete_a_budget(self, data):
        if self.model.limits:
            budget = data.draw(choice(list(self.model.limits)))
            delete_budget(actor="test", budget_id=stored_budgets()[budget])
            self.model.set_limit(budget, None)

    @rule(slug=tenants, usd=choice(("2", "0.50", "-0.50", "-2")).map(Decimal))
    def top_up(self, slug, usd):
        self.agree(attempt_service(add_credit, slug=slug, usd=usd), self.model.top_up(slug, usd))

    @rule(slug=payers, engaged=choice((False, False, False, True)))
    def flip(self, slug, engaged):
        switching.flip(actor="t", scope="global" if slug == "*" else "tenant", name=slug, engaged=engaged, reason="r")
        self.model.payers[slug].killed = engaged

    @invariant()
    def budgets_and_runs_agree(self):
        ids, model = stored_budgets(), self.model
        askers = [Call(tenant, user, key) for tenant in "ab" for user, key in zip(("ada", "bob"), KEYS, strict=True)]
        shown = meters_of([Whose("*"), *(Whose(call.tenant, call.user, call.key) for call in askers)])
        for call in askers:
            real = {
                each.id: (each.limit_usd, each.spent_usd, each.held_usd, each.resets_at or NEVER, each.would_refuse)
                for each in (*shown[call.tenant, call.user, call.key], *shown[Whose("*")])
            }
            assert real == {
                ids[b]: (*model.standing(b, call), model.would_refuse(b, call)) for b in model.in_force(call)
            }
        real = {str(run.id): (run.state, run.spent_usd, run.held_usd) for run in Run.objects.all()}
        expected = [(run.state, *reference.totals(model.of_run(run))) for run in model.runs]
        assert [real[run_id] for run_id in self.run_ids] == expected


@pytest.mark.timeout(60 + 10 * EXAMPLES)
def test_the_ledger_agrees_with_a_small_independent_model(db, clock):
    seen = set()
    set_the_scene(clock)

    def machine():
        clock.set(START)
        return Ledgers(clock, seen)

    # Shrinking a failure would take minutes.
    run_state_machine_as_test(
        machine, settings=settings(max_examples=EXAMPLES, stateful_step_count=50, phases=[Phase.generate])
    )
    assert seen >= {"budget_exceeded", "budget_held", "credential_revoked", "conflict"}
