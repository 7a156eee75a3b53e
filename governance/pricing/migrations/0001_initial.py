from decimal import Decimal

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.core.validators
from django.db import migrations, models

import tenants.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Bundle",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.CharField(max_length=64)),
                ("url_patterns", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "slug",
                    models.CharField(
                        db_collation="C",
                        max_length=64,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$(?!\\n)",
                                "Use up to 64 letters, digits, dots, dashes and underscores, led by a letter or digit.",
                            )
                        ],
                    ),
                ),
                (
                    "protocol",
                    models.CharField(choices=[("openai", "OpenAI"), ("anthropic", "Anthropic")], max_length=16),
                ),
                ("base_url", models.CharField(max_length=500)),
                ("sealed_key", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="ToolPrice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool", models.CharField(db_collation="C", max_length=200, unique=True)),
                ("usd_per_call", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
            ],
        ),
        migrations.CreateModel(
            name="Price",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "source",
                    models.CharField(
                        choices=[("bundled", "Bundled"), ("operator", "Operator")], default="operator", max_length=8
                    ),
                ),
                (
                    "provider",
                    models.CharField(
                        blank=True,
                        db_collation="C",
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$(?!\\n)",
                                "Use up to 64 letters, digits, dots, dashes and underscores, led by a letter or digit.",
                            )
                        ],
                    ),
                ),
                ("model", models.CharField(db_collation="C", max_length=200)),
                ("names", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("from_maker", models.BooleanField(default=False)),
                ("effective_from", models.DateTimeField()),
                ("effective_until", models.DateTimeField(blank=True, null=True)),
                (
                    "context_window",
                    models.BigIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000000000),
                        ],
                    ),
                ),
                (
                    "input_per_mtok",
                    tenants.fields.MoneyField(
                        decimal_places=12,
                        max_digits=32,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                (
                    "output_per_mtok",
                    tenants.fields.MoneyField(
                        decimal_places=12,
                        max_digits=32,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                (
                    "cache_read_per_mtok",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                (
                    "cache_write_per_mtok",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                (
                    "cache_write_1h_per_mtok",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                (
                    "long_context_threshold",
                    models.BigIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000000000),
                        ],
                    ),
                ),
                (
                    "long_input_per_mtok",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                (
                    "long_output_per_mtok",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                (
                    "long_cache_read_per_mtok",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                (
                    "long_cache_write_per_mtok",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                (
                    "long_cache_write_1h_per_mtok",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("10000000"))],
                    ),
                ),
                ("tier_multipliers", models.JSONField(blank=True, default=dict)),
                (
                    "usd_per_search",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("1000"))],
                    ),
                ),
                (
                    "usd_per_file_search",
                    tenants.fields.MoneyField(
                        blank=True,
                        decimal_places=12,
                        max_digits=32,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(Decimal("1000"))],
                    ),
                ),
                ("details", models.JSONField(blank=True, default=dict)),
            ],
            options={
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(fastupdate=False, fields=["names"], name="price_names"),
                    models.Index(fields=["model", "provider", "effective_from"], name="price_history"),
                ],
            },
        ),
    ]
