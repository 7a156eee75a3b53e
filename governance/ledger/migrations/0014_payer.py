import datetime

from django.db import migrations, models

_USAGE = ("date", "feature", "model", "provider", "plan", "key_id", "granted_model")
KEYS = {
    "daytotal": ("payer", "date"),
    "refusaltotal": ("payer", "date", "reason"),
    "monthtotal": ("month", "payer"),
    "usagetotal": ("payer", *_USAGE),
    "usertotal": ("payer", "user", *_USAGE),
}
BY_TENANT = models.Index(
    fields=["payer", "date"], name="user_total_tenant", condition=models.Q(date__gte=datetime.date.min)
)


class Migration(migrations.Migration):
    dependencies = [("ledger", "0013_counted_refusals")]
    # PostgreSQL's keys and indexes follow a renamed column. Django's copy of them does not.
    operations = [
        migrations.SeparateDatabaseAndState(
            database_operations=[
                migrations.RunSQL([f"ALTER TABLE ledger_{name} RENAME scope TO payer" for name in KEYS])
            ],
            state_operations=[
                migrations.RemoveIndex("usertotal", BY_TENANT.name),
                # The keys go first, or the rename would change the earlier migrations' own objects in place.
                *(
                    migrations.AlterField(name, "pk", models.CompositePrimaryKey(*key, serialize=False))
                    for name, key in KEYS.items()
                ),
                *(migrations.RenameField(name, "scope", "payer") for name in KEYS),
                migrations.AddIndex("usertotal", BY_TENANT),
            ],
        )
    ]
