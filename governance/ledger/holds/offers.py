"""What the ledger can offer a caller for an order. Nothing here changes anything, so it may be asked many times."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from governance.ledger import refusals, rules
from governance.ledger.access.callers import Caller
from governance.ledger.budgets import matching
from governance.ledger.budgets.spenders import Spender
from governance.ledger.budgets.standing import BudgetStanding
from governance.ledger.engine.rows import Limits, PayerState, RunState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds import fitting
from governance.ledger.holds.fitting import Size, Sizes, Slack
from governance.ledger.holds.quotes import Order, Quote, quote, switch_names
from governance.ledger.refusals import Refusal
from governance.ledger.runs.tool_calls import Standing
from governance.pricing.catalog import Upstream
from governance.pricing.cost import Rates
from tenants.errors import Problem

MONEY_OF_THE_RUN = ("run_budget", "call_budget")


class Situation(Struct):
    """Who is reserving, and under which limits."""

    working: WorkingSet
    caller: Caller
    tenant: PayerState
    run: RunState | None
    limits: Limits
    spender: Spender
    upstream: Upstream | None  # Only at the gateway.
    stopped: RunState | None = None  # If `run` only stands in for this one: see `budget_stops`.
    standing: Standing = Standing()  # The run's progress, with what this request brings.


class Offer(Struct):
    """One order on one model, and the rules' verdict on it."""

    order: Order
    quote: Quote
    budgets: list[BudgetStanding]  # Those that apply to it.
    refusal: Refusal | None
    # Only for a call that did not fit as it was asked:
    obstacle: Refusal | None = None  # What it met.
    squeezed_by: Refusal | None = None  # What kept it from its usual size too.
    size: Size | None = None
    lowered: dict[str, Any] | None = None


def best_offer(here: Situation, order: Order, slack: Slack | None = None) -> Offer:
    """As asked if that fits. Else shrunk, or on the feature's cheaper model. Else the refusal of its smallest form."""
    first = _fitted(here, order, slack, here.run.model if here.run else None)
    downgrades = _calls_for_a_downgrade(first.squeezed_by) or _calls_for_a_downgrade(first.refusal)
    if not (downgrades and (cheaper := _cheaper_model(here, first))):
        return first
    second = _fitted(here, order, slack, cheaper)
    second.obstacle, second.squeezed_by = first.obstacle, first.squeezed_by
    return first if second.refusal and not first.refusal else second


def outlook(here: Situation, offer: Offer, smallest: Callable[[], Order]) -> tuple[rules.Remaining, bool]:
    """What is left once the offer is taken, and whether no form of another such call would fit the run."""
    left = rules.remaining(offer.budgets, here.run, here.limits, offer.quote.call)
    if not rules.is_last_step(left, offer.quote.call):
        return left, False
    return left, all(rules.is_last_step(left, another.quote.call) for another in on_each_model(here, smallest()))


def would_refuse(here: Situation, granted: Offer, smallest: Callable[[], Order]) -> list[BudgetStanding]:
    """The observing budgets that would have refused the call, and not just had it shrunk or downgraded."""
    short = [each for each in granted.budgets if not each.enforces and rules.lacks_room(each, granted.quote.call.usd)]
    if not short:
        return []
    least = weigh(here, smallest(), granted.quote.model)
    cheaper = _cheaper_model(here, least)
    downgraded = weigh(here, least.order, cheaper) if cheaper else least

    def refuses(observer: BudgetStanding, offer: Offer) -> bool:
        applies = any(each.budget is observer.budget for each in offer.budgets)
        return applies and rules.lacks_room(observer, offer.quote.call.usd)

    return [each for each in short if refuses(each, least) and (not each.budget.model or refuses(each, downgraded))]


def on_each_model(here: Situation, order: Order) -> Iterator[Offer]:
    """The order as it is, on the run's model and then on the one that it may be downgraded to."""
    yield (first := weigh(here, order, here.run.model if here.run else None))
    if cheaper := _cheaper_model(here, first):
        yield weigh(here, order, cheaper)


def weigh(here: Situation, order: Order, instead: str | None) -> Offer:
    """`instead` replaces the order's model."""
    working = here.working
    quoted = quote(working, order, here.limits, instead)
    if here.upstream and order.model and quoted.model and quoted.model != order.model:
        require_same_maker(working, order.model, quoted.model, order.provider)
    quoted.call.follow(here.standing)
    budgets = here.spender.standings(here.limits.slug, counted_model(quoted))
    return Offer(order, quoted, budgets, rules.verdict(refusals_of(here, order, quoted, budgets)))


