import datetime

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0010_archived_stops"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="daytotal",
            name="day_date",
        ),
        migrations.RemoveIndex(
            model_name="usagetotal",
            name="usage_date",
        ),
        migrations.RemoveIndex(
            model_name="usertotal",
            name="user_total_tenant",
        ),
        migrations.RemoveIndex(
            model_name="usertotal",
            name="user_total_date",
        ),
        migrations.AddIndex(
            model_name="daytotal",
            index=models.Index(
                condition=models.Q(("date__gte", datetime.date(1, 1, 1))), fields=["date"], name="day_date"
            ),
        ),
        migrations.AddIndex(
            model_name="usagetotal",
            index=models.Index(
                condition=models.Q(("date__gte", datetime.date(1, 1, 1))), fields=["date"], name="usage_date"
            ),
        ),
        migrations.AddIndex(
            model_name="usertotal",
            index=models.Index(
                condition=models.Q(("date__gte", datetime.date(1, 1, 1))),
                fields=["scope", "date"],
                name="user_total_tenant",
            ),
        ),
        migrations.AddIndex(
            model_name="usertotal",
            index=models.Index(
                condition=models.Q(("date__gte", datetime.date(1, 1, 1))), fields=["date"], name="user_total_date"
            ),
        ),
    ]
