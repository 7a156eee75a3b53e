import datetime

from django.contrib.postgres.fields import ArrayField
from django.db import models

from tenants.fields import MoneyField

# The condition of the indexes that are for reports. It is true of every row, but PostgreSQL can tell that only of a
# query with dates in it. So the ledger's prepared statements, which find a row by its key, never choose one of them.
DATED = models.Q(date__gte=datetime.date.min)


class DayTotal(models.Model):
    """A billing day of a tenant, or of the ceiling when `payer` is GLOBAL."""

    pk = models.CompositePrimaryKey("payer", "date")
    payer = models.CharField(max_length=64, db_collation="C")
    date = models.DateField()
    spent_usd = MoneyField()
    held_usd = MoneyField()
    limit_usd = MoneyField(null=True)  # As in a Counter, which this is for the plain day.
    alerted = ArrayField(models.TextField())

    class Meta:
        indexes = [models.Index(fields=["date"], name="day_date", condition=DATED)]


class Sums(models.Model):
    calls = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    cached_tokens = models.BigIntegerField(db_default=0)
    spent_usd = MoneyField()
    estimated_usd = MoneyField()

    class Meta:
        abstract = True


class Usage(Sums):
    """Charges by the tenant's billing day. What a charge does not have is empty, or 0."""

    payer = models.CharField(max_length=64, db_collation="C")
    date = models.DateField()
    feature = models.CharField(max_length=64, db_collation="C")
    model = models.TextField(db_collation="C")  # "tool:search" for a tool; empty for a plain amount.
    provider = models.TextField(db_collation="C")
    plan = models.TextField(db_collation="C", db_default="")
    key_id = models.BigIntegerField(db_default=0)
    granted_model = models.TextField(db_collation="C", db_default="")  # As in a Hold.

    class Meta:
        abstract = True


class UsageTotal(Usage):
    """Of all users together. Rows whose `payer` is GLOBAL sum all tenants' and all keys' rows of that date."""

    pk = models.CompositePrimaryKey("payer", "date", "feature", "model", "provider", "plan", "key_id", "granted_model")

    class Meta:
        indexes = [models.Index(fields=["date"], name="usage_date", condition=DATED)]


class UserTotal(Usage):
    """Apart from UsageTotal, so that however many users there are, only a report on users reads their rows."""

    pk = models.CompositePrimaryKey(
        "payer", "user", "date", "feature", "model", "provider", "plan", "key_id", "granted_model"
    )
    user = models.TextField(db_collation="C")

    class Meta:
        indexes = [
            models.Index(fields=["payer", "date"], name="user_total_tenant", condition=DATED),
            models.Index(fields=["user", "date"], name="user_total_user", condition=DATED),
            models.Index(fields=["date"], name="user_total_date", condition=DATED),
        ]


class MonthTotal(models.Model):
    """A tenant's day totals by calendar month, to rank tenants by."""

    pk = models.CompositePrimaryKey("month", "payer")
    month = models.DateField()  # Its first day.
    payer = models.CharField(max_length=64, db_collation="C")
    spent_usd = MoneyField()


class QuarterTotal(models.Model):
    """All spend by the quarter hour of its grant, which adds up to whole hours in every time zone."""

    starts_at = models.DateTimeField(primary_key=True)
    spent_usd = MoneyField()
    pruned_usd = MoneyField(null=True)  # The part whose holds have been pruned.


class RefusalTotal(models.Model):
    pk = models.CompositePrimaryKey("payer", "date", "reason")
    payer = models.CharField(max_length=64, db_collation="C")
    date = models.DateField()
    reason = models.CharField(max_length=20)
    count = models.BigIntegerField()


class UnpricedModel(models.Model):
    """A model that agents asked for and that had no price."""

    model = models.TextField(primary_key=True)
    count = models.BigIntegerField()  # Calls refused: none, if only settles have named it.
    asked_at = models.DateTimeField(db_index=True)
    # Its latest alert: the tenant whose allowance that came out of, and the day.
    alerted_for = models.TextField(null=True)
    alerted_on = models.DateField(null=True)

    class Meta:
        indexes = [models.Index(fields=["alerted_for", "alerted_on"], name="unpriced_allowance")]


class PrunedTotal(Sums):
    """What pruned holds added up to, so that every total can still be recomputed."""

    tenant_id = models.CharField(max_length=64, db_collation="C")
    feature_id = models.CharField(max_length=64, db_collation="C")
    date = models.DateField()
    global_date = models.DateField()
    model = models.TextField(db_collation="C")
    provider = models.TextField(db_collation="C")
    plan = models.TextField(db_collation="C", db_default="")
    granted_model = models.TextField(db_collation="C", db_default="")
    prepaid = models.BooleanField(db_default=False)
    user = models.TextField(db_collation="C", db_default="")
    key_id = models.BigIntegerField(db_default=0)
    unconfirmed_usd = MoneyField(db_default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=[
                    *("date", "tenant_id", "feature_id", "global_date", "model", "provider"),
                    *("plan", "granted_model", "prepaid", "user", "key_id"),
                ],
                name="pruned_once",
            )
        ]
