"""Money is a Decimal with twelve places, and a string on the wire."""

from decimal import ROUND_HALF_UP, Decimal

ZERO = Decimal(0)
SMALLEST_USD = Decimal("1e-12")
MAX_USD = Decimal(1_000_000_000)


def rounded(amount: Decimal) -> Decimal:
    """To twelve places. What costs anything never rounds to nothing."""
    return (amount.quantize(SMALLEST_USD, ROUND_HALF_UP) or SMALLEST_USD) if amount else ZERO


def plain(amount: Decimal) -> str:
    """Every digit that counts, at least two places and no exponent: 4.50, 0.0092."""
    whole, _, places = f"{amount:f}".partition(".")
    return f"{whole}.{places.rstrip('0'):0<2}"


def dollars(amount: Decimal) -> str:
    """For people, from $0.0004 to $12,000.00: small amounts keep their first digits."""
    size = abs(amount)
    places = 2 if size >= 1 or not size else min(12, max(4, 1 - size.adjusted()))
    whole, _, fraction = f"{size:,.{places}f}".partition(".")
    return f"{'-' if amount < 0 else ''}${whole}.{fraction.rstrip('0'):0<2}"
