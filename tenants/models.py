from decimal import Decimal

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.db import models

from tenants.fields import MoneyField, between, validate_slug, validate_zone

GLOBAL = "*"  # The ceiling's slug, which no tenant can have.


def default_percents() -> list[int]:
    return [80, 100]


class Scope(models.Model):
    """Something with a daily limit and a billing day."""

    slug = models.CharField(primary_key=True, max_length=64, db_collation="C", validators=[validate_slug])
    timezone = models.CharField(max_length=64, default="UTC", validators=[validate_zone])
    daily_limit_usd = MoneyField(null=True, blank=True)
    alert_percents = ArrayField(
        models.PositiveSmallIntegerField(validators=between(1, 1000)), size=10, default=default_percents, blank=True
    )
    extra_usd = MoneyField(default=Decimal(0))
    extra_date = models.DateField(null=True, blank=True)
    # After a change of zone, the day that was open then and its end.
    pinned_date = models.DateField(null=True, blank=True)
    pinned_until = models.DateTimeField(null=True, blank=True)
    version = models.PositiveIntegerField(default=1)

    class Meta:
        abstract = True


class Tenant(Scope):
    name = models.CharField(max_length=200, blank=True)
    runs_per_user_per_minute = models.PositiveIntegerField(
        default=10, null=True, blank=True, validators=between(0, 10_000)
    )
    created_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.name or self.slug


class Ceiling(Scope):
    """The limit over all tenants. Its one row has the slug `GLOBAL`."""

    new_tenant_limit_usd = MoneyField(null=True, blank=True)


class ApiKey(models.Model):
    class Role(models.TextChoices):
        ADMIN = "admin"
        SERVICE = "service"
        AGENT = "agent"

    digest = models.CharField(max_length=64, unique=True, db_collation="C")
    hint = models.CharField(max_length=24, help_text="The key's first characters, to tell keys apart.")
    name = models.CharField(max_length=100, blank=True)
    role = models.CharField(max_length=8, choices=Role)
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, blank=True, related_name="keys")
    feature = models.CharField(max_length=64, null=True, blank=True)
    created_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)


class Person(AbstractBaseUser):
    class Role(models.TextChoices):
        VIEWER = "viewer"
        OPERATOR = "operator"
        ADMIN = "admin"

    email = models.EmailField(unique=True)
    role = models.CharField(max_length=8, choices=Role)

    USERNAME_FIELD = "email"
    objects = BaseUserManager["Person"]()


class AuditEntry(models.Model):
    """One admin change. A trigger keeps the table append-only."""

    at = models.DateTimeField(db_index=True)
    actor = models.TextField()
    action = models.TextField()  # "tenant.update"
    target = models.TextField()  # "acme"
    subject = models.TextField(null=True)  # What people call the target, where that is only a number.
    tenant = models.TextField(null=True)  # The slug of the tenant that the target is, or belongs to.
    reason = models.TextField(blank=True)
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=[field, "id"], name=f"audit_{field}")
            for field in ("actor", "action", "target", "tenant")
        ]


class Installation(models.Model):
    """One row: what every node of this installation must agree on."""

    secret_fingerprint = models.CharField(max_length=64)
    served_at = models.TextField(null=True)  # The console's address at the latest start, for links that commands print.


class Heartbeat(models.Model):
    """When a background role ("supervisor", "worker") last did its round."""

    role = models.CharField(primary_key=True, max_length=16)
    at = models.DateTimeField()
