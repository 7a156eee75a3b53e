"""A reserve from the gateway, whose bound on the input is loose until the provider has counted it.

Counting costs a round trip to the provider, so the gateway first tries a token for each byte. If that is good enough,
it is granted. If a count could change the answer, the gateway is told to count and to ask again.
"""

from collections.abc import Callable
from functools import partial

from governance.ledger.commands.reserve import Reserve
from governance.ledger.holds import offers
from governance.ledger.holds.fitting import Size
from governance.ledger.holds.offers import Offer, Situation
from governance.ledger.holds.quotes import Order
from governance.ledger.refusals import Refusal
from governance.pricing.catalog import Upstream
from tenants.errors import Problem


class TooLoose(Problem):
    """A loose bound does not fit with room to spare. Nothing was recorded: tighten it and ask again."""

    def __init__(self, upstream: Upstream | None) -> None:
        super().__init__("conflict", "The bound on this call must be tightened.")
        self.upstream = upstream


class Doubtful(Problem):
    """A final refusal that rests on a guess. Nothing was recorded, and the run goes on."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.code, refusal.detail)


class LooseReserve(Reserve, kw_only=True):
    loose: bool = False  # The provider has not been asked to count yet.
    uncounted: bool = False  # With `loose`: the order leaves out some input, so it may be refused but not granted.
    least_at: Callable[[Size], Order]  # The call if every guess about its size turns out as low as it can.

    def offer(self, here: Situation) -> Offer:
        offer = super().offer(here)
        if offer.refusal and offer.refusal.about_size:
            assert self.slack
            least = self.least_at(self.slack.sizes(here.limits).smallest)
            # The provider is not asked to count a call that would be refused with no input at all.
            if self.loose and _would_do(here, least.at_its_least(), offer.refusal):
                raise TooLoose(here.upstream)
            if offer.refusal.final and _would_do(here, least, offer.refusal):
                raise Doubtful(offer.refusal)
        elif self.loose and not offer.refusal and (self.uncounted or self._count_could_help(here, offer)):
            raise TooLoose(here.upstream)
        return offer

    def _count_could_help(self, here: Situation, offer: Offer) -> bool:
        """A cap that had to be lowered anyway, and is still the usual one or more, is not worth the wait."""
        if offer.squeezed_by:
            return True
        if offer.obstacle and not next(offers.on_each_model(here, self.order.at_its_least())).refusal:
            return True
        smallest = partial(self.smallest_order, here)
        observers = offers.would_refuse(here, offer, smallest)
        if observers and len(offers.would_refuse(here, offer, lambda: smallest().at_its_least())) < len(observers):
            return True
        left, last_step = offers.outlook(here, offer, smallest)
        return last_step and left.steps != 0


def _would_do(here: Situation, smaller: Order, refusal: Refusal) -> bool:
    """Whether the smaller order would get a better answer than this refusal."""
    least = offers.best_offer(here, smaller).refusal
    return least is None or (refusal.final and not least.final)
