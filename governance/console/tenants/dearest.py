"""Who spends most within a tenant, each with its fullest budget."""

from datetime import date, timedelta
from itertools import islice
from typing import Any

from governance.console.usage.views import charges_url
from governance.ledger.models import UserTotal
from governance.ledger.reads import reports
from governance.ledger.reads.standing import Whose, fullest, meters_of

SHOWN = 6
MOST_READ = 50_000  # Rows of users' totals. A tenant that has more is shown fewer days.


def dearest(slug: str, per: str, first: date, last: date) -> dict[str, Any]:
    """`per` is "user" or "key"."""
    if per == "user":
        dates = UserTotal.objects.filter(payer=slug, date__gte=first).order_by("-date").values_list("date", flat=True)
        for too_early in dates[MOST_READ : MOST_READ + 1]:
            first = min(too_early + timedelta(days=1), last)
    selection: dict[str, Any] = {"first": first, "last": last, "tenant": slug}
    rows = list(islice((row for row in reports.usage(group_by=[per], **selection) if row[per]), SHOWN))
    whose = [Whose(slug, row.get("user"), row.get("key")) for row in rows]
    meters = meters_of(whose)
    for row, one in zip(rows, whose, strict=True):
        row["name"], row["charges"] = row[per], charges_url(selection, row)
        row["meter"] = fullest(meter for meter in meters.get(one, ()) if meter.per == per)
    metered = any(row["meter"] for row in rows)
    return {"per": per, "rows": rows, "metered": metered, "first": first, "last": last, "days": (last - first).days + 1}
