"""What budgets are checked against. The plain days of tenants and of the ceiling are in `DayTotal`."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from tenants.fields import MoneyField


class Counter(models.Model):
    """What one subject has spent and holds in one period, on everything or on one feature or model.

    It is made when a budget first needs it, from the usage totals and the open holds. From then on it follows every
    hold that it covers, whatever becomes of that budget.
    """

    tenant_id = models.CharField(max_length=64, db_collation="C")  # GLOBAL for the installation.
    subject = models.TextField(db_collation="C")  # See `tenants.subjects`.
    period = models.CharField(max_length=7, db_collation="C")  # A budget's period, or "credit".
    first = models.DateField()
    last = models.DateField()
    feature = models.CharField(max_length=64, db_collation="C")
    model = models.TextField(db_collation="C")
    spent_usd = MoneyField()
    held_usd = MoneyField()
    limit_usd = MoneyField(null=True)  # The limit that its latest call met, by which it is judged once it is over.
    alerted = ArrayField(models.TextField())  # See `thresholds`.

    class Meta:
        # No index covers a column that a hold changes, so those updates stay in place (HOT).
        indexes = [models.Index(fields=["last"], name="counter_of_subject", condition=~models.Q(subject=""))]
        constraints = [
            models.UniqueConstraint(
                fields=["tenant_id", "subject", "last", "first", "period", "feature", "model"], name="counter_once"
            )
        ]


class SharedTotal(models.Model):
    """What counts against the installation's budgets, by the ceiling's billing day."""

    pk = models.CompositePrimaryKey("date", "feature", "model")
    date = models.DateField()
    feature = models.CharField(max_length=64, db_collation="C")
    model = models.TextField(db_collation="C")  # The one that was granted.
    spent_usd = MoneyField()


class ObservedTotal(models.Model):
    """The calls that an observing budget would have refused, and what they asked to hold."""

    pk = models.CompositePrimaryKey("budget_id", "tenant_id", "subject", "date")
    budget_id = models.BigIntegerField()
    tenant_id = models.CharField(max_length=64, db_collation="C")  # GLOBAL for a budget of the installation.
    subject = models.TextField(db_collation="C")
    date = models.DateField()
    calls = models.BigIntegerField()
    amount_usd = MoneyField()
