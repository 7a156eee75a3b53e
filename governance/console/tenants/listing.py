"""Tenants in order of today's spend, where each tenant has a today of its own."""

from datetime import datetime, timedelta

import msgspec
from django.db import connection

from tenants.days import billing_day
from tenants.models import Tenant

SPENT = "coalesce(day.spent_usd, 0)"
LIMIT = "(t.daily_limit_usd + CASE WHEN t.extra_date = t.today THEN t.extra_usd ELSE 0 END)"
ORDERS = {
    "share": f"CASE WHEN {LIMIT} = 0 THEN 1 ELSE {SPENT} / {LIMIT} END DESC NULLS LAST, {SPENT} DESC",
    "spent": f"{SPENT} DESC",
    "limit": f"{LIMIT} DESC",
    "name": "lower(coalesce(nullif(t.name, ''), t.slug))",
}
# Dates come from Python, so that PostgreSQL's own time-zone data is never a second opinion.
RANKED = """
WITH t AS MATERIALIZED (
    SELECT slug, name, daily_limit_usd, extra_usd, extra_date,
        CASE WHEN pinned_until > %(now)s THEN pinned_date ELSE (%(dates)s::jsonb ->> timezone)::date END AS today
    FROM tenants_tenant
    WHERE %(search)s = '' OR strpos(lower(slug || ' ' || name), lower(%(search)s)) > 0
)
SELECT t.slug FROM t
LEFT JOIN ledger_daytotal day ON (day.scope, day.date) = (t.slug, t.today) AND day.date >= %(earliest)s
ORDER BY {order}, t.slug OFFSET %(start)s LIMIT %(size)s
"""


def ranked(*, search: str, order: str, now: datetime, start: int, end: int) -> list[Tenant]:
    zones = Tenant.objects.values_list("timezone", flat=True).distinct()
    dates = {zone: billing_day(Tenant(timezone=zone), now).date for zone in zones}
    values = {
        "now": now,
        "dates": msgspec.json.encode(dates).decode(),
        "search": search,
        "earliest": now.date() - timedelta(days=2),
        "start": start,
        "size": end - start,
    }
    with connection.cursor() as cursor:
        cursor.execute(RANKED.format(order=ORDERS[order]), values)
        slugs = [slug for (slug,) in cursor]
    found = Tenant.objects.in_bulk(slugs)
    return [found[slug] for slug in slugs]
