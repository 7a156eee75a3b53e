"""What a call is charged, from what its reply says. docs/charges.md states these rules for operators."""

from decimal import Decimal
from typing import NamedTuple

from governance.ledger.engine.rows import HoldState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.holds.charges import Ending
from governance.pricing.cost import Rates, charge
from governance.pricing.names import provider_id
from governance.pricing.stated import KINDS_THAT_STATE_THEIR_BILL
from governance.pricing.usage import Usage
from tenants.money import ZERO

DISCOUNT_TIERS = frozenset({"flex", "batch"})


class Reported(NamedTuple):
    usage: Usage
    model: str | None
    tier: str | None
    estimated: bool  # The counts are a guess.
    omits_a_fee: bool
    provider_chose: bool


def for_amount(working: WorkingSet, hold: HoldState, state: str, usd: Decimal, *, estimated: bool) -> Ending:
    rates = _rates(working, hold, hold.model)
    discount = rates.discount_percent if rates and usd == hold.amount_usd else ZERO
    return Ending(state, usd, estimated, model=rates.model if rates else None, discount_percent=discount)


def listed_name(working: WorkingSet, hold: HoldState) -> str | None:
    """Every charge goes under its row's name, or a model's spellings would split the reports."""
    rates = _rates(working, hold, hold.model)
    return rates.model if rates else None


def for_usage(working: WorkingSet, hold: HoldState, reported: Reported) -> tuple[Ending, str | None]:
    """Also the model that the reply named, if the charge needed a price for it and there is none."""
    usage = reported.usage
    asked, named = _rates(working, hold, hold.model), _rates(working, hold, reported.model)
    if asked and named and named.id is None:  # A free provider may name a priced model by the path of its file.
        named = asked
    # A deployment's reply names its base model, whose list price is not what the operator pays.
    rates = asked if named is None or (asked and asked.own_name and not named.own_name) else named
    stated = usage.stated_usd if usage.stated_usd is not None and _states_its_bill(working, hold) else None
    if usage.lacks_output and stated is None and not _has_no_output(hold, rates):
        return for_amount(working, hold, "settled", hold.amount_usd, estimated=True), None

    ending = Ending("settled", hold.amount_usd, True, usage.total_input_tokens, usage.total_output_tokens)
    ending.reported = not reported.estimated
    ending.cached_tokens = sum(part.cache_read_tokens for part in (usage, *usage.parts))
    names = (reported.model, usage.model, *(part.model for part in usage.parts))
    ending.models_used = [each.model for name in names if (each := _rates(working, hold, name))]
    if rates:
        ending.model, ending.price_id = rates.model, rates.id
    if asked and reported.provider_chose:  # This raises everyone's holds, so no caller may bring it about.
        is_other = rates is not None and rates.id != asked.id
        working.catalog.note_served(asked, hold.provider, reported.model if is_other else None)
    if stated is not None:
        ending.usd, ending.estimated = stated, reported.estimated
        return ending, None
    unpriced = reported.model if named is None else None
    if rates:
        # Unless the reply says otherwise, the tier that was asked for was served. A discount must be confirmed.
        tier = reported.tier or (None if hold.tier in DISCOUNT_TIERS & rates.tiers.keys() else hold.tier)
        ending.usd, exact = charge(
            rates, usage, tier=tier, rates_of=lambda model: _rates(working, hold, model), dearest=bool(unpriced)
        )
        ending.discount_percent = rates.discount_percent
        ending.estimated = reported.estimated or reported.omits_a_fee or not exact
    return ending, unpriced


def _rates(working: WorkingSet, hold: HoldState, model: str | None) -> Rates | None:
    if not model:
        return None
    return working.rates(model, hold.provider, hold.created_at) or working.rates(model, None, hold.created_at)


def _states_its_bill(working: WorkingSet, hold: HoldState) -> bool:
    slug = (hold.provider or "").lower()
    upstream = working.upstream(slug)
    return (upstream.kind if upstream else provider_id(slug)) in KINDS_THAT_STATE_THEIR_BILL


def _has_no_output(hold: HoldState, rates: Rates | None) -> bool:
    """As an embedding has none: it was held without any, or its row has no rate for any."""
    return hold.held_output_tokens == 0 or bool(rates and not any(cards[0].output for cards in rates.tiers.values()))
