"""Which budgets and counters a call falls under. No I/O."""

from collections.abc import Collection, Iterable

from governance.ledger.budgets.periods import CREDIT
from governance.ledger.engine.budget_rows import BudgetState, CounterState, Move
from governance.pricing.names import common_name, common_names

# A call with an advisor or fallbacks counts for several models. Their names are stored as one, with this between them.
AND = " + "
MOST_MODELS_CHARGED = 6  # The stored name is part of the totals' keys, whose size PostgreSQL limits.


def in_force(budgets: Iterable[BudgetState]) -> list[BudgetState]:
    """Given from the least particular to the most. One that enforces replaces its like; one that observes does not."""
    slots: dict[object, BudgetState] = {}
    for budget in budgets:
        slot = (budget.per, budget.period, budget.feature, budget.model) if budget.mode == "enforce" else budget.id
        slots[slot] = budget
    return list(slots.values())


def narrows_to(narrowed: BudgetState | CounterState, feature: str, model: str) -> bool:
    return narrowed.feature in ("", feature) and (not narrowed.model or covers_model(narrowed.model, model))


def covers_model(name: str, counted: str) -> bool:
    """A model's budget also covers its dated names, and the same model at another provider."""
    return any(common_name(name) in common_names(model) for model in counted.split(AND))


def together(models: Iterable[str]) -> str:
    return AND.join(dict.fromkeys(models))


def charged_models(granted: str, used: Collection[str] | None) -> str:
    """The call's own model, and those of the others that took part. `used` is None if that is not known."""
    own, *others = granted.split(AND)
    kept = [other for other in others if used is None or any(covers_model(other, name) for name in used)]
    return together([own, *kept][:MOST_MODELS_CHARGED])


def covers(counter: CounterState, move: Move) -> bool:
    if counter.period == CREDIT:
        return move.prepaid
    return counter.first <= move.date <= counter.last and narrows_to(counter, move.feature, move.model)
