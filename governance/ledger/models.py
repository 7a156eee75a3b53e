"""The ledger's tables. Only `statements` writes money; everything else reads it.

References carry no database constraint: checking one costs a row lock for each hold, and nothing that they
point to is ever deleted before them.
"""

from decimal import Decimal
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from tenants.fields import MoneyField, between, validate_slug
from tenants.models import Tenant

DEFAULT_FEATURE = "default"
DAY_S = 86_400
UNCHECKED: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "db_index": False}


class Feature(models.Model):
    """One kind of agent, with the limits of its runs. A null limit is no limit."""

    class OnLimit(models.TextChoices):
        STOP = "stop"
        ASK = "ask"
        DOWNGRADE = "downgrade"

    class RateMode(models.TextChoices):
        ENFORCE = "enforce"
        OBSERVE = "observe"

    slug = models.CharField(primary_key=True, max_length=64, db_collation="C", validators=[validate_slug])
    max_steps = models.PositiveIntegerField(default=12, null=True, blank=True, validators=between(0, 10**9))
    max_tokens = models.PositiveBigIntegerField(default=150_000, null=True, blank=True, validators=between(0, 10**15))
    max_usd = MoneyField(default=Decimal("0.50"), null=True, blank=True)
    max_call_usd = MoneyField(null=True, blank=True)
    default_output_tokens = models.PositiveIntegerField(default=4096, validators=between(1, 10**7))
    call_timeout_s = models.PositiveIntegerField(default=120, validators=between(1, DAY_S - 30))
    deadline_s = models.PositiveIntegerField(default=600, null=True, blank=True, validators=between(1, 366 * DAY_S))
    repeat_limit = models.PositiveIntegerField(default=2, null=True, blank=True, validators=between(1, 10**6))
    on_limit = models.CharField(max_length=10, choices=OnLimit, default=OnLimit.STOP.value)
    fallback_model = models.CharField(max_length=200, null=True, blank=True)
    normal_tokens_per_s = models.FloatField(null=True, blank=True, validators=between(0.001, 1e9))
    rate_multiple = models.FloatField(default=3, null=True, blank=True, validators=between(1, 1e6))
    rate_sustain_s = models.PositiveIntegerField(default=10, validators=between(1, DAY_S))
    slow_burn_multiple = models.FloatField(default=1.5, null=True, blank=True, validators=between(1, 1e6))
    slow_burn_sustain_s = models.PositiveIntegerField(default=300, validators=between(1, DAY_S))
    rate_mode = models.CharField(max_length=10, choices=RateMode, default=RateMode.ENFORCE.value)
    # What the supervisor learned from finished runs: their usual rate, how high they go, and for how long.
    learned_tokens_per_s = models.FloatField(null=True)
    learned_fast_peak = models.FloatField(null=True)
    learned_slow_peak = models.FloatField(null=True)
    learned_burn_s = models.FloatField(null=True)
    learned_runs = models.PositiveIntegerField(default=0)
    learned_at = models.DateTimeField(null=True)
    version = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.slug


