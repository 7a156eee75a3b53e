"""Deleting old detail. Totals, the audit log and whatever is open or waits for a decision all stay."""

from datetime import timedelta
from itertools import count
from typing import Any, NamedTuple

from django.db import connection

from governance.ledger import entries, ids
from tenants import audit, clock
from tenants.errors import invalid
from tenants.lock import ledger_lock

MIN_KEEP_DAYS = 3  # A hold may last a day, and a billing day two.
MAX_KEEP_DAYS = 10_000
HOLDS_PER_ROUND = 2000  # Agents wait while the lock is held.
RUNS_PER_ROUND = 200


class Pruned(NamedTuple):
    holds: int
    runs: int


# A run goes with all its holds, so its own totals can be checked for as long as it exists.
_OLD_RUNS = """
SELECT id, steps FROM ledger_run WHERE id < %(before_id)s AND ended_at < %(before)s AND active_at < %(before)s
AND NOT EXISTS (SELECT FROM ledger_hold WHERE run_id = ledger_run.id AND state = 'open') ORDER BY id LIMIT %(runs)s
"""
_OLD_HOLDS = """
SELECT id FROM ledger_hold WHERE id < %(before_id)s AND run_id IS NULL AND ended_at < %(before)s
ORDER BY id LIMIT %(holds)s
"""
_FOLD = f"""
WITH gone AS (
    DELETE FROM ledger_hold WHERE id = ANY (%(hold_ids)s::uuid[]) OR run_id = ANY (%(run_ids)s::uuid[]) RETURNING *
), corrections AS (
    DELETE FROM ledger_correction WHERE hold_id = ANY (ARRAY(SELECT id FROM gone))
), quarters AS (
    UPDATE ledger_quartertotal q SET pruned_usd = coalesce(pruned_usd, 0) + part.usd FROM (
        SELECT {entries.QUARTER} AS starts_at, sum(cost_usd) AS usd FROM gone GROUP BY 1
    ) part WHERE q.starts_at = part.starts_at
), folded AS (
    INSERT INTO ledger_prunedtotal AS t ({entries.KEYS}, {", ".join(entries.SUMS)})
    SELECT {entries.OF_HOLDS} FROM gone GROUP BY 1, 2, 3, 4, 5, 6
    ON CONFLICT ({entries.KEYS}) DO UPDATE SET {", ".join(f"{c} = t.{c} + excluded.{c}" for c in entries.SUMS)}
) SELECT count(*) FROM gone
"""
_OF_A_RUN = {"ledger_runevent": "run_id", "ledger_repeat": "run_id", "ledger_checkpoint": "run_id", "ledger_run": "id"}


def prune(*, actor: str, keep_days: int, rounds: int | None = None) -> Pruned:
    """Holds, and ended runs with their traces and checkpoints, that have not changed for `keep_days`."""
    if not MIN_KEEP_DAYS <= keep_days <= MAX_KEEP_DAYS:
        raise invalid({"keep_days": f"Keep from {MIN_KEEP_DAYS} to {MAX_KEEP_DAYS:,} days."})
    total = Pruned(0, 0)
    for done in count(1):
        pruned = _one_round(keep_days)
        total = Pruned(total.holds + pruned.holds, total.runs + pruned.runs)
        if not any(pruned) or done == rounds:
            break
    if any(total):
        audit.record(actor=actor, action="detail.prune", target=f"older than {keep_days} days", after=total._asdict())
    return total


def _one_round(keep_days: int) -> Pruned:
    with connection.cursor() as cursor:
        # Found without the lock: what has ended stays ended, and the fold reads each charge as it then is.
        before = clock.now() - timedelta(days=keep_days)
        old: dict[str, Any] = {
            "before": before,
            "before_id": ids.new_id(before),
            "runs": RUNS_PER_ROUND,
            "holds": HOLDS_PER_ROUND,
        }
        cursor.execute(_OLD_HOLDS, old)
        hold_ids = [row[0] for row in cursor.fetchall()]
        cursor.execute(_OLD_RUNS, old)
        run_ids, steps = [], 0
        for run_id, its_steps in cursor.fetchall():
            if steps < HOLDS_PER_ROUND:
                run_ids.append(run_id)
                steps += its_steps
        if not (hold_ids or run_ids):
            return Pruned(0, 0)
        with ledger_lock():
            cursor.execute(_FOLD, {"hold_ids": hold_ids, "run_ids": run_ids})
            holds = cursor.fetchone()[0]
            for table, column in _OF_A_RUN.items():
                cursor.execute(f"DELETE FROM {table} WHERE {column} = ANY (%s::uuid[])", [run_ids])
    return Pruned(holds, len(run_ids))
