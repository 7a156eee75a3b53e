"""Where a provider does more, or other, than a request says. A hold allows for both."""

import functools
import re

from governance.pricing.rates import Rates

# Names that a provider answers with another of its models. The gateway learns more of them from replies.
SERVED_AS = {
    ("deepseek", "deepseek-chat"): "deepseek-v4-flash",
    ("deepseek", "deepseek-reasoner"): "deepseek-v4-flash",
}
# The output cap of these covers only the answer, at whichever provider they are bought.
REASONS_PAST_ITS_CAP = re.compile(r"\bgrok-(?!2|3(?!-mini))(?!.*non-reasoning)|sonar-deep-research")
UNCAPPED_REASONING_TOKENS = 16_000  # An allowance: nothing in a request limits it.


def usually_served_as(rates: Rates) -> str | None:
    return SERVED_AS.get((rates.provider, rates.model))


@functools.lru_cache(maxsize=4096)
def uncapped_tokens(model: str) -> int:
    return UNCAPPED_REASONING_TOKENS if REASONS_PAST_ITS_CAP.search(model) else 0