def require_same_maker(working: WorkingSet, asked: str, moved_to: str, provider: str | None) -> None:
    if _makers_differ(*(working.rates(model, provider, working.now) for model in (asked, moved_to))):
        raise Problem(
            "invalid",
            f"The gateway does not translate, so it cannot move this run's calls from {asked} to {moved_to}, which is "
            "another maker's. The run has to be resumed on a model from the same maker.",
            param="model",
        )


def refusals_of(here: Situation, order: Order, quoted: Quote, budgets: list[BudgetStanding]) -> Iterator[Refusal]:
    working = here.working
    switches = working.engaged(here.tenant.slug, here.limits.slug, switch_names(quoted.model, quoted.rates))
    _require_allowed(here, quoted.model, quoted.rates)
    for (other, _), rates in zip(order.also, quoted.others, strict=True):
        _require_allowed(here, other, rates)
        switches += working.engaged(None, None, switch_names(other, rates))
    return rules.every_refusal(quoted.call, switches, here.run, here.limits, budgets, working.now)


def counted_model(quoted: Quote) -> str:
    """The name that budgets go by: its price row's, with those of the other models that it may be charged for."""
    if not quoted.others:
        return quoted.rates.model if quoted.rates else ""
    assert quoted.rates
    return matching.together([quoted.rates.model, *(rates.model for rates in quoted.others if rates.id is not None)])


def _require_allowed(here: Situation, model: str | None, rates: Rates | None) -> None:
    allowed = here.spender.allowed_models
    if model and not rules.allows_model(allowed, switch_names(model, rates)):
        raise refusals.model_not_allowed(model, here.tenant.slug, allowed or ())


def _fitted(here: Situation, order: Order, slack: Slack | None, instead: str | None) -> Offer:
    asked = weigh(here, order, instead)
    obstacle = asked.refusal
    if not (obstacle and obstacle.about_size and slack):
        asked.obstacle = asked.squeezed_by = obstacle
        return asked

    def at(size: Size) -> Offer:
        return weigh(here, slack.order_at(size), instead)

    sizes = slack.sizes(here.limits)
    size, offer = sizes.smallest, at(sizes.smallest)
    if not offer.refusal:
        size = fitting.fitted(sizes, lambda size: not at(size).refusal, _likely_cap(here, sizes, offer, asked))
        offer = at(size)
    offer.obstacle, offer.squeezed_by = obstacle, at(sizes.usual).refusal
    offer.size, offer.lowered = size, fitting.lowered(sizes.asked, size)
    return offer


def _likely_cap(here: Situation, sizes: Sizes, smallest: Offer, asked: Offer) -> int:
    """Where the money or the tokens run out, if they grow evenly with the cap."""
    least, most = smallest.quote.call, asked.quote.call
    left = rules.remaining(smallest.budgets, here.run, here.limits, None)
    limits = (
        (left.usd, least.usd, most.usd),
        (here.limits.max_call_usd, least.usd, most.usd),
        (left.tokens, least.tokens, most.tokens),
    )
    span = sizes.asked.cap - sizes.smallest.cap
    more = (span * (room - low) // (high - low) for room, low, high in limits if room is not None and high > low)
    return sizes.smallest.cap + int(min(more, default=0))


def _calls_for_a_downgrade(refusal: Refusal | None) -> bool:
    """The run's money is short, or the budget for one model is."""
    if refusal is None or not refusal.final:
        return False
    return refusal.code in MONEY_OF_THE_RUN or bool(refusal.budget and refusal.budget.budget.model)


def _cheaper_model(here: Situation, offer: Offer) -> str | None:
    if not (here.run and here.limits.on_limit == "downgrade" and offer.order.swappable):
        return None
    try:
        cheaper = quote(here.working, offer.order, here.limits, here.limits.fallback_model)
        _require_allowed(here, cheaper.model, cheaper.rates)
    except Problem:
        return None
    return None if here.upstream and _makers_differ(offer.quote.rates, cheaper.rates) else cheaper.model


def _makers_differ(*rates: Rates | None) -> bool:
    """The gateway does not translate, so it cannot move a call to another maker's model."""
    return len({each.provider for each in rates if each and each.provider}) > 1