class Run(models.Model):
    class State(models.TextChoices):
        RUNNING = "running"
        FINISHED = "finished"
        STOPPED = "stopped"
        RESUMABLE = "resumable"
        DISCARDED = "discarded"

    class StopReason(models.TextChoices):
        TENANT_DAILY_LIMIT = "tenant_daily_limit"
        GLOBAL_DAILY_LIMIT = "global_daily_limit"
        KILL_SWITCH = "kill_switch"
        RUN_BUDGET = "run_budget"
        CALL_BUDGET = "call_budget"
        STEP_CAP = "step_cap"
        TOKEN_CAP = "token_cap"
        DEADLINE = "deadline"
        REPEATED_TOOL_CALL = "repeated_tool_call"
        TOKEN_RATE = "token_rate"
        SLOW_BURN = "slow_burn"
        CALL_TIMEOUT = "call_timeout"
        OPERATOR = "operator"
        AGENT = "agent"

    id = models.UUIDField(primary_key=True)  # Ordered by time: see `ids`.
    tenant = models.ForeignKey(Tenant, related_name="runs", **UNCHECKED)
    feature = models.ForeignKey(Feature, related_name="runs", **UNCHECKED)
    user = models.TextField(null=True)
    metadata = models.JSONField(null=True)
    agent_key_id = models.BigIntegerField(null=True)
    state = models.CharField(max_length=10, choices=State)
    generation = models.IntegerField()  # Goes up at each claim; part of the credential.
    tightened = models.JSONField(null=True)  # Limits asked for at the start.
    decided = models.JSONField(null=True)  # Limits set by a decision, which win over all others.
    model = models.TextField(null=True)  # Set by a decision; replaces the model that the agent asks for.
    steps = models.IntegerField()
    tokens = models.BigIntegerField()
    held_tokens = models.BigIntegerField()
    spent_usd = MoneyField()
    held_usd = MoneyField()
    started_at = models.DateTimeField()
    claimed_at = models.DateTimeField()  # The start or the latest claim; the deadline counts from here.
    active_at = models.DateTimeField()  # The latest grant or settle.
    stopped_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    stop_reason = models.CharField(max_length=20, choices=StopReason, null=True)  # Cleared by a claim.
    stop = models.JSONField(null=True)  # The latest stop: `reason`, `detail`, `message` and its numbers.
    refused_call = models.JSONField(null=True)  # What the stop refused, to try a resume against.
    streaks = models.JSONField(null=True)  # The rate rules' state: see `pace`.
    trips_at = models.DateTimeField(null=True)  # When a rate rule is due to trip.
    observed = models.CharField(max_length=20, null=True)  # The rule that would have stopped it, in observe mode.
    false_positive = models.BooleanField(null=True)
    idempotency_id = models.UUIDField(null=True)
    request_digest = models.TextField(null=True)
    claim_id = models.UUIDField(null=True)

    class Meta:
        # No index covers a column that a hold changes, so those updates stay in place (HOT).
        indexes = [
            models.Index(fields=["state", "id"], name="run_state"),
            models.Index(fields=["tenant", "id"], name="run_tenant"),
            models.Index(fields=["feature", "state", "id"], name="run_feature"),
            models.Index(fields=["user", "tenant", "started_at"], name="run_user", condition=Q(user__isnull=False)),
            models.Index(fields=["stop_reason", "id"], name="run_reason", condition=Q(stop_reason__isnull=False)),
            models.Index(fields=["stop_reason", "id"], name="run_waiting", condition=Q(state="stopped")),
            models.Index(fields=["feature", "id"], name="run_observed", condition=Q(observed__isnull=False)),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["idempotency_id"], name="run_idempotency", condition=Q(idempotency_id__isnull=False)
            ),
            models.UniqueConstraint(
                fields=["agent_key_id"],
                name="run_of_agent_key",
                condition=Q(agent_key_id__isnull=False, ended_at__isnull=True),
            ),
        ]


class Checkpoint(models.Model):
    """A run's partial work, as JSON bytes: jsonb rejects a NUL."""

    run = models.OneToOneField(Run, primary_key=True, related_name="checkpoint", **UNCHECKED)
    data = models.BinaryField()
    saved_at = models.DateTimeField()


class RunEvent(models.Model):
    """What happened to a run besides its holds."""

    class Kind(models.TextChoices):
        REFUSAL = "refusal"
        STOP = "stop"
        WOULD_STOP = "would_stop"
        DECISION = "decision"
        CLAIM = "claim"
        FINISH = "finish"

    run = models.ForeignKey(Run, related_name="events", **UNCHECKED)
    at = models.DateTimeField()
    kind = models.CharField(max_length=10, choices=Kind)
    data = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["run", "id"], name="event_run")]


