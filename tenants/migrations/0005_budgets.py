import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.comparison
from django.db import migrations, models

import tenants.fields

DAILY_LIMITS = """
INSERT INTO tenants_budget (tenant_id, per, period, limit_usd, feature, model, subject, mode, version, created_at)
SELECT slug, per, 'day', daily_limit_usd, '', '', '', 'enforce', 1, created_at FROM (
    SELECT NULL AS slug, 'all' AS per, daily_limit_usd, now() AS created_at FROM tenants_ceiling UNION ALL
    SELECT slug, 'tenant', daily_limit_usd, created_at FROM tenants_tenant
) limits WHERE daily_limit_usd IS NOT NULL ORDER BY per, created_at
"""


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0004_durable_repeats"),
    ]

    operations = [
        migrations.CreateModel(
            name="Plan",
            fields=[
                (
                    "slug",
                    models.CharField(
                        db_collation="C",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$(?!\\n)",
                                "Use up to 64 letters, digits, dots, dashes and underscores, led by a letter or digit.",
                            )
                        ],
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=200)),
                (
                    "allowed_models",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=200), blank=True, null=True, size=1000
                    ),
                ),
                ("version", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="apikey",
            name="expires_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="apikey",
            name="user",
            field=models.CharField(blank=True, max_length=200, null=True),
        ),
        migrations.AddField(
            model_name="ceiling",
            name="billing_day",
            field=models.PositiveSmallIntegerField(
                db_default=1,
                default=1,
                validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(31)],
            ),
        ),
        migrations.AddField(
            model_name="ceiling",
            name="pinned_month_first",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="ceiling",
            name="pinned_month_through",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="allowed_models",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=200), blank=True, null=True, size=1000
            ),
        ),
        migrations.AddField(
            model_name="tenant",
            name="billing_day",
            field=models.PositiveSmallIntegerField(
                db_default=1,
                default=1,
                validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(31)],
            ),
        ),
        migrations.AddField(
            model_name="tenant",
            name="pinned_month_first",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="pinned_month_through",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="apikey",
            name="role",
            field=models.CharField(
                choices=[("admin", "Admin"), ("service", "Service"), ("agent", "Agent"), ("reader", "Reader")],
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="tenant",
            name="plan",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="tenants",
                to="tenants.plan",
            ),
        ),
        migrations.CreateModel(
            name="Credit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("reason", models.TextField(blank=True)),
                ("actor", models.TextField()),
                ("at", models.DateTimeField()),
                ("idempotency_key", models.TextField(null=True)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="credits",
                        to="tenants.tenant",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("tenant", "idempotency_key"), name="credit_once")],
            },
        ),
        migrations.CreateModel(
            name="Budget",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "per",
                    models.CharField(
                        choices=[("tenant", "Tenant"), ("user", "User"), ("key", "Key"), ("all", "All")], max_length=6
                    ),
                ),
                (
                    "period",
                    models.CharField(
                        choices=[("day", "Day"), ("week", "Week"), ("month", "Month"), ("prepaid", "Prepaid")],
                        max_length=7,
                    ),
                ),
                ("limit_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("feature", models.CharField(blank=True, max_length=64)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("subject", models.TextField(blank=True, db_collation="C")),
                (
                    "mode",
                    models.CharField(
                        choices=[("enforce", "Enforce"), ("observe", "Observe")], default="enforce", max_length=7
                    ),
                ),
                (
                    "alert_percents",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.PositiveSmallIntegerField(
                            validators=[
                                django.core.validators.MinValueValidator(1),
                                django.core.validators.MaxValueValidator(1000),
                            ]
                        ),
                        blank=True,
                        null=True,
                        size=10,
                    ),
                ),
                ("version", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField()),
                (
                    "tenant",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="budgets",
                        to="tenants.tenant",
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="budgets",
                        to="tenants.plan",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tenant", "subject"], name="budget_tenant"),
                    models.Index(condition=models.Q(("plan__isnull", False)), fields=["plan"], name="budget_plan"),
                    models.Index(condition=models.Q(("per", "all")), fields=["id"], name="budget_installation"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.comparison.Coalesce(
                            "tenant", models.Value(""), output_field=models.TextField()
                        ),
                        django.db.models.functions.comparison.Coalesce(
                            "plan", models.Value(""), output_field=models.TextField()
                        ),
                        models.F("subject"),
                        models.F("per"),
                        models.F("period"),
                        models.F("feature"),
                        models.F("model"),
                        models.F("mode"),
                        name="budget_once",
                    )
                ],
            },
        ),
        migrations.RunSQL(DAILY_LIMITS),
        migrations.RemoveField(
            model_name="ceiling",
            name="daily_limit_usd",
        ),
        migrations.RemoveField(
            model_name="tenant",
            name="daily_limit_usd",
        ),
    ]
