"""Bounds on the rows that an agent can add at no cost, where no budget stops it.

They are counted in each process's memory, so that no call pays for a look-up. Forgetting one only renews it.
"""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

from governance.ledger import refusals
from governance.ledger.engine.rows import HoldState, RunState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.refusals import Refusal

FREE_CALLS = 100_000  # For each run, with one more for each second of its age.
FREE_BELOW_USD = Decimal("0.0000001")  # Five tokens of the cheapest embedding.
NAMES_A_DAY = 1000  # Of each kind, for each tenant.
ALWAYS_NAMED_USD = Decimal("0.01")
OTHER = "(other)"
NO_MODEL = "-"  # What an amount or a tool was granted on, once its charge has a model.
MOST_REMEMBERED = 20_000


@dataclass(slots=True)
class _Count:
    calls: int = 0


@lru_cache(maxsize=MOST_REMEMBERED)
def _free_calls(_run_id: str) -> _Count:
    return _Count()


@lru_cache(maxsize=MOST_REMEMBERED)
def names_seen(_tenant: str, _day: date, _kind: str) -> set[str]:
    return set()


def refuse_free_calls(run: RunState, now: datetime) -> Refusal | None:
    made = _free_calls(run.id).calls
    if made >= FREE_CALLS and made >= (allowed := FREE_CALLS + int((now - run.started_at).total_seconds())):
        return refusals.too_many_free_calls(allowed, made)
    return None


def count_grant(hold: HoldState) -> None:
    if hold.run_id and _counts_when_granted(hold):
        _free_calls(hold.run_id).calls += 1


def count_ending(hold: HoldState) -> None:
    """A call that the gateway saw a provider serve is real work, even if the provider is free."""
    is_free = (hold.cost_usd or 0) < FREE_BELOW_USD and not (hold.gateway and hold.tokens)
    if hold.run_id and is_free and not _counts_when_granted(hold):
        _free_calls(hold.run_id).calls += 1


def _counts_when_granted(hold: HoldState) -> bool:
    """Its agent need never end it."""
    return hold.amount_usd < FREE_BELOW_USD and not hold.gateway


def fold_names(working: WorkingSet, hold: HoldState, cost_usd: Decimal) -> None:
    """Each name makes rows in totals that are never pruned. Those past the allowance are charged under OTHER."""

    def is_over(kind: str, name: str) -> bool:
        seen = names_seen(hold.tenant_id, working.shared_today.date, kind)
        if len(seen) < NAMES_A_DAY:
            seen.add(name)
        return name not in seen

    if cost_usd >= ALWAYS_NAMED_USD:
        return
    if hold.tool and is_over("tool", hold.tool):
        hold.model, hold.granted_model = OTHER, NO_MODEL
    # A free provider takes any model's name. Money that is held must stay under the name that its budgets go by.
    elif hold.model and not (hold.price_id or hold.amount_usd) and is_over("model", hold.model):
        hold.asked_model, hold.model, hold.granted_model = hold.asked_model or hold.model, OTHER, None
    is_configured = hold.gateway or working.catalog.provider(hold.provider or "")
    if hold.provider and not is_configured and is_over("provider", hold.provider):
        hold.provider = OTHER
