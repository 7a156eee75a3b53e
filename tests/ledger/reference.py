"""A ledger small enough to be checked by eye. It keeps no totals, and shares no code with the real one."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from tests.ledger.reference_calendar import Calendar


@dataclass
class Payer(Calendar):
    """A tenant, or "*" for the installation."""

    plan: str | None = None
    killed: bool = False
    paid_in: Decimal = Decimal(0)


@dataclass(frozen=True)
class Budget:
    """All but its limit. The owner is a plan, a tenant or "*"."""

    owner: str
    per: str
    period: str
    feature: str | None = None
    model: str | None = None
    named: object = None  # One user, or one key.
    mode: str = "enforce"

    @property
    def slot(self):
        return self.per, self.period, self.feature, self.model, self.mode

    def is_plain(self, period):
        return self.slot[1:] == (period, None, None, "enforce") and self.per in ("tenant", "all")


@dataclass(frozen=True)
class Call:
    tenant: str
    user: str | None = None
    key: int | None = None
    feature: str = "default"
    model: str | None = None

    def whose(self, per):
        return {"all": "*", "tenant": self.tenant, "user": self.user, "key": self.key}[per]

    def payer(self, per):
        return "*" if per == "all" else self.tenant

    def matches(self, budget):
        return budget.feature in (None, self.feature) and budget.model in (None, self.model)


@dataclass
class Run:
    call: Call
    max_usd: Decimal
    max_steps: int
    since: datetime
    state: str = "running"
    generation: int = 1
    reason: str | None = None
    refused_usd: Decimal = Decimal(0)


@dataclass(eq=False)
class Hold:
    call: Call
    periods: dict  # By payer: the names of the periods that were open at its grant.
    on_credit: bool
    run: Run | None
    usd: Decimal
    expires_at: datetime
    let_through_by: list
    state: str = "open"
    cost: Decimal = Decimal(0)
    unconfirmed: Decimal = Decimal(0)  # The part of its cost that the installation's budgets leave out.
    settled_as: Decimal | None = None


@dataclass
class Reference:
    now: datetime
    payers: dict
    deadline: timedelta
    limits: dict = field(default_factory=dict)  # By Budget.
    holds: list = field(default_factory=list)
    runs: list = field(default_factory=list)

    # Budgets

    def credit_of(self, tenant):
        return Budget(tenant, "tenant", "prepaid")

    def in_force(self, call):
        owners = (self.payers[call.tenant].plan, call.tenant, "*")
        theirs = [
            b for b in self.limits if b.owner in owners and call.whose(b.per) and b.named in (None, call.whose(b.per))
        ]

        def rank(budget):
            return budget.named is not None, budget.owner == call.tenant

        return [
            b for b in theirs if b.mode == "observe" or not any(o.slot == b.slot and rank(o) > rank(b) for o in theirs)
        ]

    def counted(self, budget, call):
        """The holds that count against the budget, for whoever makes this call."""
        payer = call.payer(budget.per)
        return [
            hold
            for hold in self.holds
            if (hold.call.payer(budget.per), hold.call.whose(budget.per)) == (payer, call.whose(budget.per))
            and hold.call.matches(budget)
            and hold.periods[payer][budget.period] == self.payers[payer].periods[budget.period]
            and (hold.on_credit or budget != self.credit_of(call.tenant))
        ]

    def standing(self, budget, call):
        """Its limit, what is spent, what is held, and when it resets."""
        payer = self.payers[call.payer(budget.per)]
        limit = self.limits[budget] + (payer.extra if budget.is_plain("day") else 0)
        spent, held = totals(holds := self.counted(budget, call))
        spent -= sum(hold.unconfirmed for hold in holds if budget.per == "all")
        return limit, spent, held, payer.end_of(budget.period, self.now)

    def would_refuse(self, budget, call):
        return sum(budget in hold.let_through_by for hold in self.counted(budget, call))

    def budgets(self, call):
        """Those that can refuse it, the last to reset first."""
        found = []
        for budget in self.in_force(call):
            if budget.mode == "enforce" and call.matches(budget):
                *amounts, resets_at = self.standing(budget, call)
                daily = "global_daily_limit" if budget.per == "all" else "tenant_daily_limit"
                found.append((resets_at, daily if budget.is_plain("day") else "budget_exceeded", *amounts))
        return [each[1:] for each in sorted(found, reverse=True)]

    def set_limit(self, budget, limit):
        """None deletes it."""
        if limit is None:
            self.limits.pop(budget, None)
            for hold in self.holds:
                hold.let_through_by = [other for other in hold.let_through_by if other != budget]
            return None
        if budget.owner in self.payers and budget == self.credit_of(budget.owner):
            return self.top_up(budget.owner, limit - self.payers[budget.owner].paid_in)
        self.limits[budget] = limit
        return None

    def top_up(self, tenant, usd):
        payer, credit = self.payers[tenant], self.credit_of(tenant)
        if usd < 0 and payer.paid_in + usd < sum(totals(self.counted(credit, Call(tenant)))):
            return "invalid"
        payer.paid_in = self.limits[credit] = payer.paid_in + usd
        return None

    # Holds

    def of_run(self, run):
        return [hold for hold in self.holds if hold.run is run]

    def killed(self, tenant):
        return self.payers["*"].killed or self.payers[tenant].killed

    def objections(self, call, run, usd, since):
        found, budgets = ["kill_switch"] if self.killed(call.tenant) else [], self.budgets(call)
        if run:
            found += ["deadline"] * (self.now - since >= self.deadline)
            found += ["step_cap"] * (len(self.of_run(run)) >= run.max_steps)
            budgets.insert(0, ("run_budget", run.max_usd, *totals(self.of_run(run))))
        found += [code for code, limit, spent, _ in budgets if usd and spent + usd > limit]
        return found + ["budget_held" for _, limit, spent, held in budgets if usd and spent + held + usd > limit]

    def reserve(self, call, usd, ttl_s, run=None, generation=None):
        if run and (run.state, run.generation) != ("running", generation):
            return "credential_revoked"
        for code in self.objections(call, run, usd, run and run.since):
            if run and code != "budget_held":
                run.state, run.reason, run.refused_usd = "stopped", code, usd
            return code
        watching = (
            (b, *self.standing(b, call)) for b in self.in_force(call) if b.mode == "observe" and call.matches(b)
        )
        over = [budget for budget, limit, spent, held, _ in watching if usd and spent + held + usd > limit]
        periods = {name: self.payers[name].periods for name in (call.tenant, "*")}
        on_credit = self.credit_of(call.tenant) in self.limits
        self.holds.append(Hold(call, periods, on_credit, run, usd, self.now + timedelta(seconds=ttl_s), over))
        return self.holds[-1]

    def is_todays(self, hold):
        return hold.periods[hold.call.tenant]["day"] == self.payers[hold.call.tenant].today

    def excess(self, hold, usd):
        """What passes both the hold and the tenant's own budgets."""
        own = [b for b in self.in_force(hold.call) if (b.per, b.mode) == ("tenant", "enforce")]
        standings = [self.standing(budget, hold.call) for budget in own if hold in self.counted(budget, hold.call)]
        room = min((limit - spent + hold.cost for limit, spent, *_ in standings), default=usd)
        return max(usd - max(room, hold.usd if hold.state == "open" else hold.cost), 0)

    def settle(self, hold, usd):
        if hold.settled_as is None:
            hold.unconfirmed = self.excess(hold, usd) if self.is_todays(hold) else 0  # An admin settles older ones.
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
        hold.state, hold.cost, hold.unconfirmed = "settled", usd, 0
        hold.settled_as = Decimal(-1) if hold.settled_as is None else hold.settled_as  # No later settle undoes it.
        return None

    # Runs

    def bars_a_start(self, call):
        used_up = (code for code, limit, spent, _ in self.budgets(call) if spent >= limit)
        return "kill_switch" if self.killed(call.tenant) else next(used_up, None)

    def resume(self, run, max_usd, max_steps):
        before = run.max_usd, run.max_steps
        run.max_usd, run.max_steps = max_usd, max_steps
        if (
            run.state != "stopped"
            or self.bars_a_start(run.call)
            or set(self.objections(run.call, run, run.refused_usd, self.now)) - {"budget_held"}
        ):
            run.max_usd, run.max_steps = before
            return "conflict"
        run.state = "resumable"
        return None

    def claim(self, run):
        if code := "conflict" if run.state != "resumable" else self.bars_a_start(run.call):
            return code
        run.state, run.generation, run.since = "running", run.generation + 1, self.now
        return None

    # Time

    def advance(self, seconds):
        self.now += timedelta(seconds=seconds)
        for payer in self.payers.values():
            payer.tick(self.now)

    def supervise(self):
        for hold in self.holds:
            if hold.state == "open" and hold.expires_at <= self.now:
                hold.state, hold.cost = "expired", hold.usd
        for run in self.runs:
            if run.state == "running" and self.now - run.since >= self.deadline:
                run.state, run.reason, run.refused_usd = "stopped", "deadline", Decimal(0)


def totals(holds):
    return sum(hold.cost for hold in holds), sum(hold.usd for hold in holds if hold.state == "open")
