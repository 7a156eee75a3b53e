from decimal import Decimal
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models.functions import Lower

from governance.pricing import provider_kinds
from governance.pricing.names import MAX_NAME_LENGTH
from governance.pricing.rates import MAX_PER_MTOK
from governance.pricing.usage import MAX_COUNT
from tenants import vault
from tenants.fields import MoneyField, between, validate_slug
from tenants.money import ZERO

MAX_FEE_USD = Decimal(1000)


def optional_money(most: Decimal = MAX_PER_MTOK) -> Any:
    return MoneyField(null=True, blank=True, validators=between(0, most)[1:])


class Price(models.Model):
    """What a model costs from a moment on. A row that has been in force is never changed, only ended or succeeded."""

    class Source(models.TextChoices):
        BUNDLED = "bundled"
        OPERATOR = "operator"

    source = models.CharField(max_length=8, choices=Source, default=Source.OPERATOR)
    provider = models.CharField(max_length=64, blank=True, db_collation="C", validators=[validate_slug])  # Blank: any.
    model = models.CharField(max_length=MAX_NAME_LENGTH, db_collation="C")
    names = ArrayField(models.TextField())  # The model's name and its exact aliases.
    from_maker = models.BooleanField(default=False)
    effective_from = models.DateTimeField()
    effective_until = models.DateTimeField(null=True, blank=True)  # Set when it ends with no successor.
    context_window = models.BigIntegerField(null=True, blank=True, validators=between(1, MAX_COUNT))

    input_per_mtok = MoneyField(validators=between(0, MAX_PER_MTOK)[1:])
    output_per_mtok = MoneyField(validators=between(0, MAX_PER_MTOK)[1:])
    cache_read_per_mtok = optional_money()
    cache_write_per_mtok = optional_money()
    cache_write_1h_per_mtok = optional_money()
    long_context_threshold = models.BigIntegerField(null=True, blank=True, validators=between(1, MAX_COUNT))
    long_input_per_mtok = optional_money()
    long_output_per_mtok = optional_money()
    long_cache_read_per_mtok = optional_money()
    long_cache_write_per_mtok = optional_money()
    long_cache_write_1h_per_mtok = optional_money()
    tier_multipliers = models.JSONField(default=dict, blank=True)  # {"priority": "2"}
    usd_per_search = optional_money(MAX_FEE_USD)
    usd_per_file_search = optional_money(MAX_FEE_USD)
    details = models.JSONField(default=dict, blank=True)  # A `rates.Details`.

    class Meta:
        indexes = [
            GinIndex(fields=["names"], name="price_names", fastupdate=False),
            models.Index(fields=["model", "provider", "effective_from"], name="price_history"),
        ]

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}" if self.provider else self.model


class ToolPrice(models.Model):
    tool = models.CharField(max_length=MAX_NAME_LENGTH, unique=True, db_collation="C")
    usd_per_call = MoneyField()

    class Meta:
        indexes = [models.Index(Lower("tool"), name="tool_any_case")]


class Provider(models.Model):
    """A service that the gateway forwards to."""

    class Protocol(models.TextChoices):
        OPENAI = "openai", "OpenAI"
        ANTHROPIC = "anthropic"
        GEMINI = "gemini"
        BEDROCK = "bedrock"

    slug = models.CharField(max_length=64, unique=True, db_collation="C", validators=[validate_slug])
    protocol = models.CharField(max_length=16, choices=Protocol)
    base_url = models.CharField(max_length=500)
    sealed_key = models.TextField()
    sealed_headers = models.TextField(blank=True, default="")  # A JSON object, encrypted. Blank: none.
    chosen_kind = models.CharField(max_length=64, blank=True, default="")  # Blank: the default.
    chosen_free = models.BooleanField(null=True, blank=True)  # None: as is usual for its kind.
    discount_percent = models.DecimalField(max_digits=7, decimal_places=4, default=ZERO, validators=between(0, 100))
    past_discounts = models.JSONField(default=list, blank=True)  # [[until, percent], ...], oldest first.
    models = models.JSONField(default=dict, blank=True)  # What a name is priced as: {"my-deployment": "gpt-4o"}.

    @property
    def default_kind(self) -> str:
        return provider_kinds.default_kind(self.slug, self.protocol, self.base_url, Bundle.patterns())

    @property
    def kind(self) -> str:
        return self.chosen_kind or self.default_kind

    @property
    def free(self) -> bool:
        return provider_kinds.is_free(self.chosen_free, self.kind)

    @property
    def discount_text(self) -> str:
        return f"{self.discount_percent.normalize():f}"

    @property
    def has_key(self) -> bool:
        return bool(vault.decrypt(self.sealed_key))

    @property
    def has_headers(self) -> bool:
        return bool(self.sealed_headers)


class Bundle(models.Model):
    """One row: the release of genai-prices that the bundled rows came from."""

    version = models.CharField(max_length=64)
    url_patterns = models.JSONField()  # [[provider id, regular expression], ...]; the first match wins.

    @classmethod
    def patterns(cls) -> provider_kinds.Patterns:
        return cls.objects.values_list("url_patterns", flat=True).first() or ()
