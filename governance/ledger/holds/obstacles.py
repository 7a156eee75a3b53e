"""What would keep a resumed run from going on: its claim and its next call, tried against the real rules."""

from collections.abc import Iterator

import msgspec

from governance.ledger import rules
from governance.ledger.holds import offers
from governance.ledger.holds.offers import Situation
from governance.ledger.holds.quotes import Order, Unpriced
from governance.pricing.cost import Ask
from tenants.errors import Problem
from tenants.money import ZERO

Model = tuple[str, str | None]  # With its provider.


def every_obstacle(here: Situation, last_model: Model | None) -> list[Problem]:
    """Each one once. `here.run` is the run as it would be after its claim."""
    assert here.run
    orders = [msgspec.convert(here.run.refused_call["order"], Order)] if here.run.refused_call else []
    # Any further step takes at least this, on the model that the run was moved to or else the one that it last called.
    model = (here.run.model, None) if here.run.model else None if orders else last_model
    orders.append(Order(*model, Ask(1, 1, "none")) if model else Order(usd=ZERO))
    found = [obstacle for order in orders for obstacle in _of_call(here, order)]
    if claim := rules.refuse_start((), here.spender.standings(here.limits.slug)):  # Each call has met the switches.
        found.append(claim)
    distinct: dict[str, Problem] = {}
    for each in found:
        distinct.setdefault(f"{each.code} {each.extra.get('switch')} {each.extra.get('budget')}", each)
    return list(distinct.values())


def _of_call(here: Situation, order: Order) -> Iterator[Problem]:
    try:
        offer = offers.best_offer(here, order)
    except Unpriced:  # Such a call stops no run.
        return
    except Problem as problem:
        yield problem
    else:
        yield from (each for each in offers.refusals_of(here, order, offer.quote, offer.budgets) if each.final)
