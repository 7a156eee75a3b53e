"""What a call with no final usage may have used: its hold, less whatever the reply showed that it did not use."""

from governance.gateway.bound import Bound
from governance.gateway.meters import Meter
from governance.ledger.engine.rows import HoldState
from governance.pricing.usage import Usage

IN_TRANSIT_TOKENS = 200  # Made by the provider before it heard that the call was closed.


def estimate(hold: HoldState, bound: Bound, meter: Meter, reported: Usage | None) -> Usage | None:
    """`reported` is the usage so far. None charges the hold."""
    if reported and meter.failed and not (meter.visible_bytes or meter.hidden):
        return reported
    used = bound if meter.tools_started is None or meter.missed else bound.with_tool_uses(meter.tools_started)
    input_tokens, output_tokens = hold.held_input_tokens or 0, hold.held_output_tokens or 0
    fewer_passes = used.turns < bound.turns
    if bound.others or bound.audio or used.fills_context or (used.turns and (bound.unseen or not fewer_passes)):
        if not (reported and meter.failed):
            return None
        reported.output_tokens = max(reported.output_tokens, output_tokens)
        return reported

    if fewer_passes:
        if used.output_cap is None:
            used.output_cap = output_tokens
        used.input_tokens = reported.input_tokens if reported else used.input_tokens
        order = used.order(hold.provider or "")
        assert order.ask
        output_tokens = order.ask.output_tokens
        if bound.unseen:  # Each pass was held as a whole context.
            input_tokens //= bound.turns + 1
        else:
            input_tokens = order.ask.input_tokens + (order.margin_if_swapped if hold.model != bound.model else 0)

    if meter.failed_before_output:
        output_tokens = 0
    elif meter.visible_bytes and not (meter.hidden or bound.hides_output or used.turns):
        visible = meter.visible_bytes + bound.predicted_tokens + IN_TRANSIT_TOKENS * bound.choices
        output_tokens = min(visible, output_tokens)
    elif not (reported or fewer_passes):
        return None

    usage = reported or Usage(0, 0, tier=bound.tier, speed=bound.speed, geo=bound.geo)
    if used.turns or not reported:
        _add_input(usage, input_tokens - usage.input_tokens, bound.cache_write)
    usage.output_tokens = max(usage.output_tokens, output_tokens)
    usage.searches, usage.file_searches = used.searches, used.file_searches
    return usage


def _add_input(usage: Usage, tokens: int, cache_write: str) -> None:
    """At the rate at which it was held."""
    usage.input_tokens += tokens
    usage.cache_write_tokens += 0 if cache_write == "none" else tokens
    usage.cache_write_1h_tokens += tokens if cache_write == "1h" else 0
