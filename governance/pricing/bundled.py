"""Keeps the bundled prices in step with the installed genai-prices."""

from datetime import datetime
from importlib import metadata

from governance.pricing.models import Bundle, Price
from governance.pricing.selectors import in_force
from governance.pricing.storage import COLUMNS, insert_prices
from tenants import audit
from tenants.lock import ledger_lock

# Raise this when `conversion` would make other rows from the same release.
CONVERSION = 3
COMPARED = [column for column in COLUMNS if not column.startswith("effective_")]

Timelines = dict[tuple[str, str], list[tuple[datetime, Price | None]]]


def sync_bundled() -> bool:
    """Import the installed release unless that has been done; says whether it did."""
    version = f"{metadata.version('genai-prices')}/{CONVERSION}"
    if Bundle.objects.filter(version=version).exists():
        return False
    from governance.pricing import conversion  # noqa: PLC0415 - it loads genai-prices, which most starts must not.

    return store_bundle(version=version, timelines=conversion.timelines(), url_patterns=conversion.url_patterns())


def store_bundle(*, version: str, timelines: Timelines, url_patterns: list[list[str]]) -> bool:
    with ledger_lock() as now:
        previous = Bundle.objects.values_list("version", flat=True).first()
        if previous == version:  # Another node got here first.
            return False
        if previous:
            timelines = _changes(timelines, now)
        prices = [price for timeline in timelines.values() for price in _dated(timeline)]
        insert_prices(prices)
        Bundle.objects.update_or_create(pk=1, defaults={"version": version, "url_patterns": url_patterns})
        if previous:
            before, after = {"version": previous}, {"version": version, "rows_added": len(prices)}
            audit.record(actor="system", action="price.upgrade", target="genai-prices", before=before, after=after)
    return True


def _changes(timelines: Timelines, now: datetime) -> Timelines:
    """What to add from now on. Ends the prices that the release no longer has, and drops those only announced."""
    bundled = Price.objects.filter(source=Price.Source.BUNDLED)
    bundled.filter(effective_from__gt=now).delete()
    bundled.filter(effective_until__gt=now).update(effective_until=None)
    current = {(price.provider, price.model): price for price in in_force(now).filter(source=Price.Source.BUNDLED)}
    changes: Timelines = {}
    for key in sorted(timelines.keys() | current.keys()):
        timeline, stored = timelines.get(key, []), current.get(key)
        wanted = next((price for start, price in reversed(timeline) if start <= now), None)
        changes[key] = [(start, price) for start, price in timeline if start > now]
        if not _same(stored, wanted):
            changes[key].insert(0, (now, wanted))
        if stored and changes[key] and changes[key][0][1] is None:
            bundled.filter(pk=stored.pk).update(effective_until=changes[key][0][0])
    return changes


def _same(stored: Price | None, wanted: Price | None) -> bool:
    if stored is None or wanted is None:
        return stored is wanted
    return audit.snapshot(stored, COMPARED) == audit.snapshot(wanted, COMPARED)


def _dated(timeline: list[tuple[datetime, Price | None]]) -> list[Price]:
    prices: list[Price] = []
    for start, price in timeline:
        if price:
            price.effective_from = start
            prices.append(price)
        elif prices:
            prices[-1].effective_until = start
    return prices
