"""Deleting old detail. Totals, the audit log and whatever is open or waits for a decision all stay."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import accumulate, takewhile
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection

from governance.ledger import ids
from governance.ledger.integrity import hold_sums
from governance.ledger.models import Counter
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
SELECT id, (SELECT count(*) FROM ledger_hold WHERE run_id = ledger_run.id) FROM ledger_run
WHERE id > %(after)s AND id < %(before_id)s AND ended_at < %(before)s AND active_at < %(before)s
AND NOT EXISTS (SELECT FROM ledger_hold WHERE run_id = ledger_run.id AND state = 'open') ORDER BY id LIMIT %(most)s
"""
_OLD_HOLDS = """
SELECT id FROM ledger_hold WHERE id > %(after)s AND id < %(before_id)s AND run_id IS NULL AND ended_at < %(before)s
ORDER BY id LIMIT %(most)s
"""
_FOLD = f"""
WITH gone AS (
    DELETE FROM ledger_hold WHERE id = ANY (%(hold_ids)s::uuid[]) OR run_id = ANY (%(run_ids)s::uuid[]) RETURNING *
), corrections AS (
    DELETE FROM ledger_correction WHERE hold_id = ANY (ARRAY(SELECT id FROM gone))
), quarters AS (
    UPDATE ledger_quartertotal q SET pruned_usd = coalesce(pruned_usd, 0) + part.usd FROM (
        SELECT {hold_sums.QUARTER} AS starts_at, sum(cost_usd) AS usd FROM gone GROUP BY 1
    ) part WHERE q.starts_at = part.starts_at
), folded AS (
    INSERT INTO ledger_prunedtotal AS t ({hold_sums.KEYS}, {", ".join(hold_sums.SUMS)})
    {hold_sums.of_holds("gone")}
    ON CONFLICT ({hold_sums.KEYS}) DO UPDATE SET {", ".join(f"{c} = t.{c} + excluded.{c}" for c in hold_sums.SUMS)}
) SELECT count(*) FROM gone
"""
_OF_A_RUN = {"ledger_runevent": "run_id", "ledger_checkpoint": "run_id", "ledger_run": "id"}


def prune(*, actor: str, keep_days: int, go_on: Callable[[], bool] = lambda: True) -> Pruned:
    """Holds, and runs with their traces and checkpoints, that ended more than `keep_days` ago."""
    if not MIN_KEEP_DAYS <= keep_days <= MAX_KEEP_DAYS:
        raise invalid({"keep_days": f"Keep from {MIN_KEEP_DAYS} to {MAX_KEEP_DAYS:,} days."})
    total = Pruned(0, 0)
    for hold_ids, run_ids in takewhile(lambda _: go_on(), _rounds(clock.now() - timedelta(days=keep_days))):
        with ledger_lock(), connection.cursor() as cursor:
            cursor.execute(_FOLD, {"hold_ids": hold_ids, "run_ids": run_ids})
            total = Pruned(total.holds + cursor.fetchone()[0], total.runs + len(run_ids))
            for table, column in _OF_A_RUN.items():
                cursor.execute(f"DELETE FROM {table} WHERE {column} = ANY (%s::uuid[])", [run_ids])
    _drop_old_counters(keep_days, go_on)
    if any(total):
        audit.record(actor=actor, action="detail.prune", target=f"older than {keep_days} days", after=total._asdict())
    return total


def _drop_old_counters(keep_days: int, go_on: Callable[[], bool]) -> None:
    """Those of periods that ended that long ago. No budget reads them again, and reports read the totals."""
    old = Counter.objects.filter(last__lt=clock.now().date() - timedelta(days=keep_days)).order_by("id")
    after = 0
    while go_on() and (found := list(old.filter(id__gt=after).values_list("id", flat=True)[:HOLDS_PER_ROUND])):
        with ledger_lock():
            Counter.objects.filter(id__in=found).delete()
        after = found[-1]


def _rounds(before: datetime) -> Iterator[tuple[list[Any], list[Any]]]:
    """Found without the lock: what has ended stays ended, and the fold reads each charge as it then is."""
    old: dict[str, Any] = {"before": before, "before_id": ids.new_id(before), "after": UUID(int=0)}
    while holds := _found(_OLD_HOLDS, old | {"most": HOLDS_PER_ROUND}):
        yield [row[0] for row in holds], []
        old["after"] = holds[-1][0]
    old["after"] = UUID(int=0)
    while runs := _found(_OLD_RUNS, old | {"most": RUNS_PER_ROUND}):
        holds_before = accumulate((row[1] for row in runs), initial=0)
        run_ids = [row[0] for row, taken in zip(runs, holds_before, strict=False) if taken < HOLDS_PER_ROUND]
        yield [], run_ids
        old["after"] = run_ids[-1]


def _found(query: str, values: dict[str, Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return list(cursor.fetchall())
