"""The SQL that loads and stores budgets and counters. The rules of `statements` hold here too."""

from governance.ledger.engine import sql
from governance.ledger.engine.budget_rows import BudgetState, CounterState, Past, PlanState, Seed, SubjectState
from tenants import daily_limits
from tenants.models import GLOBAL

_BUDGETS = sql.select(BudgetState, "tenants_budget")
_COUNTER = ", ".join(sql.columns(CounterState, without=("tenant_id", "subject", "place", "marks_as_loaded")))
_DAY = "'day', date, date, '', '', spent_usd, held_usd, limit_usd, alerted, place"
_CHANGING = "spent_usd, held_usd, limit_usd, alerted"
_REST_OF_A_COUNTERS_KEY = ("last", "first", "period", "feature", "model")
_EARLIEST_TODAY = "(SELECT (spendbrake_now() AT TIME ZONE 'UTC' - interval '12 hours')::date)"  # In any zone.


def _array(select: str) -> str:
    return f"ARRAY(SELECT r FROM ({select}) r)"


def _with_day(subjects: str, dates: str) -> str:
    """To follow FROM: the subjects as `s`, and the latest such day total of each as `day`."""
    return f"""({subjects} OFFSET 0) s LEFT JOIN LATERAL (
        SELECT *, ctid AS place FROM ledger_daytotal WHERE s.subject = '' AND payer = s.tenant_id AND {dates}
        ORDER BY date DESC LIMIT 1) day ON true"""


def _counters(dates: str) -> str:
    whose = f"tenant_id = s.tenant_id AND subject = s.subject AND {dates}"
    counters = sql.newest_of_each("ledger_counter", _COUNTER, whose, _REST_OF_A_COUNTERS_KEY)
    return f"""ARRAY(SELECT json_build_array({_COUNTER}, place) FROM {counters}
        UNION ALL SELECT json_build_array({_DAY}) WHERE place IS NOT NULL)"""


def _subjects(named: str, budgets: str) -> str:
    """`named` selects a tenant and a subject."""
    since = "coalesce(day.date, s.earliest)"
    return f"""SELECT s.tenant_id, s.subject, {_array(f"{_BUDGETS} WHERE {budgets}")} AS budgets, {since} AS since,
        {_counters(f"last >= {since}")} AS counters
        FROM {_with_day(f"SELECT *, {_EARLIEST_TODAY} AS earliest FROM ({named}) named", "date >= s.earliest")}"""


INSTALLATION = _subjects(f"SELECT '{GLOBAL}' AS tenant_id, '' AS subject", "per = 'all'")

_OF_A_USER = "s.subject ^@ 'user:'"
_USER = "substr(s.subject, 6)"
_THIS_USERS = f'tenant_id = s.tenant_id AND "user" BETWEEN {_USER} AND {_USER}'  # See `sql.newest`.


def _open_holds(columns: str, condition: str) -> str:
    return f"""SELECT {columns} FROM ledger_hold WHERE state = 'open' AND {condition} ORDER BY tenant_id, "user" """


def _held(condition: str) -> str:
    columns = "feature_id, coalesce(granted_model, model, ''), 0, amount_usd"
    return f"({_open_holds(columns, condition)})"


# Knowing this spares a new user's first call a second round trip.
_UNUSED = f"""{_OF_A_USER} AND cardinality(counters) = 0
    AND (SELECT 1 FROM ledger_usertotal WHERE payer = s.tenant_id AND "user" = {_USER} ORDER BY date DESC LIMIT 1)
        IS NULL
    AND ({_open_holds("1", _THIS_USERS)} LIMIT 1) IS NULL
"""


def _spenders(source: str) -> sql.Load:
    """The plans and the subjects of the calls in `source`, which selects a tenant, a user and a key's id."""
    plans = f"""SELECT slug, allowed_models, {_array(f"{_BUDGETS} WHERE plan_id = p.slug")} AS budgets
        FROM tenants_plan p WHERE slug = ANY (ARRAY(
            SELECT plan_id FROM tenants_tenant WHERE slug = ANY (ARRAY(SELECT tenant_id FROM spenders))))"""
    named = """SELECT DISTINCT tenant_id COLLATE "C", subject COLLATE "C"
        FROM spenders, unnest(ARRAY['', 'user:' || "user", 'key:' || key_id]) subject
        WHERE tenant_id IS NOT NULL AND subject IS NOT NULL"""
    own = "tenant_id = s.tenant_id AND subject = s.subject"
    subjects = f"SELECT *, {_UNUSED} AS unused FROM ({_subjects(named, own)} OFFSET 0) s"
    return (
        f"""WITH spenders (tenant_id, "user", key_id) AS MATERIALIZED ({source})
        SELECT json_build_array(({sql.rows(plans)}), ({sql.rows(subjects)}))""",
        sql.flattening(tuple[list[PlanState], list[SubjectState]]),
    )


