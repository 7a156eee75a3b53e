from decimal import Decimal

from django.contrib.postgres.fields import ArrayField
from django.db import models

from tenants.fields import MoneyField, between, validate_slug

DEFAULT_FEATURE = "default"
DAY_S = 86_400


class Feature(models.Model):
    """One kind of agent, with the limits of its runs. A null limit is no limit."""

    class OnLimit(models.TextChoices):
        STOP = "stop"
        ASK = "ask"
        DOWNGRADE = "downgrade"

    class Mode(models.TextChoices):
        ENFORCE = "enforce"
        OBSERVE = "observe"

    slug = models.CharField(primary_key=True, max_length=64, db_collation="C", validators=[validate_slug])
    max_steps = models.PositiveIntegerField(default=12, null=True, blank=True, validators=between(0, 10**9))
    max_tokens = models.PositiveBigIntegerField(default=150_000, null=True, blank=True, validators=between(0, 10**15))
    max_usd = MoneyField(default=Decimal("0.50"), null=True, blank=True)
    max_call_usd = MoneyField(null=True, blank=True)
    default_output_tokens = models.PositiveIntegerField(default=4096, validators=between(1, 10**7))
    min_output_tokens = models.PositiveIntegerField(default=1024, validators=between(1, 10**7))
    unbounded_call_usd = MoneyField(null=True, blank=True)  # Null refuses such calls.
    call_timeout_s = models.PositiveIntegerField(default=120, validators=between(1, DAY_S - 30))
    deadline_s = models.PositiveIntegerField(default=600, null=True, blank=True, validators=between(1, 366 * DAY_S))
    repeat_limit = models.PositiveIntegerField(null=True, blank=True, validators=between(1, 10**6))
    stall_limit = models.PositiveIntegerField(default=5, null=True, blank=True, validators=between(1, 10**6))
    stall_mode = models.CharField(max_length=10, choices=Mode, default=Mode.ENFORCE.value)
    polling_tools = ArrayField(models.CharField(max_length=200), size=100, default=list, blank=True)
    on_limit = models.CharField(max_length=10, choices=OnLimit, default=OnLimit.STOP.value)
    fallback_model = models.CharField(max_length=200, null=True, blank=True)
    normal_tokens_per_s = models.FloatField(null=True, blank=True, validators=between(0.001, 1e9))
    rate_multiple = models.FloatField(default=3, null=True, blank=True, validators=between(1, 1e6))
    rate_sustain_s = models.PositiveIntegerField(default=10, validators=between(1, DAY_S))
    slow_burn_multiple = models.FloatField(default=1.5, null=True, blank=True, validators=between(1, 1e6))
    slow_burn_sustain_s = models.PositiveIntegerField(default=300, validators=between(1, DAY_S))
    rate_mode = models.CharField(max_length=10, choices=Mode, default=Mode.ENFORCE.value)
    rate_min_usd = MoneyField(default=Decimal("0.10"))  # A learned rule stops no run that has spent less.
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
