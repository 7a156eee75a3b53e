"""A run's partial work. It is written outside batches, so a large one holds up no decision."""

import json
from contextlib import suppress
from typing import Any

from django.db import DataError, connection

from governance.ledger import refusals
from governance.ledger.access.credentials import Bearer
from governance.ledger.commands.runs import ReadRun, wrong_state
from governance.ledger.engine.batch import execute
from governance.ledger.engine.rows import RunState
from governance.ledger.models import Run
from tenants.errors import Problem, invalid

MAX_BYTES = 1024 * 1024
OPEN_STATES = ("running", "stopped")

# One statement, so that a decision comes wholly before or after it and a frozen client holds no row lock. A batch that
# changes the run waits for that lock while it has the ledger's, so it is taken last, and is not a shared one, which a
# stream of saves could keep for ever. If the run has moved on, the division by zero takes the save back.
_SAVE = """
WITH saved AS (
    INSERT INTO ledger_checkpoint (run_id, data, saved_at) VALUES (%(run)s, %(data)s, spendbrake_now())
    ON CONFLICT (run_id) DO UPDATE SET data = excluded.data, saved_at = excluded.saved_at RETURNING run_id
)
SELECT 1 / count(*) FROM (
    SELECT FROM ledger_run WHERE id = (SELECT run_id FROM saved) AND state = ANY (%(states)s)
    AND generation = %(generation)s FOR NO KEY UPDATE
) run
"""


def encode(data: Any) -> bytes:
    try:
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=float)
    except ValueError:
        raise invalid({"data": "A number is out of JSON's range."}) from None
    encoded = text.encode(errors="backslashreplace")
    check_size(len(encoded))
    return encoded


def check_size(size: int, roughly: str = "") -> None:
    if size > MAX_BYTES:
        detail = f"A checkpoint holds {MAX_BYTES:,} bytes; this is {roughly}{size:,}. The last is kept."
        raise Problem("too_large", detail)


def save(*, bearer: Bearer, run: RunState, encoded: bytes) -> None:
    """For a run that the bearer may reach. A revoked credential may still save, until there is a decision."""
    generation = bearer.generation if bearer.run_id else run.generation
    if run.state in OPEN_STATES and run.generation == generation:
        with suppress(DataError), connection.cursor() as cursor:
            cursor.execute(_SAVE, {"data": encoded, "run": run.id, "states": [*OPEN_STATES], "generation": generation})
            return
    run = execute(ReadRun(run_id=run.id)).run
    raise refusals.revoked(run) if bearer.run_id else wrong_state(run, "running or stopped")


def with_metadata(run_id: str) -> tuple[bytes | None, dict[str, Any] | None]:
    """The two parts of a run that batches never load."""
    data, metadata = Run.objects.values_list("checkpoint__data", "metadata").get(id=run_id)
    return None if data is None else bytes(data), metadata
