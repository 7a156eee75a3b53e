"""What would keep a resumed run from going on: its claim and its next call, tried against the real rules."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from governance.ledger import rules
from governance.ledger.holds import offers
from governance.ledger.holds.offers import Situation
from governance.ledger.holds.quotes import Order, Unpriced
from governance.pricing.cost import Ask
from tenants.errors import Problem
from tenants.money import ZERO


class LastCall(NamedTuple):
    model: str
    provider: str | None
    asked_model: str | None  # If it was moved from another.
    gateway: bool | None


def every_obstacle(here: Situation, last: LastCall | None) -> list[Problem]:
    """Each one once. `here.run` is the run as it would be after its claim."""
    assert here.run
    orders = []
    if refused := here.run.refused_call:
        orders.append(order := msgspec.convert(refused["order"], Order))
        if order.model and order.swappable and refused.get("gateway"):
            last = LastCall(order.model, order.provider, None, gateway=True)
    # Any further step takes at least this, on the model that the run was moved to or else the one that it last called.
    model = (here.run.model, None) if here.run.model else (last.model, last.provider) if last and not orders else None
    orders.append(Order(*model, Ask(1, 1, "none")) if model else Order(usd=ZERO))
    found = [obstacle for order in orders for obstacle in _of_call(here, order)]
    if claim := rules.refuse_start((), here.spender.standings(here.limits.slug)):  # Each call has met the switches.
        found.append(claim)
    if here.run.model and last and last.gateway:
        try:
            offers.require_same_maker(here.working, last.asked_model or last.model, here.run.model, last.provider)
        except Problem as problem:
            found.append(problem)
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
