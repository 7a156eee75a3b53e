"""From what a reply showed to the command that settles its hold."""

from typing import Any

from governance.gateway import kinds
from governance.gateway.bound import Bound
from governance.gateway.estimates import can_estimate, estimate
from governance.gateway.meters import Meter
from governance.ledger.commands.settle import Settle
from governance.ledger.engine.rows import HoldState
from governance.pricing.catalog import Upstream
from governance.pricing.names import MAX_NAME_LENGTH
from governance.pricing.stated import KINDS_THAT_STATE_THEIR_BILL
from governance.pricing.usage import Usage, drawing, read_usage
from tenants.errors import Problem
from tenants.fields import storable
from tenants.money import ZERO

TOKENS_OF_AN_IMAGE = 4160  # A square one of high quality, for a reply that does not count them.


class Tally:
    """What a reply has shown of its cost, once it has ended."""

    def __init__(self, bound: Bound, meter: Meter, provider: Upstream) -> None:
        self.bound, self.meter, self.provider = bound, meter, provider
        self.usage = usage = self._reported()
        # A stream's early count has no output yet, and some services never send a later one.
        is_early = usage and meter.visible_bytes and not (usage.output_tokens or usage.stated_usd or meter.came_whole)
        self.is_final = usage is not None and meter.final and not is_early
        self.is_unbilled = usage is None and meter.failed and not meter.has_output

    @property
    def lacks_input(self) -> bool:
        """Whether an estimate is coming that would rest on a guess about the input."""
        return self.usage is None and not self.is_unbilled and can_estimate(self.bound, self.meter)

    def settlement(self, hold: HoldState, trouble: str | None, counted: int | None = None) -> Settle:
        """`trouble` says why the reply ended early, if it did. `counted` is the provider's count of the input."""
        bound, meter = self.bound, self.meter
        settle = Settle(hold_id=hold.id, run_id=hold.run_id, failed=meter.failed)
        if self.is_unbilled:
            settle.usd, settle.usage = ZERO, Usage(0, 0)
        elif self.is_final:
            may_run_tools = bound.open_ended is not None and not bound.has_open_input
            settle.usage, settle.omits_a_fee = self.usage, may_run_tools and meter.may_omit_a_fee()
        elif self.usage and meter.failed and not meter.has_output:
            settle.usage = self.usage
        else:
            settle.estimated, settle.note = True, trouble or "The provider reported no usage."
            if can_estimate(bound, meter):
                speed = kinds.of(self.provider).tokens_per_s
                settle.usage = estimate(hold, bound, meter, self.usage, counted=counted, tokens_per_s=speed)
        if settle.usage:
            settle.model, settle.tier = _text(meter.reply.model), _text(meter.reply.service_tier)
            settle.provider_chose = not (bound.others or bound.open_ended)
        if meter.failed:
            settle.note = "The provider reported an error in its reply."
        return settle

    def _reported(self) -> Usage | None:
        bound, meter, reply = self.bound, self.meter, self.meter.reply
        has_tools = reply.tool_usage and type(reply.usage) is dict
        try:
            usage = read_usage(reply.usage | {"tool_usage": reply.tool_usage} if has_tools else reply.usage)
        except Problem:
            return None
        if usage is None:
            return None
        if self.provider.kind not in KINDS_THAT_STATE_THEIR_BILL:
            usage.stated_usd = None
        if not (usage.total_input_tokens or usage.total_output_tokens) and usage.stated_usd is None:
            return None  # Some services fill in zeros where they have not counted.
        if bound.searches and not (has_tools or usage.searches):
            usage.searches = meter.searches()
        if bound.file_searches:
            usage.file_searches = usage.file_searches or meter.file_searches()
        if bound.open_ended and not usage.parts and (images := meter.images()):
            usage.parts = (drawing(0, images * TOKENS_OF_AN_IMAGE),)
        return usage


def _text(value: Any) -> str | None:
    return storable(value[:MAX_NAME_LENGTH]) if value and type(value) is str else None
