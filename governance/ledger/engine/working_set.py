"""What one batch has loaded, and what it has changed. No I/O: `batch` fills it and stores it.

Asking for something that has not been loaded raises `NotLoaded`, and the command is applied again once it has
been. So a command reads all that it needs before it changes anything.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from copy import copy
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from flags.keys import keys_covering, switch_key
from governance.ledger.engine.budget_rows import CounterState, Past, PlanState, Seed, SubjectState
from governance.ledger.engine.rows import (
    Archived,
    Glimpse,
    Head,
    HoldState,
    KeyState,
    Limits,
    PayerState,
    RecentStarts,
    RunState,
    SwitchState,
    UsageChange,
)
from governance.ledger.engine.updates import OF_HOLDS, OF_RUNS, narrowest, of_counters
from governance.pricing.catalog import Catalog, Upstream
from governance.pricing.cost import Rates
from tenants import days


class NotLoaded(Exception):
    pass


class WorkingSet:
    now: datetime
    ceiling: PayerState
    shared_today: days.Day  # The ceiling's.
    installation: SubjectState

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.wanted: defaultdict[str, set[Any]] = defaultdict(set)  # Keys, by the statement that loads them.
        self.asked: defaultdict[str, set[Any]] = defaultdict(set)

        self.switches: dict[str, SwitchState] = {}
        self.keys: dict[str, KeyState] = {}
        self.tenants: dict[str, PayerState] = {}
        self.features: dict[str, Limits] = {}
        self.plans: dict[str, PlanState] = {}
        self.subjects: dict[tuple[str, str], SubjectState] = {}
        self.seeds: dict[tuple[str, str, date, date], Seed] = {}
        self.runs: dict[str, RunState] = {}
        self.holds: dict[str, HoldState] = {}
        self.starts: dict[str, RecentStarts] = {}
        self.glimpses: dict[str, Glimpse] = {}
        self.runs_by_idempotency: dict[str, RunState] = {}
        self.runs_by_agent_key: dict[int, RunState] = {}
        self.runs_by_session: dict[str, RunState] = {}
        self.holds_by_idempotency: dict[str, HoldState] = {}

        self.changed: defaultdict[str, dict[Hashable, Any]] = defaultdict(dict)  # Rows, by the storing statement.
        self.changed_counters: dict[int, CounterState] = {}
        self.as_loaded: dict[str, RunState | HoldState] = {}
        self.counts: defaultdict[str, Counter[tuple[Any, ...]]] = defaultdict(Counter)
        self.spent_by_quarter: defaultdict[int, Decimal] = defaultdict(Decimal)

    # Loading

    def want(self, statement: str, key: Any) -> None:
        if key is not None and key not in self.asked[statement]:
            self.wanted[statement].add(key)

    def want_run(self, run_id: str | None) -> None:
        """With its tenant and its feature."""
        self.want("runs", run_id)

    def need(self, statement: str, key: Hashable) -> None:
        if key not in self.asked[statement]:
            self.wanted[statement].add(key)
            raise NotLoaded

    def open(self, head: Head) -> None:
        self.now, self.ceiling, self.installation = head.now, head.ceiling, head.installation
        self.shared_today = days.billing_day(head.ceiling, head.now)
        self.catalog.refresh(head.price_stamp)
        self.take([head.installation, *(head.switches or ())])

    def take(self, rows: Iterable[Any]) -> None:
        """Add loaded rows. A row that is already here may have changed since, so it stays."""
        for row in rows:
            match row:
                case SubjectState():
                    self.subjects.setdefault((row.tenant_id, row.subject), row)
                    _adopt(row, row.counters)
                case PayerState():
                    self.tenants.setdefault(row.slug, row)
                    if switch := Archived("tenant", row.slug, "") if row.archived else row.switch:
                        self.switches[f"tenant:{row.slug}"] = switch
                case HoldState():
                    self.as_loaded.setdefault(row.id, copy(row))
                    row = self.holds.setdefault(row.id, row)
                    if row.idempotency_id:
                        self.holds_by_idempotency[row.idempotency_id] = row
                case RunState():
                    self.as_loaded.setdefault(row.id, copy(row))
                    row = self.runs.setdefault(row.id, row)
                    if row.idempotency_id:
                        self.runs_by_idempotency[row.idempotency_id] = row
                    if row.agent_key_id and not row.ended_at:
                        self.runs_by_agent_key[row.agent_key_id] = row
                    if row.session_id and not row.ended_at:
                        self.runs_by_session[row.session_id] = row
                case KeyState():
                    self.keys[row.digest] = row
                case Limits():
                    self.features[row.slug] = row
                case PlanState():
                    self.plans[row.slug] = row
                case Seed():
                    self.seeds[row.tenant_id, row.subject, row.first, row.last] = row
                case Past():
                    subject = self.subjects[row.tenant_id, row.subject]
                    known = {counter.span for counter in subject.counters}
                    _adopt(subject, row.counters)
                    subject.counters += [counter for counter in row.counters if counter.span not in known]
                case SwitchState():
                    self.switches[switch_key(row.scope, row.name)] = row
                case RecentStarts():
                    self.starts.setdefault(row.key, row)
                case Glimpse():
                    self.glimpses[row.id] = row

    # Reading

    def find[T](self, table: dict[Any, T], statement: str, key: Hashable) -> T | None:
        """The row, or None when the database has none."""
        row = table.get(key)
        if row is None:
            self.need(statement, key)
        return row

    def run(self, run_id: str) -> RunState | None:
        return self.find(self.runs, "runs", run_id)

    def hold(self, hold_id: str) -> HoldState | None:
        return self.find(self.holds, "holds", hold_id)

    def tenant(self, slug: str) -> PayerState | None:
        return self.find(self.tenants, "tenants", slug)

    def feature(self, slug: str) -> Limits | None:
        return self.find(self.features, "features", slug)

    def owners(self, row: RunState | HoldState) -> tuple[PayerState, Limits]:
        tenant, feature = self.tenant(row.tenant_id), self.feature(row.feature_id)
        assert tenant and feature
        return tenant, feature

    def engaged(self, tenant: str | None, feature: str | None, models: Iterable[str] = ()) -> list[SwitchState]:
        """The switches in the way. A tenant's own is known once the tenant has been loaded."""
        if not self.switches:
            return []
        return [self.switches[key] for key in keys_covering(tenant, feature, models) if key in self.switches]

    def rates(self, model: str, provider: str | None, at: datetime) -> Rates | None:
        self._need_prices(self.catalog.missing(model=model, provider=provider))
        return self.catalog.rates(model, provider, at)

    def tool_usd(self, tool: str) -> Decimal | None:
        self._need_prices(self.catalog.missing(tool=tool))
        return self.catalog.tool_usd(tool)

    def upstream(self, slug: str) -> Upstream | None:
        self._need_prices(self.catalog.missing(provider=slug))
        return self.catalog.provider(slug)

    def _need_prices(self, keys: list[str]) -> None:
        if keys:
            self.wanted["prices"].update(keys)
            raise NotLoaded

    # Changing

    def add_hold(self, hold: HoldState) -> None:
        self.holds[hold.id] = self.changed["add_holds"][hold.id] = hold
        if hold.idempotency_id:
            self.holds_by_idempotency[hold.idempotency_id] = hold

    def save_hold(self, hold: HoldState) -> None:
        self.changed["save_holds"][hold.id] = hold

    def save_run(self, run: RunState) -> None:
        self.changed["save_runs"][run.id] = run

    def count_run(self, run: RunState) -> None:
        """A cheaper `save_run`, for what changes with each call. It does not see a change inside a dict or a list."""
        self.changed["count_runs"][run.id] = run

    def save_counter(self, counter: CounterState) -> None:
        self.changed_counters[id(counter)] = counter

    def count_usage(self, change: UsageChange) -> None:
        changes = self.changed["add_usage"]
        changes[len(changes)] = change

    def append(self, statement: str, **columns: Any) -> None:
        rows = self.changed[statement]
        rows[len(rows)] = columns

    def event(self, run: RunState, kind: str, data: dict[str, Any]) -> None:
        self.append("add_events", run_id=run.id, at=self.now, kind=kind, data=data)

    def alert(self, kind: str, data: dict[str, Any], **about: str | None) -> None:
        self.append("add_alerts", kind=kind, data=data, created_at=self.now, **about)

    def audit(self, actor: str, action: str, target: str, reason: str = "", **more: Any) -> None:
        """`more` are `tenant`, `before` and `after`."""
        self.append("add_audit", at=self.now, actor=actor, action=action, target=target, reason=reason, **more)

    def changes(self) -> Iterator[tuple[str, list[Any]]]:
        """Each storing statement that has work, with its rows."""
        changed = dict(self.changed)
        for statement, choices, whole in (("save_holds", OF_HOLDS, "add_holds"), ("count_runs", OF_RUNS, "save_runs")):
            stored_whole = changed.get(whole, ())
            if rest := [row for row in changed.pop(statement, {}).values() if row.id not in stored_whole]:
                yield narrowest(choices, rest, self.as_loaded)
        for statement, rows in changed.items():
            yield statement, list(rows.values())
        yield from of_counters(self.changed_counters.values())
        for statement, counter in self.counts.items():
            yield statement, [(*key, count) for key, count in counter.items()]
        if self.spent_by_quarter:
            yield "add_quarters", list(self.spent_by_quarter.items())


def _adopt(subject: SubjectState, counters: list[CounterState]) -> None:
    for counter in counters:
        counter.tenant_id, counter.subject = subject.tenant_id, subject.subject
        counter.marks_as_loaded = counter.limit_usd, counter.alerted
