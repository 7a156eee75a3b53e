"""Tenants in order of today's spend, where each tenant has a today of its own."""

from datetime import datetime
from typing import Any

from django.db import connection
from django.db.models import Case, When

from governance.console.templatetags.console import WARN_PERCENT
from tenants.daily_limits import IN_FORCE, JOINED
from tenants.days import billing_day
from tenants.models import Tenant

TODAY = "CASE WHEN pinned_until > %(now)s THEN pinned_date ELSE zone.today END"
LIMIT = f"CASE WHEN extra_date = {TODAY} THEN {IN_FORCE} + extra_usd ELSE {IN_FORCE} END"
SPENT = "coalesce(spent_usd, 0)"
ORDERS = {
    "share": f"CASE WHEN {LIMIT} = 0 THEN 1 ELSE {SPENT} / {LIMIT} END DESC NULLS LAST, {SPENT} DESC",
    "spent": f"{SPENT} DESC",
    "limit": f"{LIMIT} DESC",
    "name": "lower(coalesce(nullif(name, ''), slug))",
}
SHOWN = {
    "": "NOT archived",
    "near": f"NOT archived AND 100 * spent_usd >= {WARN_PERCENT} * {LIMIT}",
    "archived": "archived",
}
# Dates come from Python, so that PostgreSQL's own time-zone data is never a second opinion.
RANKED = f"""
SELECT slug FROM tenants_tenant {JOINED}
JOIN unnest(%(zones)s::text[], %(dates)s::date[]) AS zone (timezone, today) USING (timezone)
LEFT JOIN ledger_daytotal ON scope = slug AND date = {TODAY} AND date = ANY(%(open_dates)s::date[])
WHERE {{shown}} AND (%(search)s = '' OR strpos(lower(slug || ' ' || name), lower(%(search)s)) > 0)
ORDER BY {{order}}, slug OFFSET %(start)s LIMIT %(size)s
"""


def ranked(*, search: str, show: str, order: str, now: datetime, start: int, end: int) -> list[Tenant]:
    clocks = Tenant.objects.values_list("timezone", Case(When(pinned_until__gt=now, then="pinned_date"))).distinct()
    dates = {zone: billing_day(Tenant(timezone=zone), now).date for zone, _ in clocks}
    values: dict[str, Any] = {
        "now": now,
        "zones": list(dates),
        "dates": list(dates.values()),
        "open_dates": list({pinned or dates[zone] for zone, pinned in clocks}),
        "search": search,
        "start": start,
        "size": end - start,
    }
    with connection.cursor() as cursor:
        cursor.execute(RANKED.format(shown=SHOWN[show], order=ORDERS[order]), values)
        slugs = [slug for (slug,) in cursor]
    found = Tenant.objects.in_bulk(slugs)
    return [found[slug] for slug in slugs]
