import django.contrib.postgres.fields
from django.db import migrations, models

import tenants.fields
from governance.ledger.migrations import _budget_totals


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0004_progress_and_stops"),
        ("tenants", "0005_budgets"),
    ]

    operations = [
        migrations.CreateModel(
            name="Counter",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant_id", models.CharField(db_collation="C", max_length=64)),
                ("subject", models.TextField(db_collation="C")),
                ("period", models.CharField(db_collation="C", max_length=7)),
                ("first", models.DateField()),
                ("last", models.DateField()),
                ("feature", models.CharField(db_collation="C", max_length=64)),
                ("model", models.TextField(db_collation="C")),
                ("spent_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("held_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("limit_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32, null=True)),
                ("alerted", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
            ],
        ),
        migrations.CreateModel(
            name="MonthTotal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "month", "scope", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("month", models.DateField()),
                ("scope", models.CharField(db_collation="C", max_length=64)),
                ("spent_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
            ],
        ),
        migrations.CreateModel(
            name="ObservedTotal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "budget_id",
                        "tenant_id",
                        "subject",
                        "date",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("budget_id", models.BigIntegerField()),
                ("tenant_id", models.CharField(db_collation="C", max_length=64)),
                ("subject", models.TextField(db_collation="C")),
                ("date", models.DateField()),
                ("calls", models.BigIntegerField()),
                ("amount_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
            ],
        ),
        migrations.CreateModel(
            name="SharedTotal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "date", "feature", "model", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("date", models.DateField()),
                ("feature", models.CharField(db_collation="C", max_length=64)),
                ("model", models.TextField(db_collation="C")),
                ("spent_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
            ],
        ),
        migrations.CreateModel(
            name="UserTotal",
            fields=[
                ("calls", models.BigIntegerField()),
                ("input_tokens", models.BigIntegerField()),
                ("output_tokens", models.BigIntegerField()),
                ("cached_tokens", models.BigIntegerField(db_default=0)),
                ("spent_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("estimated_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("scope", models.CharField(db_collation="C", max_length=64)),
                ("date", models.DateField()),
                ("feature", models.CharField(db_collation="C", max_length=64)),
                ("model", models.TextField(db_collation="C")),
                ("provider", models.TextField(db_collation="C")),
                ("plan", models.TextField(db_collation="C", db_default="")),
                ("key_id", models.BigIntegerField(db_default=0)),
                ("granted_model", models.TextField(db_collation="C", db_default="")),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "scope",
                        "user",
                        "date",
                        "feature",
                        "model",
                        "provider",
                        "plan",
                        "key_id",
                        "granted_model",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("user", models.TextField(db_collation="C")),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="prunedtotal",
            name="pruned_once",
        ),
        migrations.AddField(
            model_name="daytotal",
            name="limit_usd",
            field=tenants.fields.MoneyField(decimal_places=12, max_digits=32, null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="cached_tokens",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="granted_model",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="key_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="plan",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="prepaid",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="unconfirmed_usd",
            field=tenants.fields.MoneyField(decimal_places=12, max_digits=32, null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="user",
            field=models.TextField(db_collation="C", null=True),
        ),
        migrations.AddField(
            model_name="prunedtotal",
            name="cached_tokens",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="prunedtotal",
            name="granted_model",
            field=models.TextField(db_collation="C", db_default=""),
        ),
        migrations.AddField(
            model_name="prunedtotal",
            name="key_id",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="prunedtotal",
            name="plan",
            field=models.TextField(db_collation="C", db_default=""),
        ),
        migrations.AddField(
            model_name="prunedtotal",
            name="prepaid",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="prunedtotal",
            name="unconfirmed_usd",
            field=tenants.fields.MoneyField(db_default=0, decimal_places=12, max_digits=32),
        ),
        migrations.AddField(
            model_name="prunedtotal",
            name="user",
            field=models.TextField(db_collation="C", db_default=""),
        ),
        migrations.AddField(
            model_name="run",
            name="key_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="usagetotal",
            name="cached_tokens",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="usagetotal",
            name="granted_model",
            field=models.TextField(db_collation="C", db_default=""),
        ),
        migrations.AddField(
            model_name="usagetotal",
            name="key_id",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="usagetotal",
            name="plan",
            field=models.TextField(db_collation="C", db_default=""),
        ),
        migrations.AlterField(
            model_name="run",
            name="stop_reason",
            field=models.CharField(
                choices=[
                    ("tenant_daily_limit", "Tenant Daily Limit"),
                    ("global_daily_limit", "Global Daily Limit"),
                    ("budget_exceeded", "Budget Exceeded"),
                    ("kill_switch", "Kill Switch"),
                    ("run_budget", "Run Budget"),
                    ("call_budget", "Call Budget"),
                    ("step_cap", "Step Cap"),
                    ("token_cap", "Token Cap"),
                    ("deadline", "Deadline"),
                    ("repeated_tool_call", "Repeated Tool Call"),
                    ("no_progress", "No Progress"),
                    ("token_rate", "Token Rate"),
                    ("slow_burn", "Slow Burn"),
                    ("call_timeout", "Call Timeout"),
                    ("operator", "Operator"),
                    ("agent", "Agent"),
                ],
                max_length=20,
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="stop",
            name="reason",
            field=models.CharField(
                choices=[
                    ("tenant_daily_limit", "Tenant Daily Limit"),
                    ("global_daily_limit", "Global Daily Limit"),
                    ("budget_exceeded", "Budget Exceeded"),
                    ("kill_switch", "Kill Switch"),
                    ("run_budget", "Run Budget"),
                    ("call_budget", "Call Budget"),
                    ("step_cap", "Step Cap"),
                    ("token_cap", "Token Cap"),
                    ("deadline", "Deadline"),
                    ("repeated_tool_call", "Repeated Tool Call"),
                    ("no_progress", "No Progress"),
                    ("token_rate", "Token Rate"),
                    ("slow_burn", "Slow Burn"),
                    ("call_timeout", "Call Timeout"),
                    ("operator", "Operator"),
                    ("agent", "Agent"),
                ],
                max_length=20,
            ),
        ),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="usagetotal",
                    name="pk",
                    field=models.CompositePrimaryKey(
                        "scope",
                        "date",
                        "feature",
                        "model",
                        "provider",
                        "plan",
                        "key_id",
                        "granted_model",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
            ]
        ),
        migrations.RunPython(_budget_totals.fill),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(condition=models.Q(("state", "open")), fields=["tenant", "user"], name="hold_open"),
        ),
        migrations.AddConstraint(
            model_name="prunedtotal",
            constraint=models.UniqueConstraint(
                fields=(
                    "date",
                    "tenant_id",
                    "feature_id",
                    "global_date",
                    "model",
                    "provider",
                    "plan",
                    "granted_model",
                    "prepaid",
                    "user",
                    "key_id",
                ),
                name="pruned_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="counter",
            constraint=models.UniqueConstraint(
                fields=("tenant_id", "subject", "last", "first", "period", "feature", "model"), name="counter_once"
            ),
        ),
        migrations.AddIndex(
            model_name="usertotal",
            index=models.Index(fields=["scope", "date"], name="user_total_tenant"),
        ),
        migrations.AddIndex(
            model_name="usertotal",
            index=models.Index(fields=["date"], name="user_total_date"),
        ),
    ]
