"""Tenants in order of how full their budgets are, where each has a calendar of its own.

This only ranks and counts them, in one statement. The figures that are shown come from `standing`.
"""

from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec
from django.db import connection

from tenants import days, months

NEAR_PERCENT = 80

# Dates come from Python, so that PostgreSQL's own time-zone data is never a second opinion.
_PINNED = "CASE WHEN pinned_until > %(now)s THEN pinned_date END"
_CALENDARS = f"""SELECT DISTINCT timezone, billing_day, {_PINNED}, pinned_month_first, pinned_month_through
FROM tenants_tenant"""
# Every tenant has a calendar. The join is an outer one so that the planner, which expects few to match, counts on all.
_PAYERS = f"""
SELECT slug, name, plan_id, today, week, month, month_last, CASE WHEN extra_date = today THEN extra_usd ELSE 0 END extra
FROM tenants_tenant t LEFT JOIN json_to_recordset(%(calendars)s::json) calendar (
    timezone text, billing_day int2, pinned date, first date, through date, today date, week date, month date,
    month_last date
) ON (t.timezone, t.billing_day) = (calendar.timezone, calendar.billing_day)
    AND ({_PINNED}, pinned_month_first, pinned_month_through) IS NOT DISTINCT FROM (pinned, first, through)
WHERE archived = %(archived)s AND (%(plan)s::text IS NULL OR plan_id = %(plan)s)
    AND (%(search)s = '' OR strpos(lower(slug || ' ' || name), lower(%(search)s)) > 0)"""
_ENFORCED = "SELECT * FROM tenants_budget WHERE per = 'tenant' AND mode = 'enforce'"
_BUDGET = "payer.*, b.period, b.feature, b.model, b.limit_usd, b.feature = '' AND b.model = '' AS plain"
_IN_FORCE = f"""
SELECT {_BUDGET}, true AS own FROM payer LEFT JOIN ({_ENFORCED}) b ON tenant_id = slug UNION ALL
SELECT {_BUDGET}, false FROM payer JOIN ({_ENFORCED}) b USING (plan_id) WHERE NOT EXISTS (
    SELECT FROM ({_ENFORCED} OFFSET 0) own
    WHERE own.tenant_id = slug AND (own.period, own.feature, own.model) = (b.period, b.feature, b.model))"""
# As in `periods.span_of`. A counter is made by the first call that needs it, and until then the totals say as much.
_SPAN = """SELECT CASE WHEN period = 'prepaid' AND plain AND own THEN 'credit' ELSE period END AS counted,
    CASE period WHEN 'day' THEN today WHEN 'week' THEN week WHEN 'month' THEN month ELSE '0001-01-01' END AS first,
    CASE period WHEN 'day' THEN today WHEN 'week' THEN week + 6 WHEN 'month' THEN month_last ELSE '9999-12-31' END
        AS last"""
_SPENT = """coalesce(
    (SELECT spent_usd FROM ledger_counter c WHERE (tenant_id, subject, c.last, c.first, c.period, c.feature, c.model)
        = (slug, '', span.last, span.first, counted, b.feature, b.model)),
    CASE WHEN counted = 'credit' THEN 0
    WHEN plain THEN (SELECT sum(spent_usd) FROM ledger_daytotal WHERE payer = slug AND date BETWEEN first AND last)
    ELSE (SELECT sum(spent_usd) FROM ledger_usagetotal u WHERE payer = slug AND date BETWEEN first AND last
        AND b.feature IN ('', u.feature) AND (b.model = '' OR b.model IN (granted_model, u.model))) END, 0)"""