class Repeat(models.Model):
    """How many times a run has made one tool call with no new result."""

    id = models.UUIDField(primary_key=True)  # A digest of the run, the tool and its arguments.
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    generation = models.IntegerField()  # A count from before the latest claim is void.
    count = models.IntegerField()
    result = models.TextField(null=True)
    markers = ArrayField(models.TextField())  # Calls already counted from a conversation.

    class Meta:
        indexes = [models.Index(fields=["run"], name="repeat_run")]


class Hold(models.Model):
    """One reservation and, once it has ended, its charge. Every total can be recomputed from these rows."""

    class State(models.TextChoices):
        OPEN = "open"
        SETTLED = "settled"
        RELEASED = "released"
        EXPIRED = "expired"

    id = models.UUIDField(primary_key=True)  # Ordered by time: see `ids`.
    tenant = models.ForeignKey(Tenant, related_name="holds", **UNCHECKED)
    feature = models.ForeignKey(Feature, related_name="holds", **UNCHECKED)
    run = models.ForeignKey(Run, null=True, related_name="holds", **UNCHECKED)
    generation = models.IntegerField(null=True)
    state = models.CharField(max_length=10, choices=State)
    date = models.DateField()  # The tenant's billing day at the grant.
    global_date = models.DateField()
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True)  # While open: when the supervisor must look at it.
    ended_at = models.DateTimeField(null=True)
    timeout_s = models.FloatField()
    amount_usd = MoneyField()
    cost_usd = MoneyField(null=True)
    estimated = models.BooleanField(null=True)
    model = models.TextField(null=True)
    asked_model = models.TextField(null=True)  # Only when another model was granted.
    provider = models.TextField(null=True)
    price_id = models.BigIntegerField(null=True)
    held_input_tokens = models.BigIntegerField(null=True)
    held_output_tokens = models.BigIntegerField(null=True)
    input_tokens = models.BigIntegerField(null=True)  # All input, cached or not.
    output_tokens = models.BigIntegerField(null=True)
    unreported = models.BooleanField(null=True)  # The two counts above are a guess, or those that were held.
    tier = models.TextField(null=True)  # The service tier that was asked for.
    tool = models.TextField(null=True)
    repeat_id = models.UUIDField(null=True)
    repeats = models.IntegerField(null=True)  # Identical tool calls with no new result, as of this grant.
    gateway = models.BooleanField(null=True)
    failed = models.BooleanField(null=True)  # The provider reported an error part-way.
    note = models.TextField(null=True)
    idempotency_id = models.UUIDField(null=True)
    request_digest = models.TextField(null=True)
    settle_digest = models.TextField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], name="hold_due", condition=Q(due_at__isnull=False)),
            models.Index(fields=["run", "id"], name="hold_run", condition=Q(run__isnull=False)),
            models.Index(fields=["tenant", "id"], name="hold_tenant"),
            models.Index(fields=["id"], name="hold_estimated", condition=Q(estimated=True)),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["idempotency_id"], name="hold_idempotency", condition=Q(idempotency_id__isnull=False)
            ),
        ]


class Correction(models.Model):
    """A change to a charge after its hold had ended."""

    hold = models.ForeignKey(Hold, related_name="corrections", **UNCHECKED)
    at = models.DateTimeField()
    before_state = models.CharField(max_length=10, choices=Hold.State)
    before_usd = MoneyField()
    after_usd = MoneyField()
    actor = models.TextField(null=True)  # None for a late settle or release.
    reason = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["hold"], name="correction_hold")]


class DayTotal(models.Model):
    """A billing day of a tenant, or of the ceiling when `scope` is GLOBAL."""

    pk = models.CompositePrimaryKey("scope", "date")
    scope = models.CharField(max_length=64, db_collation="C")
    date = models.DateField()
    spent_usd = MoneyField()
    held_usd = MoneyField()
    alerted = ArrayField(models.TextField())  # "percent of limit" for each alert raised.

    class Meta:
        indexes = [models.Index(fields=["date"], name="day_date")]


