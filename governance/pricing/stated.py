"""The cost that some providers write into their usage objects."""

from decimal import Decimal
from typing import Any

from tenants.money import MAX_USD, ZERO, rounded

# Other providers' `cost` fields are in credits, in another currency, or always zero.
KINDS_THAT_STATE_THEIR_BILL = frozenset({"openrouter", "perplexity", "x-ai"})
XAI_TICKS_PER_USD = 10**10


def stated_usd(usage: dict[str, Any]) -> Decimal | None:
    """Only OpenRouter has free models, so the others' zero means that they have not counted."""
    cost, ticks = usage.get("cost"), usage.get("cost_in_usd_ticks")
    if type(cost) is dict:  # Perplexity
        return _amount(cost.get("total_cost")) or None
    if ticks is not None:
        return _amount(ticks, XAI_TICKS_PER_USD) or None
    usd = _amount(cost)
    if usd is None or not usage.get("is_byok"):
        return usd
    # With the customer's own key, `cost` is only OpenRouter's fee. The model's host sends its own bill.
    details = usage.get("cost_details")
    upstream = _amount(details.get("upstream_inference_cost")) if type(details) is dict else None
    return None if upstream is None else usd + upstream


def _amount(value: object, per_usd: int = 1) -> Decimal | None:
    if type(value) not in (int, float, Decimal):
        return None
    amount = Decimal(str(value))
    return rounded(amount / per_usd) if amount.is_finite() and ZERO <= amount <= MAX_USD * per_usd else None
