from decimal import Decimal

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import tenants.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0002_clock_lock_audit"),
    ]

    operations = [
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("user", models.TextField(null=True)),
                ("metadata", models.JSONField(null=True)),
                ("agent_key_id", models.BigIntegerField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("stopped", "Stopped"),
                            ("resumable", "Resumable"),
                            ("discarded", "Discarded"),
                        ],
                        max_length=10,
                    ),
                ),
                ("generation", models.IntegerField()),
                ("tightened", models.JSONField(null=True)),
                ("decided", models.JSONField(null=True)),
                ("model", models.TextField(null=True)),
                ("steps", models.IntegerField()),
                ("tokens", models.BigIntegerField()),
                ("held_tokens", models.BigIntegerField()),
                ("spent_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("held_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("started_at", models.DateTimeField()),
                ("claimed_at", models.DateTimeField()),
                ("active_at", models.DateTimeField()),
                ("stopped_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "stop_reason",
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
                ("stop", models.JSONField(null=True)),
                ("refused_call", models.JSONField(null=True)),
                ("streaks", models.TextField(null=True)),
                ("trips_at", models.DateTimeField(null=True)),
                ("observed", models.CharField(max_length=20, null=True)),
                ("false_positive", models.BooleanField(null=True)),
                ("idempotency_id", models.UUIDField(null=True)),
                ("request_digest", models.TextField(null=True)),
                ("claim_id", models.UUIDField(null=True)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="runs",
                        to="tenants.tenant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Feature",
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
                (
                    "max_steps",
                    models.PositiveIntegerField(
                        blank=True,
                        default=12,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                    ),
                ),
                (
                    "max_tokens",
                    models.PositiveBigIntegerField(
                        blank=True,
                        default=150000,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000),
                        ],
                    ),
                ),
                (
                    "max_usd",
                    tenants.fields.MoneyField(
                        blank=True, decimal_places=12, default=Decimal("0.50"), max_digits=32, null=True
                    ),
                ),
                ("max_call_usd", tenants.fields.MoneyField(blank=True, decimal_places=12, max_digits=32, null=True)),
                (
                    "default_output_tokens",
                    models.PositiveIntegerField(
                        default=4096,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000000),
                        ],
                    ),
                ),
                (
                    "call_timeout_s",
                    models.PositiveIntegerField(
                        default=120,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(86370),
                        ],
                    ),
                ),
                (
                    "deadline_s",
                    models.PositiveIntegerField(
                        blank=True,
                        default=600,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(31622400),
                        ],
                    ),
                ),
                (
                    "repeat_limit",
                    models.PositiveIntegerField(
                        blank=True,
                        default=2,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                (
                    "on_limit",
                    models.CharField(
                        choices=[("stop", "Stop"), ("ask", "Ask"), ("downgrade", "Downgrade")],
                        default="stop",
                        max_length=10,
                    ),
                ),
                ("fallback_model", models.CharField(blank=True, max_length=200, null=True)),
                (
                    "normal_tokens_per_s",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0.001),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                    ),
                ),
                (
                    "rate_multiple",
                    models.FloatField(
                        blank=True,
                        default=3,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000.0),
                        ],
                    ),
                ),
                (
                    "rate_sustain_s",
                    models.PositiveIntegerField(
                        default=10,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                    ),
                ),
                (
                    "slow_burn_multiple",
                    models.FloatField(
                        blank=True,
                        default=1.5,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000.0),
                        ],
                    ),
                ),
                (
                    "slow_burn_sustain_s",
                    models.PositiveIntegerField(
                        default=300,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                    ),
                ),
                (
                    "rate_mode",
                    models.CharField(
                        choices=[("enforce", "Enforce"), ("observe", "Observe")], default="enforce", max_length=10
                    ),
                ),
                ("learned_tokens_per_s", models.FloatField(null=True)),
                ("learned_fast_peak", models.FloatField(null=True)),
                ("learned_slow_peak", models.FloatField(null=True)),
                ("learned_burn_s", models.FloatField(null=True)),
                ("learned_runs", models.PositiveIntegerField(default=0)),
                ("learned_at", models.DateTimeField(null=True)),
                ("version", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="QuarterTotal",
            fields=[
                ("starts_at", models.DateTimeField(primary_key=True, serialize=False)),
                ("spent_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("pruned_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="RefusalTotal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "scope", "date", "reason", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("scope", models.CharField(db_collation="C", max_length=64)),
                ("date", models.DateField()),
                ("reason", models.CharField(max_length=20)),
                ("count", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="StopTotal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "date", "reason", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("date", models.DateField()),
                ("reason", models.CharField(max_length=20)),
                ("count", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="UnpricedModel",
            fields=[
                ("model", models.TextField(primary_key=True, serialize=False)),
                ("count", models.BigIntegerField()),
                ("asked_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="checkpoint",
                        serialize=False,
                        to="ledger.run",
                    ),
                ),
                ("data", models.BinaryField()),
                ("saved_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="DayTotal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "scope", "date", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("scope", models.CharField(db_collation="C", max_length=64)),
                ("date", models.DateField()),
                ("spent_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("held_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("alerted", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
            ],
            options={
                "indexes": [models.Index(fields=["date"], name="day_date")],
            },
        ),
        migrations.AddField(
            model_name="run",
            name="feature",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="runs",
                to="ledger.feature",
            ),
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("generation", models.IntegerField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("settled", "Settled"),
                            ("released", "Released"),
                            ("expired", "Expired"),
                        ],
                        max_length=10,
                    ),
                ),
                ("date", models.DateField()),
                ("global_date", models.DateField()),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("due_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("timeout_s", models.FloatField()),
                ("amount_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("cost_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32, null=True)),
                ("estimated", models.BooleanField(null=True)),
                ("model", models.TextField(null=True)),
                ("asked_model", models.TextField(null=True)),
                ("provider", models.TextField(null=True)),
                ("price_id", models.BigIntegerField(null=True)),
                ("held_input_tokens", models.BigIntegerField(null=True)),
                ("held_output_tokens", models.BigIntegerField(null=True)),
                ("input_tokens", models.BigIntegerField(null=True)),
                ("output_tokens", models.BigIntegerField(null=True)),
                ("unreported", models.BooleanField(null=True)),
                ("tier", models.TextField(null=True)),
                ("tool", models.TextField(null=True)),
                ("repeat_id", models.UUIDField(null=True)),
                ("repeats", models.IntegerField(null=True)),
                ("gateway", models.BooleanField(null=True)),
                ("failed", models.BooleanField(null=True)),
                ("note", models.TextField(null=True)),
                ("idempotency_id", models.UUIDField(null=True)),
                ("request_digest", models.TextField(null=True)),
                ("settle_digest", models.TextField(null=True)),
                (
                    "feature",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="holds",
                        to="ledger.feature",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="holds",
                        to="ledger.run",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="holds",
                        to="tenants.tenant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                (
                    "before_state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("settled", "Settled"),
                            ("released", "Released"),
                            ("expired", "Expired"),
                        ],
                        max_length=10,
                    ),
                ),
                ("before_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("after_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("actor", models.TextField(null=True)),
                ("reason", models.TextField()),
                (
                    "hold",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="corrections",
                        to="ledger.hold",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PrunedTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant_id", models.CharField(db_collation="C", max_length=64)),
                ("feature_id", models.CharField(db_collation="C", max_length=64)),
                ("date", models.DateField()),
                ("global_date", models.DateField()),
                ("model", models.TextField(db_collation="C")),
                ("provider", models.TextField(db_collation="C")),
                ("calls", models.BigIntegerField()),
                ("input_tokens", models.BigIntegerField()),
                ("output_tokens", models.BigIntegerField()),
                ("spent_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("estimated_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("date", "tenant_id", "feature_id", "global_date", "model", "provider"),
                        name="pruned_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Repeat",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("generation", models.IntegerField()),
                ("count", models.IntegerField()),
                ("result", models.TextField(null=True)),
                ("markers", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunEvent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("refusal", "Refusal"),
                            ("stop", "Stop"),
                            ("would_stop", "Would Stop"),
                            ("decision", "Decision"),
                            ("claim", "Claim"),
                            ("finish", "Finish"),
                        ],
                        max_length=10,
                    ),
                ),
                ("data", models.JSONField()),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="events",
                        to="ledger.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UsageTotal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "scope",
                        "date",
                        "feature",
                        "model",
                        "provider",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("scope", models.CharField(db_collation="C", max_length=64)),
                ("date", models.DateField()),
                ("feature", models.CharField(db_collation="C", max_length=64)),
                ("model", models.TextField(db_collation="C")),
                ("provider", models.TextField(db_collation="C")),
                ("calls", models.BigIntegerField()),
                ("input_tokens", models.BigIntegerField()),
                ("output_tokens", models.BigIntegerField()),
                ("spent_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
                ("estimated_usd", tenants.fields.MoneyField(decimal_places=12, max_digits=32)),
            ],
            options={
                "indexes": [models.Index(fields=["date"], name="usage_date")],
            },
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("threshold", "Threshold"),
                            ("run_stopped", "Run Stopped"),
                            ("run_resumable", "Run Resumable"),
                            ("switch", "Switch"),
                            ("unpriced_model", "Unpriced Model"),
                            ("supervisor_quiet", "Supervisor Quiet"),
                        ],
                        max_length=20,
                    ),
                ),
                ("data", models.JSONField()),
                ("once", models.TextField(null=True)),
                ("created_at", models.DateTimeField()),
                ("routed_at", models.DateTimeField(null=True)),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("acknowledged_by", models.TextField(null=True)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="alerts",
                        to="tenants.tenant",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="alerts",
                        to="ledger.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("routed_at__isnull", True)), fields=["id"], name="alert_unrouted"),
                    models.Index(
                        condition=models.Q(("acknowledged_at__isnull", True)), fields=["id"], name="alert_open"
                    ),
                    models.Index(fields=["tenant", "id"], name="alert_tenant"),
                ],
                "constraints": [models.UniqueConstraint(fields=("once",), name="alert_once")],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["state", "id"], name="run_state"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["tenant", "id"], name="run_tenant"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["feature", "state", "id"], name="run_feature"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("user__isnull", False)), fields=["user", "tenant", "started_at"], name="run_user"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("stop_reason__isnull", False)), fields=["stop_reason", "id"], name="run_reason"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_id__isnull", False)),
                fields=("idempotency_id",),
                name="run_idempotency",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("agent_key_id__isnull", False), ("ended_at__isnull", True)),
                fields=("agent_key_id",),
                name="run_of_agent_key",
            ),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="hold_due"),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(condition=models.Q(("run__isnull", False)), fields=["run", "id"], name="hold_run"),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(fields=["tenant", "id"], name="hold_tenant"),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(condition=models.Q(("estimated", True)), fields=["id"], name="hold_estimated"),
        ),
        migrations.AddConstraint(
            model_name="hold",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_id__isnull", False)),
                fields=("idempotency_id",),
                name="hold_idempotency",
            ),
        ),
        migrations.AddIndex(
            model_name="correction",
            index=models.Index(fields=["hold"], name="correction_hold"),
        ),
        migrations.AddIndex(
            model_name="repeat",
            index=models.Index(fields=["run"], name="repeat_run"),
        ),
        migrations.AddIndex(
            model_name="runevent",
            index=models.Index(fields=["run", "id"], name="event_run"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("state", "stopped")), fields=["stop_reason", "id"], name="run_waiting"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("observed__isnull", False)), fields=["feature", "id"], name="run_observed"
            ),
        ),
    ]
