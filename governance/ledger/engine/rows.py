"""The ledger's in-memory copies of rows. Field names are column names: `statements` builds its SQL from them."""

import datetime as dt
from decimal import Decimal
from typing import Any

from msgspec import Struct

from governance.ledger.engine.budget_rows import SubjectState
from governance.ledger.runs.progress import Progress, Step
from governance.ledger.runs.token_rate import Streak
from tenants.money import ZERO

# Limits that one run has apart from its feature's. Money is a string; None is no limit.
Overrides = dict[str, int | str | None]


class KeyState(Struct):
    id: int
    digest: str
    name: str
    role: str
    tenant_id: str | None
    feature: str | None
    user: str | None
    expires_at: dt.datetime | None


class SwitchState(Struct):
    scope: str
    name: str
    message: str


class Archived(SwitchState):
    """Stands where an archived tenant's switch would, so that whatever heeds switches heeds this too."""


class PayerState(Struct):
    """A tenant or the ceiling."""

    slug: str
    timezone: str
    alert_percents: list[int]
    extra_usd: Decimal = ZERO
    extra_date: dt.date | None = None
    pinned_date: dt.date | None = None
    pinned_until: dt.datetime | None = None
    billing_day: int = 1
    pinned_month_first: dt.date | None = None
    pinned_month_through: dt.date | None = None
    plan_id: str | None = None
    allowed_models: list[str] | None = None
    runs_per_user_per_minute: int | None = None
    archived: bool = False
    new_tenant_limit_usd: Decimal | None = None
    switch: SwitchState | None = None


class Limits(Struct):
    """A feature's limits, or a run's once its overrides are laid over them."""

    slug: str
    max_steps: int | None
    max_tokens: int | None
    max_usd: Decimal | None
    max_call_usd: Decimal | None
    default_output_tokens: int
    min_output_tokens: int
    unbounded_call_usd: Decimal | None
    call_timeout_s: int
    deadline_s: int | None
    repeat_limit: int | None
    stall_limit: int | None
    stall_mode: str
    polling_tools: list[str]
    on_limit: str
    fallback_model: str | None
    normal_tokens_per_s: float | None
    rate_multiple: float | None
    rate_sustain_s: int
    slow_burn_multiple: float | None
    slow_burn_sustain_s: int
    rate_mode: str
    rate_min_usd: Decimal
    learned_runs: int
    learned_tokens_per_s: float | None
    learned_fast_peak: float | None
    learned_slow_peak: float | None
    learned_burn_s: float | None


class RunState(Struct, omit_defaults=True):
    id: str
    tenant_id: str
    feature_id: str
    state: str
    generation: int
    steps: int
    tokens: int
    held_tokens: int
    spent_usd: Decimal
    held_usd: Decimal
    started_at: dt.datetime
    claimed_at: dt.datetime
    active_at: dt.datetime
    user: str | None = None
    key_id: int | None = None
    agent_key_id: int | None = None
    session_id: str | None = None
    tightened: Overrides | None = None
    decided: Overrides | None = None
    model: str | None = None
    stopped_at: dt.datetime | None = None
    ended_at: dt.datetime | None = None
    stop_reason: str | None = None
    stop: dict[str, Any] | None = None
    refused_call: dict[str, Any] | None = None
    streaks: dict[str, Streak] | None = None
    trips_at: dt.datetime | None = None
    progress: Progress | None = None
    observed: str | None = None
    observed_early: bool | None = None
    stalled: bool | None = None
    false_positive: bool | None = None
    idempotency_id: str | None = None
    request_digest: str | None = None
    claim_id: str | None = None
    metadata: dict[str, Any] | None = None  # Written with a new run; never loaded.

    @property
    def is_automatic(self) -> bool:
        """An agent key's or a session's. Nobody holds its credential, or tells us when it is over."""
        return bool(self.agent_key_id or self.session_id)


class HoldState(Struct, omit_defaults=True):
    id: str
    tenant_id: str
    feature_id: str
    state: str
    date: dt.date
    global_date: dt.date
    created_at: dt.datetime
    expires_at: dt.datetime
    timeout_s: float
    amount_usd: Decimal
    due_at: dt.datetime | None = None
    run_id: str | None = None
    generation: int | None = None
    user: str | None = None
    key_id: int | None = None
    plan: str | None = None
    prepaid: bool | None = None
    ended_at: dt.datetime | None = None
    cost_usd: Decimal | None = None
    unconfirmed_usd: Decimal | None = None
    estimated: bool | None = None
    model: str | None = None
    asked_model: str | None = None
    granted_model: str | None = None
    provider: str | None = None
    price_id: int | None = None
    discount_percent: Decimal | None = None
    held_input_tokens: int | None = None
    held_output_tokens: int | None = None
    default_cap: bool | None = None
    min_cap: int | None = None
    lowered: dict[str, Any] | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    unreported: bool | None = None
    tier: str | None = None
    tool: str | None = None
    call_key: str | None = None
    repeats: int | None = None
    step_before: Step | None = None
    embedding: bool | None = None
    gateway: bool | None = None
    failed: bool | None = None
    note: str | None = None
    idempotency_id: str | None = None
    request_digest: str | None = None
    settle_digest: str | None = None

    @property
    def is_step(self) -> bool:
        return self.tool is None and not self.embedding

    @property
    def counted_model(self) -> str:
        """The one that budgets go by."""
        return self.granted_model or self.model or ""

    @property
    def held_tokens(self) -> int:
        return (self.held_input_tokens or 0) + (self.held_output_tokens or 0)

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    @property
    def paced_tokens(self) -> int:
        """What the rate rules count: only tokens that a provider reported."""
        return 0 if self.unreported else self.tokens


class UsageChange(Struct, gc=False):
    """One charge, or the taking back of one."""

    payer: str
    user: str
    date: dt.date
    global_date: dt.date
    feature: str
    model: str
    provider: str
    plan: str
    key_id: int
    granted_model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    spent_usd: Decimal
    estimated_usd: Decimal
    unconfirmed_usd: Decimal


class RecentStarts(Struct):
    """When one user's runs of the last minute began."""

    key: str
    times: list[dt.datetime]


class Glimpse(Struct):
    id: str
    state: str
    generation: int


class Head(Struct):
    """What every batch reads."""

    now: dt.datetime
    price_stamp: str
    ceiling: PayerState
    installation: SubjectState
    switches: list[SwitchState] | None  # All that are engaged, except tenants', which come with the tenant.
