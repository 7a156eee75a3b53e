"""Deleting old detail. Totals, the audit log and whatever is open or waits for a decision all stay."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Count, Exists, OuterRef, QuerySet

from governance.ledger import ids
from governance.ledger.integrity import hold_sums
from governance.ledger.models import Alert, Checkpoint, Counter, Hold, Run, RunEvent, UnpricedModel
from tenants import audit, clock
from tenants.errors import invalid
from tenants.lock import ledger_lock

MIN_KEEP_DAYS = 3  # A hold may last a day, and a billing day two.
MAX_KEEP_DAYS = 10_000
ROWS_PER_ROUND = 2000  # Agents wait while the lock is held.
RUNS_PER_ROUND = 200


class Pruned(NamedTuple):
    holds: int
    runs: int
    alerts: int


# A run's totals shrink as its holds go, so that `verify` balances between any two rounds.
_FOLD = f"""
WITH gone AS (
    DELETE FROM ledger_hold WHERE id = ANY (%s::uuid[]) RETURNING *
), corrections AS (
    DELETE FROM ledger_correction WHERE hold_id = ANY (ARRAY(SELECT id FROM gone))
), quarters AS (
    UPDATE ledger_quartertotal q SET pruned_usd = coalesce(pruned_usd, 0) + part.usd FROM (
        SELECT {hold_sums.QUARTER} AS starts_at, sum(cost_usd) AS usd FROM gone GROUP BY 1
    ) part WHERE q.starts_at = part.starts_at
), runs AS (
    UPDATE ledger_run r SET steps = r.steps - part.steps, tokens = r.tokens - coalesce(part.tokens, 0),
        spent_usd = r.spent_usd - part.spent_usd
    FROM (SELECT run_id, {hold_sums.OF_A_RUN} FROM gone GROUP BY 1) part WHERE r.id = part.run_id
), folded AS (
    INSERT INTO ledger_prunedtotal AS t ({hold_sums.KEYS}, {", ".join(hold_sums.SUMS)})
    {hold_sums.of_holds("gone")}
    ON CONFLICT ({hold_sums.KEYS}) DO UPDATE SET {", ".join(f"{c} = t.{c} + excluded.{c}" for c in hold_sums.SUMS)}
) SELECT count(*) FROM gone
"""


class _Interrupted(Exception):
    pass


def prune(*, actor: str, keep_days: int, go_on: Callable[[], bool] = lambda: True) -> Pruned:
    """What ended more than `keep_days` ago: holds, runs with their traces and checkpoints, and acknowledged alerts."""
    if not MIN_KEEP_DAYS <= keep_days <= MAX_KEEP_DAYS:
        raise invalid({"keep_days": f"Keep from {MIN_KEEP_DAYS} to {MAX_KEEP_DAYS:,} days."})
    pruning = _Pruning(keep_days, go_on)
    with suppress(_Interrupted):
        pruning.run()
    total = Pruned(pruning.holds, pruning.runs, pruning.alerts)
    if any(total):
        audit.record(actor=actor, action="detail.prune", target=f"older than {keep_days} days", after=total._asdict())
    return total


class _Pruning:
    """Rows are found without the lock: what has ended stays ended, and the fold reads each charge as it then is."""

    def __init__(self, keep_days: int, go_on: Callable[[], bool]) -> None:
        self.holds = self.runs = self.alerts = 0
        self._before, self._go_on = clock.now() - timedelta(days=keep_days), go_on

    def run(self) -> None:
        ended = {"id__lt": ids.new_id(self._before), "ended_at__lt": self._before}
        self._fold(Hold.objects.filter(run=None, **ended))
        still_holds = Exists(Hold.objects.filter(run=OuterRef("id"), state="open"))
        old_runs = Run.objects.filter(~still_holds, active_at__lt=self._before, **ended)
        for run_ids in self._rounds(old_runs, RUNS_PER_ROUND):
            self._drop_runs(run_ids)
        # No budget reads these again, and reports read the totals.
        for found in self._rounds(Counter.objects.filter(last__lt=self._before.date())):
            with ledger_lock():
                Counter.objects.filter(id__in=found).delete()
        for found in self._rounds(UnpricedModel.objects.filter(asked_at__lt=self._before)):
            with ledger_lock():
                UnpricedModel.objects.filter(pk__in=found, asked_at__lt=self._before).delete()
        old_alerts = Alert.objects.filter(acknowledged_at__lt=self._before)
        for found in self._rounds(old_alerts.exclude(deliveries__state="pending")):
            Alert.objects.filter(id__in=found).delete()
            self.alerts += len(found)

    def _drop_runs(self, run_ids: list[Any]) -> None:
        # In the order of ids, the holds of one run come straight from an index. Those of many are sorted each round.
        sizes = Hold.objects.filter(run__in=run_ids).values("run").annotate(size=Count("*"))
        for large in list(sizes.filter(size__gt=ROWS_PER_ROUND).values_list("run", flat=True)):
            self._fold(Hold.objects.filter(run=large))
        self._fold(Hold.objects.filter(run__in=run_ids))
        for found in self._rounds(RunEvent.objects.filter(run__in=run_ids)):
            RunEvent.objects.filter(id__in=found).delete()
        Checkpoint.objects.filter(run__in=run_ids).delete()
        with ledger_lock(), connection.cursor() as cursor:
            cursor.execute("DELETE FROM ledger_run WHERE id = ANY (%s::uuid[])", [run_ids])
            self.runs += cursor.rowcount

    def _fold(self, holds: QuerySet[Hold]) -> None:
        for found in self._rounds(holds):
            with ledger_lock(), connection.cursor() as cursor:
                cursor.execute(_FOLD, [found])
                self.holds += cursor.fetchone()[0]

    def _rounds(self, rows: QuerySet[Any], most: int | None = None) -> Iterator[list[Any]]:
        keys = rest = rows.order_by("pk").values_list("pk", flat=True)
        while found := list(rest[: most or ROWS_PER_ROUND]):
            if not self._go_on():
                raise _Interrupted
            yield found
            rest = keys.filter(pk__gt=found[-1])