class UsageTotal(models.Model):
    """Charges by the tenant's billing day. Rows whose `scope` is GLOBAL sum all tenants' rows of that date."""

    pk = models.CompositePrimaryKey("scope", "date", "feature", "model", "provider")
    scope = models.CharField(max_length=64, db_collation="C")
    date = models.DateField()
    feature = models.CharField(max_length=64, db_collation="C")
    model = models.TextField(db_collation="C")  # "tool:search" for a tool; empty for a plain amount.
    provider = models.TextField(db_collation="C")
    calls = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    spent_usd = MoneyField()
    estimated_usd = MoneyField()

    class Meta:
        indexes = [models.Index(fields=["date"], name="usage_date")]


class QuarterTotal(models.Model):
    """All spend by the quarter hour of its grant, which adds up to whole hours in every time zone."""

    starts_at = models.DateTimeField(primary_key=True)
    spent_usd = MoneyField()
    pruned_usd = MoneyField(null=True)  # The part whose holds have been pruned.


class RefusalTotal(models.Model):
    pk = models.CompositePrimaryKey("scope", "date", "reason")
    scope = models.CharField(max_length=64, db_collation="C")
    date = models.DateField()
    reason = models.CharField(max_length=20)
    count = models.BigIntegerField()


class StopTotal(models.Model):
    """Runs stopped, by the ceiling's billing day."""

    pk = models.CompositePrimaryKey("date", "reason")
    date = models.DateField()
    reason = models.CharField(max_length=20)
    count = models.BigIntegerField()


class UnpricedModel(models.Model):
    """A model that agents asked for and that had no price."""

    model = models.TextField(primary_key=True)
    count = models.BigIntegerField()
    asked_at = models.DateTimeField(db_index=True)


class Alert(models.Model):
    """Written in the transaction that caused it; `governance.alerts` delivers it.

    `data` by kind, with money as strings and times in RFC 3339:
    threshold: percent, limit_usd, spent_usd, date, resets_at, timezone, refused (no tenant: the ceiling)
    run_stopped: feature, user, reason, detail, spent_usd, steps
    run_resumable: feature, user
    switch: scope, name, engaged, reason, actor
    unpriced_model: model, feature, asked_by (a tenant's slug)
    supervisor_quiet: last_ran_at
    """

    class Kind(models.TextChoices):
        THRESHOLD = "threshold"
        RUN_STOPPED = "run_stopped"
        RUN_RESUMABLE = "run_resumable"
        SWITCH = "switch"
        UNPRICED_MODEL = "unpriced_model"
        SUPERVISOR_QUIET = "supervisor_quiet"

    kind = models.CharField(max_length=20, choices=Kind)
    tenant = models.ForeignKey(Tenant, null=True, related_name="alerts", **UNCHECKED)
    run = models.ForeignKey(Run, null=True, related_name="alerts", **UNCHECKED)
    data = models.JSONField()
    once = models.TextField(null=True)  # Alerts with the same value are raised only once.
    created_at = models.DateTimeField()
    routed_at = models.DateTimeField(null=True)  # When its deliveries were made.
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.TextField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["id"], name="alert_unrouted", condition=Q(routed_at__isnull=True)),
            models.Index(fields=["id"], name="alert_open", condition=Q(acknowledged_at__isnull=True)),
            models.Index(fields=["tenant", "id"], name="alert_tenant"),
        ]
        constraints = [models.UniqueConstraint(fields=["once"], name="alert_once")]


class PrunedTotal(models.Model):
    """What pruned holds added up to, so that every total can still be recomputed."""

    tenant_id = models.CharField(max_length=64, db_collation="C")
    feature_id = models.CharField(max_length=64, db_collation="C")
    date = models.DateField()
    global_date = models.DateField()
    model = models.TextField(db_collation="C")
    provider = models.TextField(db_collation="C")
    calls = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    spent_usd = MoneyField()
    estimated_usd = MoneyField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["date", "tenant_id", "feature_id", "global_date", "model", "provider"], name="pruned_once"
            )
        ]
