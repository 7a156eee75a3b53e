from decimal import Decimal

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import tenants.fields

# Nobody chose the progress rule for a feature that exists, so it only observes. An unedited preset is renewed.
RULES = """
UPDATE ledger_feature SET stall_limit = 8 WHERE slug = 'coding-agent';
UPDATE ledger_feature SET repeat_limit = NULL WHERE slug IN ('default', 'coding-agent') AND version = 1;
UPDATE ledger_feature SET stall_mode = 'observe' WHERE slug NOT IN ('default', 'coding-agent') OR version > 1;
"""

STOPS_IN_TRACES = """
INSERT INTO ledger_stop (at, date, reason, run_id, tenant_id, feature_id)
SELECT e.at, (e.at AT TIME ZONE c.timezone)::date, e.data->>'reason', r.id, r.tenant_id, r.feature_id
FROM ledger_runevent e JOIN ledger_run r ON r.id = e.run_id, tenants_ceiling c WHERE e.kind = 'stop' ORDER BY e.id
"""

# A pruned run's stop is left only in its day's count. A change of the ceiling's zone can put a stop on another day than
# its count, so no more are added than a reason lacks in all, from the oldest day on.
STOPS_OF_PRUNED_RUNS = """
WITH traced AS (SELECT date, reason, count(*) FROM ledger_stop GROUP BY 1, 2),
gaps AS (
    SELECT date, reason, coalesce(total.count, 0) - coalesce(traced.count, 0) AS gap
    FROM ledger_stoptotal total FULL JOIN traced USING (date, reason)),
lacking AS (
    SELECT date, reason, gap, sum(gap) OVER (PARTITION BY reason) + gap
        - sum(greatest(gap, 0)) OVER (PARTITION BY reason ORDER BY date) AS still FROM gaps)
INSERT INTO ledger_stop (at, date, reason)
SELECT date::timestamp AT TIME ZONE c.timezone, date, reason
FROM lacking, tenants_ceiling c, generate_series(1, least(gap, still)::bigint)
"""


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0003_calls_that_fit"),
        ("tenants", "0003_audit_subjects"),
    ]

    operations = [
        migrations.CreateModel(
            name="Stop",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("date", models.DateField()),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("tenant_daily_limit", "Tenant Daily Limit"),
                            ("global_daily_limit", "Global Daily Limit"),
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
            ],
        ),
        migrations.RemoveField(
            model_name="repeat",
            name="run",
        ),
        migrations.RemoveField(
            model_name="hold",
            name="repeat_id",
        ),
        migrations.AddField(
            model_name="feature",
            name="polling_tools",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=200), blank=True, default=list, size=100
            ),
        ),
        migrations.AddField(
            model_name="feature",
            name="rate_min_usd",
            field=tenants.fields.MoneyField(decimal_places=12, default=Decimal("0.10"), max_digits=32),
        ),
        migrations.AddField(
            model_name="feature",
            name="stall_limit",
            field=models.PositiveIntegerField(
                blank=True,
                default=5,
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(1000000),
                ],
            ),
        ),
        migrations.AddField(
            model_name="feature",
            name="stall_mode",
            field=models.CharField(
                choices=[("enforce", "Enforce"), ("observe", "Observe")], default="enforce", max_length=10
            ),
        ),
        migrations.AddField(
            model_name="hold",
            name="call_key",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="embedding",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="step_before",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="observed_early",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="progress",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="stalled",
            field=models.BooleanField(null=True),
        ),
        migrations.AlterField(
            model_name="alert",
            name="kind",
            field=models.CharField(
                choices=[
                    ("threshold", "Threshold"),
                    ("run_stopped", "Run Stopped"),
                    ("run_resumable", "Run Resumable"),
                    ("switch", "Switch"),
                    ("unpriced_model", "Unpriced Model"),
                    ("rate_enforcing", "Rate Enforcing"),
                    ("supervisor_quiet", "Supervisor Quiet"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="feature",
            name="repeat_limit",
            field=models.PositiveIntegerField(
                blank=True,
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(1000000),
                ],
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="stop_reason",
            field=models.CharField(
                choices=[
                    ("tenant_daily_limit", "Tenant Daily Limit"),
                    ("global_daily_limit", "Global Daily Limit"),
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
        migrations.AddField(
            model_name="stop",
            name="feature",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.feature",
            ),
        ),
        migrations.AddField(
            model_name="stop",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.run",
            ),
        ),
        migrations.AddField(
            model_name="stop",
            name="tenant",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tenants.tenant",
            ),
        ),
        migrations.DeleteModel(
            name="Repeat",
        ),
        migrations.AddIndex(
            model_name="stop",
            index=models.Index(fields=["date"], include=("reason", "tenant", "feature"), name="stop_date"),
        ),
        migrations.AddIndex(
            model_name="stop",
            index=models.Index(fields=["tenant", "date"], name="stop_tenant"),
        ),
        migrations.RunSQL([RULES, STOPS_IN_TRACES, STOPS_OF_PRUNED_RUNS]),
        migrations.DeleteModel(name="StopTotal"),
    ]
