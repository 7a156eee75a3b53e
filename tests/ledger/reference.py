"""A ledger small enough to be checked by eye. It keeps no totals, and shares no code with the real one."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo


@dataclass
class Scope:
    """Its day is worked out by walking the clock forward, where the real one calculates."""

    limit: Decimal | None
    date: object
    zone: str = "UTC"
    not_before: datetime | None = None
    extra: Decimal = Decimal(0)
    killed: bool = False

    def local(self, moment):
        return moment.astimezone(ZoneInfo(self.zone)).date()

    def tick(self, now):
        if self.local(now) > self.date and (self.not_before is None or now >= self.not_before):
            self.date, self.extra = self.local(now), Decimal(0)

    def end(self, now):
        end = now.replace(minute=0, second=0)
        while self.local(end) <= self.date or (self.not_before and end < self.not_before):
            end += timedelta(minutes=15)
        return end

    def move(self, zone, now):
        self.zone, self.not_before = zone, self.end(now)


@dataclass
class Run:
    tenant: str
    max_usd: Decimal
    max_steps: int
    since: datetime
    state: str = "running"
    generation: int = 1
    reason: str | None = None
    refused_usd: Decimal = Decimal(0)


@dataclass
class Hold:
    dates: dict
    run: Run | None
    usd: Decimal
    expires_at: datetime
    state: str = "open"
    cost: Decimal = Decimal(0)
    settled_as: Decimal | None = None


@dataclass
class Reference:
    now: datetime
    scopes: dict
    deadline: timedelta
    holds: list = field(default_factory=list)
    runs: list = field(default_factory=list)

    def totals(self, holds):
        holds = list(holds)
        return sum(hold.cost for hold in holds), sum(hold.usd for hold in holds if hold.state == "open")

    def of_day(self, name, date=None):
        return self.totals(hold for hold in self.holds if hold.dates.get(name) == (date or self.scopes[name].date))

    def of_run(self, run):
        return [hold for hold in self.holds if hold.run is run]

    def budgets(self, tenant):
        both = (("tenant_daily_limit", tenant), ("global_daily_limit", "*"))
        for code, name in sorted(both, key=lambda each: self.now - self.scopes[each[1]].end(self.now)):
            if (scope := self.scopes[name]).limit is not None:
                yield code, scope.limit + scope.extra, *self.of_day(name)

    def killed(self, tenant):
        return self.scopes["*"].killed or self.scopes[tenant].killed

    def objections(self, tenant, run, usd, since):
        found, budgets = ["kill_switch"] if self.killed(tenant) else [], list(self.budgets(tenant))
        if run:
            found += ["deadline"] * (self.now - since >= self.deadline)
            found += ["step_cap"] * (len(self.of_run(run)) >= run.max_steps)
            budgets.insert(0, ("run_budget", run.max_usd, *self.totals(self.of_run(run))))
        found += [code for code, limit, spent, _ in budgets if usd and spent + usd > limit]
        return found + ["budget_held" for _, limit, spent, held in budgets if usd and spent + held + usd > limit]

    def reserve(self, tenant, usd, ttl_s, run=None, generation=None):
        if run and (run.state, run.generation) != ("running", generation):
            return "credential_revoked"
        for code in self.objections(tenant, run, usd, run and run.since):
            if run and code != "budget_held":
                run.state, run.reason, run.refused_usd = "stopped", code, usd
            return code
        dates = {name: self.scopes[name].date for name in (tenant, "*")}
        self.holds.append(Hold(dates, run, usd, self.now + timedelta(seconds=ttl_s)))
        return self.holds[-1]

    def settle(self, hold, usd):
        if hold.settled_as is None:
            hold.state, hold.cost, hold.settled_as = "settled", usd, usd
        return None if hold.settled_as == usd else "conflict"

    def release(self, hold):
        if hold.state == "settled":
            return "conflict"
        hold.state, hold.cost = "released", Decimal(0)
        return None

    def correct(self, hold, usd):
        if hold.state == "open":
            return "conflict"
        hold.state, hold.cost = "settled", usd
        return None

    def bars_a_start(self, tenant):
        used_up = (code for code, limit, spent, _ in self.budgets(tenant) if spent >= limit)
        return "kill_switch" if self.killed(tenant) else next(used_up, None)

    def resume(self, run, max_usd, max_steps):
        before = run.max_usd, run.max_steps
        run.max_usd, run.max_steps = max_usd, max_steps
        if run.state != "stopped" or run.reason in self.objections(run.tenant, run, run.refused_usd, self.now):
            run.max_usd, run.max_steps = before
            return "conflict"
        run.state = "resumable"
        return None

    def claim(self, run):
        if code := "conflict" if run.state != "resumable" else self.bars_a_start(run.tenant):
            return code
        run.state, run.generation, run.since = "running", run.generation + 1, self.now
        return None

    def advance(self, seconds):
        self.now += timedelta(seconds=seconds)
        for scope in self.scopes.values():
            scope.tick(self.now)

    def supervise(self):
        for hold in self.holds:
            if hold.state == "open" and hold.expires_at <= self.now:
                hold.state, hold.cost = "expired", hold.usd
        for run in self.runs:
            if run.state == "running" and self.now - run.since >= self.deadline:
                run.state, run.reason, run.refused_usd = "stopped", "deadline", Decimal(0)
