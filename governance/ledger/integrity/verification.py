"""Recompute every total from the holds, in one snapshot, while the ledger goes on serving."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.db import connection, transaction

from governance.ledger.integrity import hold_sums

PAGES_PER_CHUNK = 8192
MAX_LISTED = 50  # Of each kind.


class Report(NamedTuple):
    holds: int
    mismatches: list[str]


# Each chunk of the table is read once, in storage order, and summed three ways.
_PARTS = {
    "day_parts": f"""SELECT {hold_sums.OF_HOLDS}, count(*) AS holds,
        coalesce(sum(amount_usd) FILTER (WHERE state = 'open'), 0) AS held_usd
        FROM ledger_hold WHERE {{chunk}} GROUP BY 1, 2, 3, 4, 5, 6""",
    "quarter_parts": f"""SELECT {hold_sums.QUARTER} AS starts_at, sum(cost_usd) AS spent_usd
        FROM ledger_hold WHERE {{chunk}} GROUP BY 1""",
    "run_parts": """SELECT run_id AS id, count(*) FILTER (WHERE tool IS NULL AND embedding IS NULL) AS steps,
        sum(input_tokens + output_tokens) AS tokens, sum(cost_usd) AS spent_usd,
        sum(held_input_tokens + held_output_tokens) FILTER (WHERE state = 'open') AS held_tokens,
        sum(amount_usd) FILTER (WHERE state = 'open') AS held_usd
        FROM ledger_hold WHERE {chunk} AND run_id IS NOT NULL GROUP BY 1""",
}
_PRUNED = [
    f"INSERT INTO day_parts SELECT {hold_sums.KEYS}, {', '.join(hold_sums.SUMS)}, 0, 0 FROM ledger_prunedtotal",
    "INSERT INTO quarter_parts SELECT starts_at, pruned_usd FROM ledger_quartertotal WHERE pruned_usd IS NOT NULL",
]
_SUMS = ", ".join(hold_sums.SUMS)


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
        ("scope", "date"),
        ("spent_usd", "held_usd"),
        """SELECT tenant_id, date, spent_usd, held_usd FROM day_parts
        UNION ALL SELECT '*', global_date, spent_usd, held_usd FROM day_parts""",
    ),
    Check(
        "usage",
        "ledger_usagetotal",
        ("scope", "date", "feature", "model", "provider"),
        hold_sums.SUMS,
        f"""SELECT tenant_id, date, feature_id, model, provider, {_SUMS} FROM day_parts
        UNION ALL SELECT '*', date, feature_id, model, provider, {_SUMS} FROM day_parts""",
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
        cursor.execute("SELECT coalesce(sum(holds), 0) FROM day_parts")
        report = Report(int(cursor.fetchone()[0]), [])
        for done, check in enumerate(_CHECKS, len(starts) + 1):
            cursor.execute(_differences(check))
            report.mismatches.extend(line for row in cursor.fetchall() for line in _describe(check, row))
            progress(done, len(starts) + len(_CHECKS))
        cursor.execute(f"DROP TABLE {', '.join(_PARTS)}")
    return report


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
