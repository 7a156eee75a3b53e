"""The most that a call can cost, at today's prices."""

from collections.abc import Iterator
from decimal import Decimal

from msgspec import Struct, structs

from governance.ledger.engine.rows import HoldState, Limits, SwitchState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.rules import Call
from governance.pricing.cost import Ask, Rates, worst_case
from governance.pricing.names import candidates
from governance.pricing.rates import STANDARD
from governance.pricing.serving import uncapped_tokens
from tenants.errors import Problem
from tenants.money import ZERO

ASSUMED_CONTEXT_WINDOW = 2**20  # For a row that has none. Hardly any model takes more.


class Order(Struct, omit_defaults=True):
    """What a caller means to spend on: a model (with `ask`), a tool, or a plain amount."""

    model: str | None = None
    provider: str | None = None
    ask: Ask | None = None
    uncapped_choices: int = 0  # Replies with no cap of their own; each gets the feature's.
    uncapped_rereads: int = 0  # How often a server-side tool has such a reply read again as input.
    windows: int = 0  # Whole context windows of input, for what nothing else bounds.
    open_ended: str | None = None  # Names a part that has no bound at all, such as hosted code.
    margin_if_swapped: int = 0  # Input that another model's tokenizer could add to a counted prompt.
    also: list[tuple[str, Ask]] = []  # Other models that the provider may call on the way.
    tool: str | None = None
    usd: Decimal | None = None

    @property
    def swappable(self) -> bool:
        """An embedding has no output, and another model's vectors would be of no use."""
        return self.ask is not None and bool(self.ask.output_tokens or self.uncapped_choices)

    def at_its_least(self) -> Order:
        """As if counting its input were to find a single token."""
        assert self.ask
        also = [(model, structs.replace(ask, input_tokens=1)) for model, ask in self.also]
        return structs.replace(self, ask=structs.replace(self.ask, input_tokens=1), also=also, margin_if_swapped=0)


class Quote(Struct):
    call: Call
    model: str | None = None
    rates: Rates | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    note: str | None = None
    others: tuple[Rates, ...] = ()  # Of the order's `also`.


class Unpriced(Problem):
    def __init__(self, model: str) -> None:
        detail = f"The model {model!r} has no price, so it is refused. Check the name, or have an admin add a price."
        super().__init__("unknown_model", detail, model=model)


class NotAllowed(Problem):
    def __init__(self, open_ended: str, feature: str) -> None:
        super().__init__(
            "invalid",
            f"Nothing in the request bounds the cost of {open_ended}. Take it out, or have an admin set "
            f"`unbounded_call_usd` on feature {feature!r}: that amount is then held on top of each such call.",
        )


def quote(working: WorkingSet, order: Order, limits: Limits, instead: str | None = None) -> Quote:
    """`instead` replaces the order's model, where that makes sense."""
    if order.model is None or order.ask is None:
        return _fixed(working, order)
    model = instead if instead and order.swappable else order.model
    rates = _rates(working, model, order.provider)
    more_input = order.uncapped_rereads * limits.default_output_tokens
    more_input += order.margin_if_swapped if model != order.model else 0
    added_output = order.uncapped_choices * limits.default_output_tokens
    ask = _widened(order, order.ask, rates, more_input, added_output)
    usd, input_tokens, output_tokens = _most_usd(working, order, rates, ask), ask.input_tokens, ask.output_tokens
    others = tuple(_rates(working, other, order.provider) for other, _ in order.also)
    for its_rates, (_, asked) in zip(others, order.also, strict=True):
        its_ask = _widened(order, asked, its_rates, more_output=added_output)
        usd += _most_usd(working, order, its_rates, its_ask)
        input_tokens, output_tokens = input_tokens + its_ask.input_tokens, output_tokens + its_ask.output_tokens
    if order.open_ended:
        if limits.unbounded_call_usd is None:
            raise NotAllowed(order.open_ended, limits.slug)
        usd += limits.unbounded_call_usd
    call = Call(usd, input_tokens + output_tokens, embedding=is_embedding(working, order))
    return Quote(call, model, rates, input_tokens, output_tokens, others=others)


def is_embedding(working: WorkingSet, order: Order) -> bool:
    """A model call that writes nothing: it asks for no output, or its model is an embedding model."""
    if order.model is None or not order.swappable:
        return order.model is not None
    rates = working.rates(order.model, order.provider, working.now)
    return rates is not None and "embed" in rates.model and not rates.tiers[STANDARD][0].output


def switch_names(model: str | None, rates: Rates | None) -> Iterator[str]:
    """Each name under which a switch stops this model, so that no other spelling gets round it."""
    if model:
        names = {*candidates(model), *(candidates(rates.model) if rates else ())}
        yield from sorted(names)
        if rates and rates.provider:
            yield from sorted({f"{rates.provider}/{name}" for name in names} - names)


def switches_over(working: WorkingSet, hold: HoldState) -> list[SwitchState]:
    """The engaged switches that cover a call which has already been granted."""
    if not working.switches:
        return []
    rates = working.rates(hold.model, hold.provider, working.now) if hold.model else None
    return working.engaged(hold.tenant_id, hold.feature_id, switch_names(hold.model, rates))


def _rates(working: WorkingSet, model: str, provider: str | None) -> Rates:
    rates = working.rates(model, provider, working.now)
    if rates is None:
        raise Unpriced(model)
    return rates


def _most_usd(working: WorkingSet, order: Order, rates: Rates, ask: Ask) -> Decimal:
    """With the reasoning that the cap does not cover, and at the rates of the model that may answer instead."""
    if ask.output_tokens and (more := uncapped_tokens(rates.model)):
        ask = structs.replace(ask, output_tokens=ask.output_tokens + more)
    usd = worst_case(rates, ask)
    served_as = working.catalog.served_as(rates, order.provider)
    if served_as and (served := working.rates(served_as, order.provider or rates.provider, working.now)):
        return max(usd, worst_case(served, ask))
    return usd


def _widened(order: Order, ask: Ask, rates: Rates, more_input: int = 0, more_output: int = 0) -> Ask:
    input_tokens = ask.input_tokens + more_input
    if order.windows:
        input_tokens += order.windows * (rates.context_window or ASSUMED_CONTEXT_WINDOW)
    elif not (more_input or more_output):
        return ask
    return structs.replace(ask, input_tokens=input_tokens, output_tokens=ask.output_tokens + more_output)


def _fixed(working: WorkingSet, order: Order) -> Quote:
    usd = order.usd
    if order.tool is not None:
        # The caller may know that a call is dearer than the listed price, but cannot make it cheaper.
        known = [amount for amount in (usd, working.tool_usd(order.tool)) if amount is not None]
        usd = max(known, default=None)
    note = "This tool has no price, so it is free." if usd is None else None
    return Quote(Call(usd or ZERO, tool=order.tool), note=note)