_ASKED = """SELECT k->>0 AS tenant_id, k->>1 AS subject, (k->>2)::date AS first, (k->>3)::date AS last
    FROM json_array_elements($1) k"""
_OF_ALL = f"s.tenant_id = '{GLOBAL}'"
_OF_A_TENANT_OR_KEY = f"NOT {_OF_ALL} AND NOT {_OF_A_USER} AND s.subject IN ('', 'key:' || key_id)"
_IN_PERIOD = "BETWEEN s.first AND s.last"
_SPENT = "SELECT feature, coalesce(nullif(granted_model, ''), model), spent_usd, 0"
_SO_FAR = f"""SELECT s.first AS date, feature, model, sum(spent_usd) AS spent_usd, sum(held_usd) AS held_usd FROM (
    SELECT feature, model, spent_usd, 0 AS held_usd FROM ledger_sharedtotal WHERE {_OF_ALL} AND date {_IN_PERIOD}
    UNION ALL {_held(f"{_OF_ALL} AND global_date {_IN_PERIOD}")}
    UNION ALL {_SPENT} FROM ledger_usagetotal WHERE {_OF_A_TENANT_OR_KEY} AND payer = s.tenant_id AND date {_IN_PERIOD}
    UNION ALL {_held(f"{_OF_A_TENANT_OR_KEY} AND tenant_id = s.tenant_id AND date {_IN_PERIOD}")}
    UNION ALL {_SPENT} FROM ledger_usertotal
        WHERE {_OF_A_USER} AND payer = s.tenant_id AND "user" = {_USER} AND date {_IN_PERIOD}
    UNION ALL {_held(f"{_OF_A_USER} AND {_THIS_USERS} AND date {_IN_PERIOD}")}
) parts GROUP BY feature, model"""

LOADS: dict[str, sql.Load] = {
    # Each is given as a tenant, a user and a key's id.
    "spenders": _spenders("SELECT k->>0, k->>1, (k->>2)::int8 FROM json_array_elements($1) k"),
    # Each is given as a key's digest, and the tenant and the user that its request named.
    "spenders_of_keys": _spenders(
        """SELECT coalesce(a.tenant_id, k->>1), coalesce(a."user", k->>2), a.id FROM json_array_elements($1) k,
        LATERAL (SELECT id, tenant_id, "user" FROM tenants_apikey WHERE digest = k->>0 LIMIT 1) a"""
    ),
    "spenders_of_runs": _spenders(sql.by_id('SELECT tenant_id, "user", key_id FROM ledger_run')),
    "spenders_of_holds": _spenders(sql.by_id('SELECT tenant_id, "user", key_id FROM ledger_hold')),
    "past_counters": sql.load(
        Past,
        f"""SELECT tenant_id, subject, {_counters("last >= s.last AND first <= s.first")} AS counters
        FROM {_with_day(_ASKED, "date BETWEEN s.first AND s.last")}""",
    ),
    "seeds": sql.load(Seed, f"SELECT s.*, {_array(_SO_FAR)} AS moves FROM ({_ASKED} OFFSET 0) s"),
}

# A row stays at the place where the batch loaded it, since only the lock's holder writes.
_MOVE = """t SET spent_usd = given.spent_usd, held_usd = given.held_usd
    FROM json_to_recordset($1) arrays (place tid[], spent_usd numeric[], held_usd numeric[]),
        unnest(arrays.place, arrays.spent_usd, arrays.held_usd) given (place, spent_usd, held_usd)
    WHERE t.ctid = given.place"""
_REWRITE = """t SET spent_usd = given.spent_usd, held_usd = given.held_usd, limit_usd = given.limit_usd,
        alerted = given.alerted
    FROM json_to_recordset($1) given (place tid, spent_usd numeric, held_usd numeric, limit_usd numeric, alerted text[])
    WHERE t.ctid = given.place"""

_OBSERVED_KEY = "budget_id, tenant_id, subject, date"
_OBSERVED = f"SELECT {_OBSERVED_KEY}, 1, amount_usd FROM json_populate_recordset(NULL::ledger_observedtotal, $1)"
STORES = {
    "add_counters": sql.insert("ledger_counter", sql.columns(CounterState, without=("place", "marks_as_loaded"))),
    "add_days": f"""INSERT INTO ledger_daytotal (payer, date, {_CHANGING})
        SELECT tenant_id, first, {_CHANGING} FROM json_populate_recordset(NULL::ledger_counter, $1)""",
    "move_counters": f"UPDATE ledger_counter {_MOVE}",
    "move_days": f"UPDATE ledger_daytotal {_MOVE}",
    "rewrite_counters": f"UPDATE ledger_counter {_REWRITE}",
    "rewrite_days": f"UPDATE ledger_daytotal {_REWRITE}",
    "add_observed": sql.writing(
        sql.additions("ledger_observedtotal", _OBSERVED_KEY, ("calls", "amount_usd"), _OBSERVED)
    ),
    "add_daily_limits": daily_limits.adding("json_to_recordset($1) given (slug text, daily_limit_usd numeric)"),
}
