from datetime import datetime

from django.db import models
from django.db.models import Q

from governance.ledger.models.features import Feature
from governance.ledger.models.references import UNCHECKED
from tenants.fields import MoneyField
from tenants.models import Tenant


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
        BUDGET_EXCEEDED = "budget_exceeded"
        KILL_SWITCH = "kill_switch"
        TENANT_ARCHIVED = "tenant_archived"
        RUN_BUDGET = "run_budget"
        CALL_BUDGET = "call_budget"
        STEP_CAP = "step_cap"
        TOKEN_CAP = "token_cap"
        DEADLINE = "deadline"
        REPEATED_TOOL_CALL = "repeated_tool_call"
        NO_PROGRESS = "no_progress"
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
    key_id = models.BigIntegerField(null=True)  # The key that started it, which its spend counts for.
    agent_key_id = models.BigIntegerField(null=True)
    session_id = models.UUIDField(null=True)  # A digest of a gateway session's name, key, tenant, feature and user.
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
    streaks = models.TextField(null=True)  # The rate rules' state, as JSON: jsonb would convert each number.
    trips_at = models.DateTimeField(null=True)  # When a rate rule is due to trip.
    progress = models.TextField(null=True)  # The progress rule's state, as JSON.
    observed = models.CharField(max_length=20, null=True)  # A rule that would have stopped it, in observe mode.
    observed_early = models.BooleanField(null=True)  # Only by a rate rule that was still learning, which it may teach.
    stalled = models.BooleanField(null=True)  # The progress rule would have stopped it, in observe mode.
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
            models.UniqueConstraint(
                fields=["session_id"],
                name="run_of_session",
                condition=Q(session_id__isnull=False, ended_at__isnull=True),
            ),
        ]

    @property
    def is_automatic(self) -> bool:
        """As `RunState.is_automatic`."""
        return bool(self.agent_key_id or self.session_id)

    def elapsed_s(self, now: datetime) -> float:
        """As its deadline counts it. An automatic run is finished only after it has been idle for a while."""
        if self.state == self.State.FINISHED:
            until = self.active_at if self.is_automatic else self.ended_at
        else:
            until = None if self.state == self.State.RUNNING else self.stopped_at
        return max(((until or now) - self.claimed_at).total_seconds(), 0)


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
    once = models.UUIDField(null=True)  # Refusals with the same value share one row: see `refusal_counts`.

    class Meta:
        indexes = [models.Index(fields=["run", "id"], name="event_run")]
        constraints = [models.UniqueConstraint(fields=["once"], name="event_once", condition=Q(once__isnull=False))]
