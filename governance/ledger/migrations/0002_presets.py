from decimal import Decimal

from django.apps.registry import Apps
from django.db import migrations
from django.db.models.functions import Now


def add_features(apps: Apps, _editor: object) -> None:
    features = apps.get_model("ledger", "Feature").objects
    features.create(slug="default", created_at=Now())
    # Hours of work on a large cached context, whose tokens count on every call although they cost little.
    features.create(
        slug="coding-agent",
        max_steps=5000,
        max_tokens=1_000_000_000,
        max_usd=Decimal(100),
        default_output_tokens=32_000,
        call_timeout_s=900,
        deadline_s=12 * 3600,
        repeat_limit=25,
        on_limit="ask",
        rate_multiple=5,
        rate_sustain_s=120,
        slow_burn_multiple=3,
        slow_burn_sustain_s=1800,
        created_at=Now(),
    )


# Room on each page lets the rows that change with every hold be rewritten in place.
FILL = [
    f"ALTER TABLE ledger_{table} SET (fillfactor = {percent})"
    for table, percent in (("daytotal", 50), ("usagetotal", 80), ("run", 70))
]


class Migration(migrations.Migration):
    dependencies = [("ledger", "0001_initial"), ("tenants", "0002_clock_lock_audit")]
    operations = [migrations.RunPython(add_features), migrations.RunSQL(";".join(FILL))]
