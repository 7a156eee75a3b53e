"""One pass of the supervisor: find what is due, and have the ledger look at it."""

from datetime import datetime, timedelta
from typing import Any

from django.db import connection

from governance.ledger.commands.reviews import ReviewHold, ReviewRun
from governance.ledger.engine.command import Command
from governance.ledger.runs.transitions import AGENT_IDLE_S
from tenants import clock, heartbeats

MAX_PER_PASS = 1000  # Of each kind. A backlog is worked off in passes with no pause between them.

_DUE_HOLDS = "SELECT id::text FROM ledger_hold WHERE due_at <= %(now)s ORDER BY due_at LIMIT %(most)s"
# Only a sieve, so that a pass need not load every live run: the ledger decides.
_DUE_RUNS = """
SELECT r.id::text FROM ledger_run r JOIN ledger_feature f ON f.slug = r.feature_id
WHERE r.state = 'running' AND (
    r.trips_at <= %(now)s
    OR CASE WHEN r.agent_key_id IS NOT NULL OR r.session_id IS NOT NULL
       THEN r.active_at <= %(idle_since)s AND r.held_tokens = 0
       ELSE r.claimed_at + interval '1 s' * CASE WHEN r.decided ? 'deadline_s' THEN (r.decided->>'deadline_s')::int
            ELSE least(f.deadline_s, (r.tightened->>'deadline_s')::int) END <= %(now)s END
) ORDER BY r.trips_at LIMIT %(most)s
"""


def due_commands() -> list[Command[None]]:
    now = clock.now()
    heartbeats.beat("supervisor", now)
    runs: list[Command[None]] = [ReviewRun(run_id=run_id) for run_id in _ids(_DUE_RUNS, now)]
    return runs + [ReviewHold(hold_id=hold_id) for hold_id in _ids(_DUE_HOLDS, now)]


def _ids(query: str, now: datetime) -> list[str]:
    values: dict[str, Any] = {"now": now, "idle_since": now - timedelta(seconds=AGENT_IDLE_S), "most": MAX_PER_PASS}
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return [row[0] for row in cursor.fetchall()]
