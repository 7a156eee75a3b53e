from django.db import models
from django.db.models import Q

from governance.ledger.models import Alert
from tenants.models import Tenant


class Channel(models.Model):
    """Somewhere to send alerts: one tenant's, or with no tenant all of them."""

    class Kind(models.TextChoices):
        EMAIL = "email"
        SLACK = "slack"
        WEBHOOK = "webhook"

    kind = models.CharField(max_length=10, choices=Kind)
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, blank=True, related_name="channels")
    name = models.CharField(max_length=100, blank=True)
    hint = models.TextField()  # As much of the target as may be shown.
    sealed_target = models.TextField()
    sealed_secret = models.TextField(null=True)  # Signs a webhook's requests.
    created_at = models.DateTimeField()
    disabled_at = models.DateTimeField(null=True)  # When a webhook answered 410.
    tried_at = models.DateTimeField(null=True)
    error = models.TextField(null=True)  # Of the latest try.
    # What the workers of all nodes agree on: see `leases`.
    woken_at = models.DateTimeField(null=True)  # When a message was published that no worker has yet taken up.
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)
    paused_until = models.DateTimeField(null=True)  # By the receiver's rate or its Retry-After.
    burst = models.IntegerField(default=0)  # Alerts sent since the latest lull.
    gathering_until = models.DateTimeField(null=True)  # In a storm, ordinary alerts wait for the next digest.

    def __str__(self) -> str:
        return self.name or self.hint


class Delivery(models.Model):
    """One alert owed to one channel."""

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"

    class Rank(models.IntegerChoices):
        GLOBAL = 0
        SWITCH = 1
        ORDINARY = 2

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="deliveries", db_index=False, db_constraint=False)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    rank = models.SmallIntegerField(choices=Rank)
    state = models.CharField(max_length=10, choices=State)
    tries = models.IntegerField(default=0)
    first_tried_at = models.DateTimeField(null=True)
    tried_at = models.DateTimeField(null=True)
    next_try_at = models.DateTimeField(null=True)
    error = models.TextField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["channel", "rank", "next_try_at", "id"], name="delivery_due", condition=Q(state="pending")
            ),
            models.Index(fields=["id"], name="delivery_failed", condition=Q(state="failed")),
        ]
        constraints = [models.UniqueConstraint(fields=["alert", "channel"], name="delivery_once")]
