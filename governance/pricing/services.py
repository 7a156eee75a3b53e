"""Changes to prices and tool prices. Each takes the ledger lock, so it falls between two decisions."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db import transaction

from governance.pricing import selectors
from governance.pricing.models import Price, ToolPrice
from governance.pricing.selectors import in_force
from governance.pricing.storage import insert_prices
from governance.pricing.validation import PRICE_FIELDS as PRICE_FIELDS
from governance.pricing.validation import Values, assign_price, assign_scalars, require
from tenants import audit, clock
from tenants.errors import Problem, invalid
from tenants.fields import storable
from tenants.lock import ledger_lock
from tenants.models import AuditEntry

PLAUSIBLE_PER_MTOK = Decimal(1000)
MAX_IMPORT_ROWS = 50_000
RATE_FIELDS = tuple(name for name in PRICE_FIELDS if name != "effective_from")

Planned = tuple[Price, AuditEntry | None]  # No entry: that price is already in force, or scheduled.


def implausibly_high(usd_per_mtok: Decimal | None) -> bool:
    """Whether a form should ask if this rate is meant. It is allowed all the same."""
    return usd_per_mtok is not None and usd_per_mtok > PLAUSIBLE_PER_MTOK


def add_price(*, actor: str, values: Values) -> Price:
    """A new row, from now or from a future `effective_from`. The model keeps each rate that is left out."""
    with ledger_lock() as now:
        [made] = _new_prices([values], now)
        if isinstance(made, Problem):
            raise made
        old, price = made
        _entry(actor, old, price, now).save()
        price.save()
    return price


def revise_price(*, actor: str, price_id: int, values: Values) -> Price:
    """A new row with these values changed. It starts from the operator's latest, so that no earlier edit is lost."""
    with ledger_lock() as now:
        old = get_price(price_id)
        scheduled = old.effective_from > now
        if not scheduled:
            old = _overriding(old, now) or old
        price = _successor(old, max(old.effective_from, now))
        assign_price(price, values, now)
        if moved := [name for name in ("model", "provider") if getattr(price, name) != getattr(old, name)]:
            raise invalid(dict.fromkeys(moved, "This cannot be changed. Add a new price instead."))
        _entry(actor, old, price, now).save()
        price.save()
        if scheduled and old.source == Price.Source.OPERATOR:
            old.delete()
    return price


def withdraw_price(*, actor: str, price_id: int) -> None:
    """End an operator's price from now, or cancel one that has not begun."""
    with ledger_lock() as now:
        price = get_price(price_id)
        if price.source != Price.Source.OPERATOR:
            raise Problem("conflict", "A bundled price cannot be withdrawn. Override it, or switch the model off.")
        if price.effective_from > now:
            price.delete()
        elif not in_force(now).filter(pk=price.pk).update(effective_until=now):
            raise Problem("conflict", "This price is no longer in force. Withdraw the current one instead.")
        audit.record(actor=actor, action="price.withdraw", target=str(price), before=_shown(price))


def plan_prices(*, actor: str, rows: Sequence[Values], now: datetime | None = None) -> list[Planned | Problem]:
    """What adding each row would do, with nothing saved."""
    if len(rows) > MAX_IMPORT_ROWS:
        raise Problem("too_large", f"Import up to {MAX_IMPORT_ROWS:,} prices at a time.")
    now = now or clock.now()
    stored = {(old.provider, old.model, now): old for old in in_force(now).filter(source=Price.Source.OPERATOR)}
    scheduled = Price.objects.filter(source=Price.Source.OPERATOR, effective_from__gt=now).order_by("id")
    stored |= {(old.provider, old.model, old.effective_from): old for old in scheduled}
    seen = set()
    plans: list[Planned | Problem] = []
    for made in _new_prices(rows, now):
        if isinstance(made, Problem):
            plans.append(made)
            continue
        replaced, price = made
        key = (price.provider, price.model, price.effective_from)
        old = stored.get(key)
        if key in seen:
            plans.append(invalid({"model": f"An earlier row prices {price} from the same moment."}))
        elif old and audit.snapshot(old, RATE_FIELDS) == audit.snapshot(price, RATE_FIELDS):
            plans.append((old, None))
        else:
            plans.append((price, _entry(actor, replaced, price, now)))
        seen.add(key)
    return plans