_WITH_TODAY = f"""
WITH payer AS MATERIALIZED (
    SELECT t.*, coalesce(spent_usd, 0) AS today_usd FROM ({_PAYERS}) t LEFT JOIN (
        SELECT payer, date, spent_usd FROM ledger_daytotal WHERE date = ANY (%(todays)s::date[]) OFFSET 0
    ) d ON (payer, date) = (slug, today)
)"""
_BY_PAYER = f"""{_WITH_TODAY}
SELECT slug, count(*) OVER () FROM payer GROUP BY slug ORDER BY {{order}}, slug OFFSET %(start)s LIMIT %(size)s
"""
_BY_BUDGETS = f"""{_WITH_TODAY}, used AS (
    SELECT slug, name, today_usd, daily, CASE WHEN daily THEN limit_usd + extra ELSE limit_usd END AS limit_usd,
        CASE WHEN daily THEN today_usd WHEN period IS NOT NULL THEN {_SPENT} END AS spent_usd
    FROM ({_IN_FORCE}) b, LATERAL ({_SPAN}) span, LATERAL (SELECT period = 'day' AND plain AS daily) d OFFSET 0
)
SELECT slug, count(*) OVER () FROM used GROUP BY slug
HAVING NOT %(near)s OR bool_or(100 * spent_usd >= {NEAR_PERCENT} * limit_usd)
ORDER BY {{order}}, slug OFFSET %(start)s LIMIT %(size)s
"""
_SHARE = "CASE WHEN limit_usd = 0 THEN 1 ELSE spent_usd / limit_usd END"
ORDERS = {
    "share": f"max({_SHARE}) DESC NULLS LAST, max(today_usd) DESC",
    "spent": "max(today_usd) DESC",
    "limit": "min(limit_usd) FILTER (WHERE daily) DESC",
    "name": "lower(coalesce(nullif(min(name), ''), slug))",
}
_SUBJECTS = f"""
SELECT split_part(subject, ':', 1), period, count(*), count(*) FILTER (WHERE spent_usd >= limit_usd)
FROM ledger_counter JOIN ({_PAYERS}) payer ON slug = tenant_id
WHERE subject <> '' AND last >= %(earliest)s AND today BETWEEN first AND last
    AND 100 * spent_usd >= {NEAR_PERCENT} * limit_usd
GROUP BY 1, 2
"""


class Ranking(NamedTuple):
    slugs: list[str]
    total: int  # Of all that match, unless the slice asked for is past their end.


class NearSubjects(NamedTuple):
    per: str
    period: str
    near: int
    full: int


def ranked(
    now: datetime,
    *,
    end: int,
    start: int = 0,
    order: str = "share",
    near: bool = False,
    archived: bool = False,
    plan: str | None = None,
    search: str = "",
) -> Ranking:
    """A tenant's share is that of its fullest budget, among those that enforce and count the whole tenant."""
    asked = {"near": near, "archived": archived, "plan": plan, "search": search, "start": start, "size": end - start}
    with connection.cursor() as cursor:
        statement = _BY_BUDGETS if near or order in ("share", "limit") else _BY_PAYER
        cursor.execute(statement.format(order=ORDERS[order]), _calendars(now) | asked)
        rows = cursor.fetchall()
    return Ranking([slug for slug, _ in rows], rows[0][1] if rows else 0)


def near_subjects(now: datetime) -> list[NearSubjects]:
    """How many budgets of single users and keys are nearly or wholly spent, by the limit that their last call met."""
    everyone = {"archived": False, "plan": None, "search": "", "earliest": (now - timedelta(days=2)).date()}
    with connection.cursor() as cursor:
        cursor.execute(_SUBJECTS, _calendars(now) | everyone)
        return [NearSubjects(*row) for row in cursor]


def _calendars(now: datetime) -> dict[str, Any]:
    calendars = []
    with connection.cursor() as cursor:
        cursor.execute(_CALENDARS, {"now": now})
        for zone, billing_day, pinned, first, through in cursor:
            payer = SimpleNamespace(timezone=zone, pinned_date=None, billing_day=billing_day)
            payer.pinned_month_first, payer.pinned_month_through = first, through
            today = pinned or days.billing_day(payer, now).date
            month = months.billing_month(payer, today)
            calendars.append(
                {"timezone": zone, "billing_day": billing_day, "pinned": pinned, "first": first, "through": through}
                | {"today": today, "week": today - timedelta(today.weekday())}
                | {"month": month.first, "month_last": month.last}
            )
    return {
        "now": now,
        "todays": list({each["today"] for each in calendars}),
        "calendars": msgspec.json.encode(calendars).decode(),
    }
