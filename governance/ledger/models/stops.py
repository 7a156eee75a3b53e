from django.db import models

from governance.ledger.models.features import Feature
from governance.ledger.models.references import UNCHECKED
from governance.ledger.models.runs import Run
from tenants.models import Tenant


class Stop(models.Model):
    """One stop of a run. It stays when the run is resumed, and when the run is pruned."""

    at = models.DateTimeField()
    date = models.DateField()  # The ceiling's billing day.
    reason = models.CharField(max_length=20, choices=Run.StopReason)
    # Null for a stop whose run had been pruned before stops were kept.
    run = models.ForeignKey(Run, null=True, related_name="+", **UNCHECKED)
    tenant = models.ForeignKey(Tenant, null=True, related_name="+", **UNCHECKED)
    feature = models.ForeignKey(Feature, null=True, related_name="+", **UNCHECKED)

    class Meta:
        indexes = [
            models.Index(fields=["date"], name="stop_date", include=["reason", "tenant", "feature"]),
            models.Index(fields=["tenant", "date"], name="stop_tenant"),
        ]
