"""Random operations on the real ledger and on `reference`, which must agree after each one."""

from datetime import timedelta
from decimal import Decimal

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
from governance.ledger.access.credentials import read_token
from governance.ledger.commands import recovery, switching
from governance.ledger.commands.reserve import Reserve
from governance.ledger.commands.runs import ClaimRun, FinishRun, StartRun
from governance.ledger.commands.settle import Correct, Release, Settle
from governance.ledger.engine.batch import execute, execute_all
from governance.ledger.holds.quotes import Order
from governance.ledger.integrity.verification import verify
from governance.ledger.models import DayTotal, Run
from governance.ledger.reads import reports
from tenants import services
from tenants.errors import Problem
from tenants.models import Ceiling, Tenant
from tests.ledger import reference
from tests.support.ledger import at, supervise

START = at("2026-10-31T22:30Z")  # New York's clocks go back the next night.
RUN_USD = Decimal("0.60")
DEADLINE_S = 30 * 3600
ZONES = ("UTC", "America/New_York", "Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu", "America/Havana")
tenants = st.sampled_from(("a", "b"))
scopes = st.sampled_from(("a", "b", "*"))
amounts = st.sampled_from(("0.30", "0.10", "0.50", "0.70", "1", "0.000000000001", "0")).map(Decimal)
ttls = st.sampled_from((60, 7200))


def code_of(outcome):
    return outcome.code if isinstance(outcome, Problem) else None


def attempt(command):
    return execute_all([command])[0]


class Ledgers(RuleBasedStateMachine):
    holds, credentials = Bundle("holds"), Bundle("credentials")

    def __init__(self, clock, seen):
        super().__init__()
        self.clock, self.seen, self.savepoint, self.run_ids = clock, seen, transaction.savepoint(), []
        clock.set(START)
        limits = {"a": Decimal(1), "b": Decimal(2), "*": Decimal("2.5")}
        for slug in "ab":
            services.create_tenant(actor="test", slug=slug, values={"daily_limit_usd": limits[slug]})
        services.update_scope(actor="test", slug="*", values={"daily_limit_usd": limits["*"]})
        own = {"max_usd": RUN_USD, "max_steps": 3, "deadline_s": DEADLINE_S, "call_timeout_s": 80_000}
        features.update_feature(actor="test", slug="default", values=own)
        days = {slug: reference.Scope(limit, START.date()) for slug, limit in limits.items()}
        self.model = reference.Reference(START, days, timedelta(seconds=DEADLINE_S))

    def teardown(self):
        mismatches = verify().mismatches
        transaction.savepoint_rollback(self.savepoint)
        assert mismatches == []

    def agree(self, real, expected):
        self.seen.add(code_of(real))
        assert code_of(real) == (expected if isinstance(expected, str) else None)

    def granted(self, pairs):
        for real, expected in pairs:
            self.agree(real, expected)
        return multiple(*((real.hold.id, expected) for real, expected in pairs if not code_of(real)))

    @rule(target=holds, calls=st.lists(st.tuples(tenants, amounts), min_size=1, max_size=3), ttl_s=ttls)
    def reserve_in_one_batch(self, calls, ttl_s):
        real = execute_all([Reserve(order=Order(usd=usd), tenant=tenant, ttl_s=ttl_s) for tenant, usd in calls])
        return self.granted(list(zip(real, [self.model.reserve(*call, ttl_s) for call in calls], strict=True)))

    @rule(target=holds, credential=credentials, usds=st.lists(amounts, min_size=1, max_size=3), ttl_s=ttls)
    def reserve_in_a_run(self, credential, usds, ttl_s):
        bearer, run = credential
        real = execute_all([Reserve(bearer=bearer, order=Order(usd=usd), ttl_s=ttl_s) for usd in usds])
        expected = [self.model.reserve(run.tenant, usd, ttl_s, run, bearer.generation) for usd in usds]
        return self.granted(list(zip(real, expected, strict=True)))

    @rule(hold=holds, usd=amounts)
    def settle(self, hold, usd):
        self.agree(attempt(Settle(hold_id=hold[0], usd=usd)), self.model.settle(hold[1], usd))

    @rule(hold=holds)
    def release(self, hold):
        self.agree(attempt(Release(hold_id=hold[0])), self.model.release(hold[1]))

    @rule(hold=holds, usd=amounts)
    def correct(self, hold, usd):
        self.agree(attempt(Correct(hold_id=hold[0], usd=usd, reason="r", actor="t")), self.model.correct(hold[1], usd))

    @initialize(target=credentials)
    def first_run(self):
        return self.start_run("b")

    @rule(target=credentials, tenant=tenants)
    def start_run(self, tenant):
        real = attempt(StartRun(tenant=tenant))
        self.agree(real, self.model.bars_a_start(tenant))
        if code_of(real):
            return multiple()
        self.model.runs.append(reference.Run(tenant, RUN_USD, 3, self.model.now))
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

    @rule(seconds=st.sampled_from((60, 5400, 9 * 3600, 23 * 3600)), supervised=st.booleans())
    def pass_time(self, seconds, supervised):
        self.clock.advance(seconds)
        self.model.advance(seconds)
        if supervised:
            supervise()
            self.model.supervise()

    @rule(slug=scopes, zone=st.sampled_from(ZONES))
    def change_zone(self, slug, zone):
        services.update_scope(actor="test", slug=slug, values={"timezone": zone})
        self.model.scopes[slug].move(zone, self.model.now)

    @rule(slug=scopes, limit=st.none() | amounts.map(lambda usd: usd * 3), extra=amounts)
    def change_limit(self, slug, limit, extra):
        services.update_scope(actor="test", slug=slug, values={"daily_limit_usd": limit, "extra_today_usd": extra})
        self.model.scopes[slug].limit, self.model.scopes[slug].extra = limit, extra

    @rule(slug=scopes, engaged=st.sampled_from((False, False, True)))
    def flip(self, slug, engaged):
        switching.flip(actor="t", scope="global" if slug == "*" else "tenant", name=slug, engaged=engaged, reason="r")
        self.model.scopes[slug].killed = engaged

    @invariant()
    def days_and_runs_agree(self):
        todays = reports.today_of([*Tenant.objects.all(), Ceiling.objects.get()], self.model.now)
        assert {slug: today.date for slug, today in todays.items()} == {s: v.date for s, v in self.model.scopes.items()}
        for day in DayTotal.objects.all():
            assert (day.spent_usd, day.held_usd) == self.model.of_day(day.scope, day.date)
        real = {str(run.id): (run.state, run.spent_usd, run.held_usd) for run in Run.objects.all()}
        expected = [(run.state, *self.model.totals(self.model.of_run(run))) for run in self.model.runs]
        assert [real[run_id] for run_id in self.run_ids] == expected


def test_the_ledger_agrees_with_a_small_independent_model(db, clock):
    seen = set()
    run_state_machine_as_test(
        lambda: Ledgers(clock, seen),
        settings=settings(max_examples=30, stateful_step_count=40, phases=[Phase.generate]),
    )
    assert seen >= {"tenant_daily_limit", "budget_held", "kill_switch", "run_budget", "credential_revoked", "conflict"}
