"""What the ledger can offer a caller for an order. Nothing here changes anything, so it may be asked many times."""

from msgspec import Struct

from governance.ledger import rules
from governance.ledger.access.callers import Caller
from governance.ledger.engine.rows import Limits, RepeatState, RunState, ScopeState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds.quotes import Order, Quote, quote, switch_names
from governance.ledger.refusals import Budget, Refusal
from governance.pricing.catalog import Upstream
from governance.pricing.cost import Rates
from tenants.errors import Problem

MONEY_OF_THE_RUN = ("run_budget", "call_budget")


class Situation(Struct):
    """Who is reserving, and under which limits."""

    working: WorkingSet
    caller: Caller
    tenant: ScopeState
    run: RunState | None
    limits: Limits
    days: list[Budget]
    upstream: Upstream | None  # Only at the gateway.
    repeats: list[tuple[str, RepeatState]] = []  # By tool, with this request's calls counted.


class Offer(Struct):
    quote: Quote
    refusal: Refusal | None
    obstacle: Refusal | None  # What the order met as it was given, before any downgrade.
    fallback: Quote | None


def best_offer(here: Situation, order: Order) -> Offer:
    asked, fallback = quotes(here, order)
    obstacle = verdict(here, order, asked)
    if fallback and obstacle and obstacle.code in MONEY_OF_THE_RUN:
        return Offer(fallback, verdict(here, order, fallback), obstacle, fallback)
    return Offer(asked, obstacle, obstacle, fallback)


def outlook(here: Situation, offer: Offer) -> tuple[rules.Remaining, bool]:
    """What is left once the offer is taken, and whether that makes it the run's last step."""
    left = rules.remaining(here.days[0], here.run, here.limits, offer.quote.call)
    return left, all(rules.is_last_step(left, each.call) for each in (offer.quote, offer.fallback) if each)


def quotes(here: Situation, order: Order) -> tuple[Quote, Quote | None]:
    """For the model to call, and for the one to downgrade to."""
    working = here.working
    asked = quote(working, order, here.limits, here.run.model if here.run else None)
    moved = here.upstream and order.model and asked.model != order.model
    if moved and order.model and _makers_differ(working.rates(order.model, order.provider, working.now), asked.rates):
        raise Problem(
            "invalid",
            f"This run was moved to {asked.model}, but {order.model} is another maker's, and the gateway "
            "does not translate. Stop the run, and resume it on a model from the same maker.",
            param="model",
        )
    if not (here.run and here.limits.on_limit == "downgrade" and order.swappable):
        return asked, None
    try:
        fallback = quote(working, order, here.limits, here.limits.fallback_model)
    except Problem:
        return asked, None
    return asked, None if here.upstream and _makers_differ(asked.rates, fallback.rates) else fallback


def verdict(here: Situation, order: Order, quoted: Quote) -> Refusal | None:
    working, call = here.working, quoted.call
    for tool, repeat in here.repeats:
        if repeat.count > call.repeats:
            call.repeated_tool, call.repeats = tool, repeat.count
    switches = working.engaged(here.tenant.slug, here.limits.slug, switch_names(quoted.model, quoted.rates))
    for other, _ in order.also:
        switches += working.engaged(None, None, switch_names(other, working.rates(other, None, working.now)))
    return rules.verdict(rules.every_refusal(call, switches, here.run, here.limits, here.days, working.now))


def _makers_differ(*rates: Rates | None) -> bool:
    """The gateway does not translate, so it cannot move a call to another maker's model."""
    return len({each.provider for each in rates if each and each.provider}) > 1
