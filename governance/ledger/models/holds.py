from django.contrib.postgres.indexes import BrinIndex
from django.db import models
from django.db.models import Q

from governance.ledger.models.features import Feature
from governance.ledger.models.references import UNCHECKED
from governance.ledger.models.runs import Run
from tenants.fields import MoneyField
from tenants.models import Tenant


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
    # With the tenant, the feature, the model and the two dates, these say which counters it draws on.
    user = models.TextField(null=True, db_collation="C")
    key_id = models.BigIntegerField(null=True)  # In a run, the key that started the run.
    prepaid = models.BooleanField(null=True)  # It was granted on the tenant's prepaid credit.
    plan = models.TextField(null=True)  # The tenant's, at the grant.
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
    unconfirmed_usd = MoneyField(null=True)  # The part of the cost that the installation's budgets leave out.
    estimated = models.BooleanField(null=True)
    model = models.TextField(null=True)
    asked_model = models.TextField(null=True)  # Only when another model was granted.
    granted_model = models.TextField(null=True)  # The price row at the grant, if that is not `model`. Budgets go by it.
    provider = models.TextField(null=True)
    price_id = models.BigIntegerField(null=True)
    discount_percent = models.DecimalField(max_digits=7, decimal_places=4, null=True)  # Taken off the charge.
    held_input_tokens = models.BigIntegerField(null=True)
    held_output_tokens = models.BigIntegerField(null=True)
    default_cap = models.BooleanField(null=True)  # The call named no output cap, and took its feature's.
    min_cap = models.BigIntegerField(null=True)  # How far a caller of the API let its cap be lowered.
    lowered = models.JSONField(null=True)  # What was shrunk to make the call fit: see `fitting.lowered`.
    input_tokens = models.BigIntegerField(null=True)  # All input, cached or not.
    output_tokens = models.BigIntegerField(null=True)
    unreported = models.BooleanField(null=True)  # The two counts above are a guess, or those that were held.
    cached_tokens = models.BigIntegerField(null=True)  # The input that was read from a cache.
    tier = models.TextField(null=True)  # The service tier that was asked for.
    tool = models.TextField(null=True)
    call_key = models.TextField(null=True)  # Stands for the tool and its arguments.
    repeats = models.IntegerField(null=True)  # Identical tool calls with no new result, as of this grant.
    step_before = models.JSONField(null=True)  # What the run's step before this call brought: see `progress.Step`.
    embedding = models.BooleanField(null=True)  # A model call that writes nothing, and so is no step.
    gateway = models.BooleanField(null=True)
    failed = models.BooleanField(null=True)  # The provider reported an error part-way.
    note = models.TextField(null=True)
    idempotency_id = models.UUIDField(null=True)
    request_digest = models.TextField(null=True)
    settle_digest = models.TextField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], name="hold_due", condition=Q(due_at__isnull=False)),
            models.Index(fields=["tenant", "user"], name="hold_open", condition=Q(state="open")),
            models.Index(fields=["run", "id"], name="hold_run", condition=Q(run__isnull=False)),
            models.Index(fields=["tenant", "id"], name="hold_tenant"),
            # Finds a rare model or feature. It keeps a summary for each megabyte, so it costs a hold almost nothing.
            BrinIndex(
                fields=["model", "feature"], opclasses=["text_bloom_ops"] * 2, name="hold_names", autosummarize=True
            ),
            models.Index(fields=["id"], name="hold_estimated", condition=Q(estimated=True)),
            models.Index(fields=["id"], name="hold_unconfirmed", condition=Q(unconfirmed_usd__isnull=False)),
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
