"""What a stream with no final usage has used, judged by what it showed and how long it ran."""

import math

from governance.gateway.bound import Bound
from governance.gateway.meters import Meter
from governance.ledger.engine.rows import HoldState
from governance.pricing.usage import MAX_COUNT, Usage

BYTES_PER_TOKEN = 3  # Prose has about four.
IN_TRANSIT_TOKENS = 200  # Made by the provider before it heard that the call was closed.


def can_estimate(bound: Bound, meter: Meter) -> bool:
    """If not, the hold is all that is known. A provider goes on with a plain call, and bills it, when we hang up."""
    if not bound.stream or meter.came_whole or bound.audio or bound.has_open_input:
        return False
    if meter.tools_started is None or meter.missed:
        return not (bound.turns or bound.others or bound.open_ended)
    return not (meter.tools_started and (bound.fills_context or bound.open_ended))


def estimate(
    hold: HoldState, bound: Bound, meter: Meter, so_far: Usage | None, *, counted: int | None, tokens_per_s: int
) -> Usage:
    """`so_far` is what the stream has reported, and `counted` the provider's later count of the input."""
    started = meter.tools_started or 0
    used = bound.with_tool_uses(started)
    most_output = hold.held_output_tokens or 0
    if bound.cap_is_per_turn:
        most_output = most_output * (used.turns + 1) // (bound.turns + 1)
    output = most_output if meter.missed else min(_output(bound, meter, tokens_per_s), most_output)

    usage = so_far or Usage(0, 0, tier=bound.tier, speed=bound.speed, geo=bound.geo)
    one_pass = usage.input_tokens or min(counted or MAX_COUNT, _held_for_one_pass(hold, bound))
    # Each further pass reads the input again, with the results and the output of those before it.
    added = used.turns * (used.turns + 1) // 2 * used.result_tokens + used.turns * output
    all_passes = min(one_pass * (used.turns + 1) + added, max(hold.held_input_tokens or 0, one_pass))
    _add_input(usage, all_passes - usage.input_tokens, bound.cache_write)
    usage.output_tokens = max(usage.output_tokens, output)
    usage.searches, usage.file_searches = used.searches, used.file_searches
    usage.parts += tuple(
        Usage(one_pass * calls, min(other.output_tokens * calls, output), model=other.model)
        for other in bound.others
        if (calls := min(other.consulted or 1, started))
    )
    usage.stated_usd, usage.lacks_output = None, False
    return usage


def _output(bound: Bound, meter: Meter, tokens_per_s: int) -> int:
    seen = max(math.ceil(meter.visible_bytes / BYTES_PER_TOKEN), meter.visible_pieces)
    all_shown = meter.visible_bytes and not (meter.hidden or bound.hides_output)
    unseen = 0 if all_shown else math.ceil(meter.unseen_s * tokens_per_s)
    return seen + (bound.predicted_tokens + unseen + IN_TRANSIT_TOKENS) * bound.choices


def _held_for_one_pass(hold: HoldState, bound: Bound) -> int:
    if bound.unseen:  # Each pass was held as a whole context.
        return (hold.held_input_tokens or 0) // (bound.turns + 1)
    return bound.input_tokens if hold.model == bound.model else bound.most_input_tokens


def _add_input(usage: Usage, tokens: int, cache_write: str) -> None:
    """At the plain rate, which lies between a cache's read and its usual write. A long-lived write costs double."""
    usage.input_tokens += tokens
    if cache_write == "1h":
        usage.cache_write_tokens += tokens
        usage.cache_write_1h_tokens += tokens
