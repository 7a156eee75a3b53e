"""Recompute every total from the holds, in one snapshot, while the ledger goes on serving."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.db import connection, transaction

from governance.ledger.budgets.matching import covers_model
from governance.ledger.integrity import hold_sums

PAGES_PER_CHUNK = 8192
MAX_LISTED = 50  # Of each kind.


class Report(NamedTuple):
    holds: int
    mismatches: list[str]


# Each chunk of the table is read once, in storage order, and summed three ways.
_PARTS = {
    "day_parts": hold_sums.of_holds("ledger_hold WHERE {chunk}", with_open=True),
    "quarter_parts": f"""SELECT {hold_sums.QUARTER} AS starts_at, sum(cost_usd) AS spent_usd
        FROM ledger_hold WHERE {{chunk}} GROUP BY 1""",
    "run_parts": f"""SELECT run_id AS id, {hold_sums.OF_A_RUN},
        sum(held_input_tokens + held_output_tokens) FILTER (WHERE state = 'open') AS held_tokens,
        sum(amount_usd) FILTER (WHERE state = 'open') AS held_usd
        FROM ledger_hold WHERE {{chunk}} AND run_id IS NOT NULL GROUP BY 1""",
}
_PRUNED = [
    f"INSERT INTO day_parts SELECT {hold_sums.KEYS}, {', '.join(hold_sums.SUMS)}, 0, 0 FROM ledger_prunedtotal",
    "INSERT INTO quarter_parts SELECT starts_at, pruned_usd FROM ledger_quartertotal WHERE pruned_usd IS NOT NULL",
]
_USAGE = ", ".join(hold_sums.USAGE)
_USAGE_KEYS = ("payer", "date", "feature", "model", "provider", "plan", "key_id", "granted_model")
_BY_TENANT = "tenant_id, date, feature_id, model, provider, plan, key_id, granted_model"
_COUNTED_MODEL = "coalesce(nullif(granted_model, ''), model)"
_SHARED_USD = "spent_usd - unconfirmed_usd"
# What each subject drew, for the counters that cover it.
_DRAWN = f"""
SELECT tenant_id, subject, date, feature_id, {_COUNTED_MODEL} AS model, prepaid, spent_usd, held_usd
FROM day_parts, unnest(ARRAY['', 'user:' || nullif("user", ''), 'key:' || nullif(key_id, 0)]) subject
UNION ALL SELECT '*', '', global_date, feature_id, {_COUNTED_MODEL}, false, {_SHARED_USD}, held_usd FROM day_parts"""
_PREPAID = """SELECT tenant_id, limit_usd FROM tenants_budget
WHERE tenant_id IS NOT NULL AND (per, period, feature, model, mode) = ('tenant', 'prepaid', '', '', 'enforce')"""
_COUNTER_KEYS = ("tenant_id", "subject", "period", "first", "last", "feature", "model")


class Check(NamedTuple):
    name: str
    stored: str
    keys: tuple[str, ...]
    values: tuple[str, ...]
    recomputed: str  # Selects the keys and then the values, in any number of parts.


_CHECKS = [
    Check(
        "day",
        "ledger_daytotal",
        ("payer", "date"),
        ("spent_usd", "held_usd"),
        f"""SELECT tenant_id, date, spent_usd, held_usd FROM day_parts
        UNION ALL SELECT '*', global_date, {_SHARED_USD}, held_usd FROM day_parts""",
    ),
    Check(
        "counter",
        "ledger_counter",
        _COUNTER_KEYS,
        ("spent_usd", "held_usd"),
        f"""SELECT {", ".join(f"c.{key}" for key in _COUNTER_KEYS)}, d.spent_usd, d.held_usd
        FROM ledger_counter c JOIN ({_DRAWN}) d USING (tenant_id, subject)
        WHERE d.date BETWEEN c.first AND c.last AND (c.period <> 'credit' OR d.prepaid)
        AND c.feature IN ('', d.feature_id) AND (c.model = '' OR (d.model, c.model) IN (TABLE model_names))""",
    ),
    Check(
        "shared spend",
        "ledger_sharedtotal",
        ("date", "feature", "model"),
        ("spent_usd",),
        f"SELECT global_date, feature_id, {_COUNTED_MODEL}, {_SHARED_USD} FROM day_parts",
    ),
    Check(
        "month",
        "ledger_monthtotal",
        ("payer", "month"),
        ("spent_usd",),
        "SELECT tenant_id, date - extract(day FROM date)::int + 1, spent_usd FROM day_parts",
    ),
    Check(
        "credit",
        f"({_PREPAID})",
        ("tenant_id",),
        ("limit_usd",),
        f"SELECT tenant_id, usd FROM tenants_credit JOIN ({_PREPAID}) prepaid USING (tenant_id)",
    ),
    Check(
        "usage",
        "ledger_usagetotal",
        _USAGE_KEYS,
        hold_sums.USAGE,
        f"""SELECT {_BY_TENANT}, {_USAGE} FROM day_parts
        UNION ALL SELECT '*', date, feature_id, model, provider, plan, 0, '', {_USAGE} FROM day_parts""",
    ),
    Check(
        "user's usage",
        "ledger_usertotal",
        (*_USAGE_KEYS, '"user"'),
        hold_sums.USAGE,
        f'SELECT {_BY_TENANT}, "user", {_USAGE} FROM day_parts',
    ),
    Check("quarter hour", "ledger_quartertotal", ("starts_at",), ("spent_usd",), "TABLE quarter_parts"),
    Check("run", "ledger_run", ("id",), ("steps", "tokens", "spent_usd", "held_tokens", "held_usd"), "TABLE run_parts"),
]


def verify(progress: Callable[[int, int], object] = lambda _done, _total: None) -> Report:
    outermost = not connection.in_atomic_block
    with transaction.atomic(), connection.cursor() as cursor:
        if outermost:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        cursor.execute("SET LOCAL work_mem = '256MB'")
        cursor.execute("SELECT pg_relation_size('ledger_hold') / current_setting('block_size')::int")
        starts = range(0, cursor.fetchone()[0], PAGES_PER_CHUNK)
        for name, select in _PARTS.items():
            cursor.execute(f"CREATE TEMP TABLE {name} AS {select.format(chunk='false')}")
        for done, start in enumerate(starts):
            progress(done, len(starts) + len(_CHECKS))
            chunk = f"ctid >= '({start},0)' AND ctid < '({start + PAGES_PER_CHUNK},0)'"
            for name, select in _PARTS.items():
                cursor.execute(f"INSERT INTO {name} {select.format(chunk=chunk)}")
        for statement in _PRUNED:
            cursor.execute(statement)
        _name_models(cursor)
        cursor.execute("SELECT coalesce(sum(holds), 0) FROM day_parts")
        report = Report(int(cursor.fetchone()[0]), [])
        for done, check in enumerate(_CHECKS, len(starts) + 1):
            cursor.execute(_differences(check))
            report.mismatches.extend(line for row in cursor.fetchall() for line in _describe(check, row))
            progress(done, len(starts) + len(_CHECKS))
        cursor.execute(f"DROP TABLE model_names, {', '.join(_PARTS)}")
    return report


def _name_models(cursor: Any) -> None:
    """Each model that was granted, with each model of a counter that covers it."""
    cursor.execute("SELECT DISTINCT model FROM ledger_counter WHERE model <> ''")
    names = [name for (name,) in cursor.fetchall()]
    cursor.execute(f"SELECT DISTINCT {_COUNTED_MODEL} FROM day_parts")
    pairs = [(model, name) for (model,) in cursor.fetchall() for name in names if covers_model(name, model)]
    cursor.execute(
        "CREATE TEMP TABLE model_names AS SELECT * FROM unnest(%s::text[], %s::text[]) names (model, name)",
        [[model for model, _ in pairs], [name for _, name in pairs]],
    )


def _differences(check: Check) -> str:
    keys, values = ", ".join(check.keys), ", ".join(check.values)
    stored, recomputed = (", ".join(f"coalesce({side}.{v}, 0)" for v in check.values) for side in "sr")
    sums = ", ".join(f"sum({value}) AS {value}" for value in check.values)
    return f"""
        SELECT {keys}, {stored}, {recomputed} FROM {check.stored} s
        FULL JOIN (SELECT {keys}, {sums} FROM ({check.recomputed}) parts ({keys}, {values}) GROUP BY {keys}) r
        USING ({keys}) WHERE ({stored}) <> ({recomputed}) LIMIT {MAX_LISTED}"""


def _describe(check: Check, row: tuple[Any, ...]) -> list[str]:
    keys, values = row[: len(check.keys)], row[len(check.keys) :]
    where = " ".join("global" if key == "*" else str(key) for key in keys if key)
    return [
        f"{check.name} {where}: {name} is {stored}, but the entries add up to {recomputed}"
        for name, stored, recomputed in zip(check.values, values, values[len(check.values) :], strict=False)
        if stored != recomputed
    ]
