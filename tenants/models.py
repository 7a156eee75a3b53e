from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar, Self, cast

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import OuterRef, Subquery, Value
from django.db.models.functions import Coalesce, Lower

from tenants import subjects
from tenants.fields import MoneyField, between, validate_slug, validate_zone

GLOBAL = "*"  # The ceiling's slug, which no tenant can have.
# What makes a budget of a tenant, a plan or the installation its plain daily limit.
DAILY = {"subject": "", "period": "day", "feature": "", "model": "", "mode": "enforce"}
MAX_ALLOWED_MODELS = 1000


def default_percents() -> list[int]:
    return [80, 100]


def _percent() -> models.PositiveSmallIntegerField[int, int]:
    return models.PositiveSmallIntegerField(validators=between(1, 1000))


class WithDailyLimit[S: Payer](models.Manager[S]):
    """Reads `daily_limit_usd` in the same query."""

    def get_queryset(self) -> models.QuerySet[S]:
        own = {"tenant": OuterRef("slug"), "per": "tenant"} if issubclass(self.model, Tenant) else {"per": "all"}
        limit = Budget.objects.filter(**own, **DAILY).values("limit_usd")
        rows: Any = super().get_queryset()
        return cast(models.QuerySet[S], rows.annotate(daily_limit_usd=Subquery(limit)))


class Payer(models.Model):
    """A tenant or the ceiling: what has budgets, and a calendar for their periods."""

    slug = models.CharField(primary_key=True, max_length=64, db_collation="C", validators=[validate_slug])
    timezone = models.CharField(max_length=64, default="UTC", validators=[validate_zone])
    billing_day = models.PositiveSmallIntegerField(default=1, db_default=1, validators=between(1, 31))
    alert_percents = ArrayField(_percent(), size=10, default=default_percents, blank=True)
    extra_usd = MoneyField(default=Decimal(0))
    extra_date = models.DateField(null=True, blank=True)
    # After a change of zone, the day that was open then and its end.
    pinned_date = models.DateField(null=True, blank=True)
    pinned_until = models.DateTimeField(null=True, blank=True)
    unpinned_end = models.DateTimeField(null=True, blank=True)  # When that day would have ended with no change.
    # After a change of billing day, the dates of the month that was open then.
    pinned_month_first = models.DateField(null=True, blank=True)
    pinned_month_through = models.DateField(null=True, blank=True)
    version = models.PositiveIntegerField(default=1)

    objects: ClassVar[WithDailyLimit[Self]] = WithDailyLimit()

    class Meta:
        abstract = True

    @cached_property
    def daily_limit_usd(self) -> Decimal | None:
        """The limit of its own plain daily budget. It is no column: the services save it through `daily_limits`."""
        stored = type(self).objects.filter(slug=self.slug).first()
        return stored.daily_limit_usd if stored else None


class Plan(models.Model):
    """Budgets and allowed models that many tenants share."""

    slug = models.CharField(primary_key=True, max_length=64, db_collation="C", validators=[validate_slug])
    name = models.CharField(max_length=200, blank=True)
    allowed_models = ArrayField(models.CharField(max_length=200), size=MAX_ALLOWED_MODELS, null=True, blank=True)
    version = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name or self.slug


class Tenant(Payer):
    name = models.CharField(max_length=200, blank=True)
    plan = models.ForeignKey(Plan, models.PROTECT, null=True, blank=True, related_name="tenants")
    # Null leaves the plan's list in force.
    allowed_models = ArrayField(models.CharField(max_length=200), size=MAX_ALLOWED_MODELS, null=True, blank=True)
    runs_per_user_per_minute = models.PositiveIntegerField(
        default=10, null=True, blank=True, validators=between(0, 10_000)
    )
    archived = models.BooleanField(default=False, db_default=False, blank=True)
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [
            models.Index(Lower("slug"), name="tenant_any_case"),  # Not unique: see `slugs`.
            models.Index(fields=["slug"], name="tenant_archived", condition=models.Q(archived=True)),
        ]

    def __str__(self) -> str:
        return self.name or self.slug


class Ceiling(Payer):
    """The installation, whose budgets are over all tenants. Its one row has the slug `GLOBAL`."""

    new_tenant_limit_usd = MoneyField(null=True, blank=True)


class ApiKey(models.Model):
    class Role(models.TextChoices):
        ADMIN = "admin"
        SERVICE = "service"
        AGENT = "agent"
        READER = "reader"

    digest = models.CharField(max_length=64, unique=True, db_collation="C")
    hint = models.CharField(max_length=24, help_text="The key's first characters, to tell keys apart.")
    name = models.CharField(max_length=100, blank=True)
    role = models.CharField(max_length=8, choices=Role)
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, blank=True, related_name="keys")
    feature = models.CharField(max_length=64, null=True, blank=True)
    user = models.CharField(max_length=200, null=True, blank=True)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)


class Budget(models.Model):
    """A limit on spend. It belongs to a plan, to a tenant, or with neither to the installation."""

    class Per(models.TextChoices):
        TENANT = "tenant"
        USER = "user"
        KEY = "key"
        ALL = "all"

    class Period(models.TextChoices):
        DAY = "day"
        WEEK = "week"
        MONTH = "month"
        PREPAID = "prepaid"

    class Mode(models.TextChoices):
        ENFORCE = "enforce"
        OBSERVE = "observe"

    plan = models.ForeignKey(Plan, models.CASCADE, null=True, blank=True, related_name="budgets", db_index=False)
    # Unchecked, since the ledger may store a new tenant's budget before the tenant.
    tenant = models.ForeignKey(
        Tenant, models.CASCADE, null=True, blank=True, related_name="budgets", db_index=False, db_constraint=False
    )
    per = models.CharField(max_length=6, choices=Per)
    period = models.CharField(max_length=7, choices=Period)
    limit_usd = MoneyField()
    # These three narrow it, unless they are empty.
    feature = models.CharField(max_length=64, blank=True)
    model = models.CharField(max_length=200, blank=True)
    subject = models.TextField(blank=True, db_collation="C")  # One user or one key: see `subjects`.
    mode = models.CharField(max_length=7, choices=Mode, default=Mode.ENFORCE.value)
    # Null takes the tenant's or the ceiling's, except that users' budgets then raise no alerts.
    alert_percents = ArrayField(_percent(), size=10, null=True, blank=True)
    # For prepaid credit: what had been spent at the latest top-up. Its percentages are of the rest.
    alerts_from_usd = MoneyField(null=True, blank=True)
    version = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "subject"], name="budget_tenant"),
            models.Index(fields=["plan"], name="budget_plan", condition=models.Q(plan__isnull=False)),
            models.Index(fields=["id"], name="budget_installation", condition=models.Q(per="all")),
        ]
        constraints = [
            models.UniqueConstraint(
                *(Coalesce(owner, Value(""), output_field=models.TextField()) for owner in ("tenant", "plan")),
                *("subject", "per", "period", "feature", "model", "mode"),
                name="budget_once",
            )
        ]

    @property
    def user(self) -> str | None:
        return subjects.user_of(self.subject)

    @property
    def key(self) -> int | None:
        return subjects.key_of(self.subject)


class Credit(models.Model):
    """One top-up of a tenant's prepaid budget, or a taking back. Together they are that budget's limit."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="credits", db_index=False)
    usd = MoneyField()
    reason = models.TextField(blank=True)
    actor = models.TextField()
    at = models.DateTimeField()
    idempotency_key = models.TextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "idempotency_key"], name="credit_once")]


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
