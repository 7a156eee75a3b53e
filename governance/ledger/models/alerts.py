from django.db import models
from django.db.models import Q

from governance.ledger.models.references import UNCHECKED
from governance.ledger.models.runs import Run
from tenants.models import Tenant


class Alert(models.Model):
    """Written in the transaction that caused it; `governance.alerts` delivers it.

    `data` by kind, with money as strings and times in RFC 3339:
    threshold: percent, limit_usd, spent_usd, date, resets_at, timezone, refused, requested_usd (if refused), user,
        key, budget {id, name, per, period, mode, plan, feature, model} (no tenant: the installation's)
    run_stopped: feature, user, reason, detail, spent_usd, steps
    run_resumable: feature, user
    switch: scope, name, engaged, reason, actor
    unpriced_model: model, feature, asked_by (a tenant's slug)
    unconfirmed_charge: reservation, feature, amount_usd (its hold), cost_usd, unconfirmed_usd
    rate_enforcing: feature, runs, normal_tokens_per_s
    supervisor_quiet: last_ran_at
    """

    class Kind(models.TextChoices):
        THRESHOLD = "threshold"
        RUN_STOPPED = "run_stopped"
        RUN_RESUMABLE = "run_resumable"
        SWITCH = "switch"
        UNPRICED_MODEL = "unpriced_model"
        UNCONFIRMED_CHARGE = "unconfirmed_charge"
        RATE_ENFORCING = "rate_enforcing"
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
