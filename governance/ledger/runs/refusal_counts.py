"""Refusals that stop nothing, and so may come without end. Each kind has a bound on the rows that it adds."""

from typing import Any

from governance.ledger import ids
from governance.ledger.engine.rows import RunState
from governance.ledger.engine.working_set import WorkingSet


def trace(working: WorkingSet, run: RunState, data: dict[str, Any]) -> None:
    """One event for each reason between two steps. It has the first refusal's words, and a `count`."""
    once = ids.digest_id(run.id, str(run.generation), str(run.steps), data["reason"])
    first = {"run_id": run.id, "at": working.now, "once": once, "data": data | {"count": 0, "last_at": working.now}}
    working.changed["count_events"].setdefault(once, first)["data"]["count"] += 1


def note_unpriced(working: WorkingSet, model: str, tenant: str, feature: str, *, refused: bool) -> None:
    """A model that only a reply named is listed too, with no refusal counted."""
    first = {"model": model, "tenant": tenant, "feature": feature, "at": working.now, "today": working.now.date()}
    working.changed["add_unpriced"].setdefault((model, tenant), first | {"count": 0})["count"] += refused