def import_prices(*, actor: str, rows: Sequence[Values]) -> list[Planned | Problem]:
    """Returns the plan, and carries it out only if no row has a Problem."""
    plans = plan_prices(actor=actor, rows=rows)
    valid = [plan for plan in plans if not isinstance(plan, Problem)]
    if len(valid) == len(plans):
        prices = [price for price, entry in valid if entry]
        with transaction.atomic():
            AuditEntry.objects.bulk_create([entry for _, entry in valid if entry], batch_size=2000)
            with ledger_lock() as now:  # Last, so that the ledger waits only for the copy.
                for price in prices:
                    price.effective_from = max(price.effective_from, now)
                insert_prices(prices)
    return plans


def get_price(price_id: int) -> Price:
    price = Price.objects.filter(pk=price_id).first()
    if price is None:
        raise Problem("not_found", f"There is no price with the id {price_id}.")
    return price


def set_tool_price(*, actor: str, tool: str, usd_per_call: Decimal) -> ToolPrice:
    price = ToolPrice()
    assign_scalars(price, {"tool": tool, "usd_per_call": usd_per_call}, ("tool", "usd_per_call"))
    with ledger_lock():
        old = selectors.tool_price(price.tool)
        if old and old.usd_per_call == price.usd_per_call:
            return old
        if old:
            price.pk, price.tool = old.pk, old.tool
        price.save()
        before, after = {"usd_per_call": old.usd_per_call} if old else None, {"usd_per_call": price.usd_per_call}
        audit.record(actor=actor, action="tool_price.set", target=price.tool, before=before, after=after)
    return price


def delete_tool_price(*, actor: str, tool: str) -> None:
    with ledger_lock():
        price = ToolPrice.objects.filter(tool=tool).first() if storable(tool) == tool else None
        if price is None:
            raise Problem("not_found", f"There is no price for a tool named {tool!r}.")
        price.delete()
        audit.record(actor=actor, action="tool_price.delete", target=tool, before={"usd_per_call": price.usd_per_call})


def _new_prices(rows: Sequence[Values], now: datetime) -> list[tuple[Price | None, Price] | Problem]:
    """For each, the row that would price the model without it, and the new row, which starts from that one."""
    known = selectors.known_providers()
    look_alikes = {_letters(name): name for name in known}
    named = [_attempt(_named, values, now, known, look_alikes) for values in rows]
    valid = [price for price in named if isinstance(price, Price)]
    olds = iter(selectors.pricing_rows([(price.model, price.provider, price.effective_from) for price in valid]))
    earlier: dict[str, Price] = {}
    made: list[tuple[Price | None, Price] | Problem] = []
    for values, price in zip(rows, named, strict=True):
        if isinstance(price, Price):
            start, old = price.effective_from, next(olds)
            # A row higher up in the same import may be in force by then.
            if (above := earlier.get(str(price))) and (old or above).effective_from <= above.effective_from < start:
                old = above
            price = _attempt(_filled_in, _successor(old, start) if old else price, values, now)
        if isinstance(price, Price):
            earlier[str(price)] = price
        made.append(price if isinstance(price, Problem) else (old, price))
    return made


def _attempt(make: Callable[..., Price], *arguments: Any) -> Price | Problem:
    try:
        return make(*arguments)
    except Problem as problem:
        return problem


def _named(values: Values, now: datetime, known: set[str], look_alikes: Mapping[str, str]) -> Price:
    """With only its model, provider and start."""
    price = Price(effective_from=now)
    assign_price(price, {name: values[name] for name in values.keys() & {"model", "provider", "effective_from"}}, now)
    if price.provider not in known and (meant := look_alikes.get(_letters(price.provider))):
        raise invalid({"provider": f"There is no provider named {price.provider!r}. Did you mean {meant}?"})
    return price


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


def _filled_in(price: Price, values: Values, now: datetime) -> Price:
    assign_price(price, {"provider": "", **values}, now)
    require(values, "model", "input_per_mtok", "output_per_mtok")
    return price


def _successor(old: Price, start: datetime) -> Price:
    # Exact tier and off-peak rates belong to the old rates. The multipliers, and rates with no column, carry over.
    details = {name: old.details[name] for name in old.details.keys() & {"bands", "usd_per_request"}}
    return Price(**audit.snapshot(old, RATE_FIELDS), effective_from=start, details=details)


def _overriding(price: Price, now: datetime) -> Price | None:
    """The operator's row in force for the same provider and model."""
    return in_force(now).filter(source=Price.Source.OPERATOR, provider=price.provider, model=price.model).first()


def _entry(actor: str, old: Price | None, price: Price, now: datetime) -> AuditEntry:
    before = _shown(old) if old else None
    return audit.entry(at=now, actor=actor, action="price.set", target=str(price), before=before, after=_shown(price))


def _shown(price: Price) -> dict[str, Any]:
    return {name: value for name in PRICE_FIELDS if (value := getattr(price, name)) is not None and value != {}}
