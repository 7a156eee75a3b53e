from collections.abc import Hashable, Iterator, Sequence
from datetime import UTC, datetime

from django.db import models

from governance.manifest.sections.base import Change, Entry, OneByOne, Section, Stored, Values, columns_of, located
from governance.pricing import selectors, services, validation
from governance.pricing.models import Price, ToolPrice
from tenants import audit, clock
from tenants.errors import Problem

ALWAYS = datetime.min.replace(tzinfo=UTC)


class Prices(Section):
    """The operator's rows that are in force or scheduled. Only a scheduled one has `effective_from`."""

    name = "prices"
    columns = columns_of(Price, *validation.PRICE_FIELDS, effective_from=models.TextField())
    required = ("model",)

    def stored(self) -> Iterator[Stored]:
        now = clock.now()
        alike: dict[Hashable, tuple[list[int], Values]] = {}
        rows = selectors.in_force(now) | Price.objects.filter(effective_from__gt=now)
        for price in rows.filter(source=Price.Source.OPERATOR).order_by("model", "provider", "effective_from", "id"):
            values = audit.snapshot(price, self.columns)
            values["effective_from"] = price.effective_from if price.effective_from > now else None
            # Of rows that are scheduled for the same moment, the latest counts.
            ids, _ = alike.get(key := self.keys(values)[0], ([], None))
            alike[key] = ([*ids, price.pk], values)
        return (Stored(*each) for each in alike.values())

    def keys(self, values: Values) -> Sequence[Hashable]:
        return [(values["model"], values["provider"], values["effective_from"])]

    def label(self, values: Values) -> str:
        scheduled = f" from {values['effective_from']:%Y-%m-%d}" if values["effective_from"] else ""
        return f"{values['provider']}/{values['model']}".removeprefix("/") + scheduled

    def normalised(self, values: Values) -> Values:
        names = {name: (values.get(name) or "").lower() for name in ("model", "provider")}
        return values | names | {"effective_from": validation.moment(values.get("effective_from"))}

    def in_effect(self, entries: list[Entry]) -> list[Entry]:
        """Once a scheduled row has begun, it takes the place of the file's earlier rows for that model."""
        now = clock.now()

        def start(entry: Entry) -> datetime:
            return entry.values["effective_from"] or ALWAYS

        def priced(entry: Entry) -> tuple[str, str]:
            return entry.values["model"], entry.values["provider"]

        begun = sorted((entry for entry in entries if start(entry) <= now), key=start)
        latest = {priced(entry): start(entry) for entry in begun}
        current = [entry for entry in begun if start(entry) == latest[priced(entry)]]
        return [
            *(entry._replace(values=entry.values | {"effective_from": None}) for entry in current),
            *sorted((entry for entry in entries if start(entry) > now), key=start),
        ]

    def exported(self, values: Values) -> Values:
        """Rates that it lacks are written too, or a fresh installation would keep the bundled ones."""
        return {name: value for name, value in values.items() if value or name not in ("provider", "effective_from")}

    def save(self, actor: str, changes: Sequence[Change]) -> None:
        rows = [(change.old.values if change.old else {}) | change.entry.values for change in changes]
        for change, planned in zip(changes, services.import_prices(actor=actor, rows=rows), strict=True):
            if isinstance(planned, Problem):
                raise located(planned, change.entry.source)

    def remove(self, actor: str, old: Stored) -> None:
        for price_id in old.pk:
            services.withdraw_price(actor=actor, price_id=price_id)


class ToolPrices(OneByOne):
    name = "tool_prices"
    columns = columns_of(ToolPrice, "tool", "usd_per_call")
    required = ("tool", "usd_per_call")

    def stored(self) -> Iterator[Stored]:
        return (Stored(values["tool"], values) for values in ToolPrice.objects.order_by("tool").values(*self.columns))

    def keys(self, values: Values) -> Sequence[Hashable]:
        return [values["tool"], selectors.tool_key(values["tool"])]

    def label(self, values: Values) -> str:
        return str(values["tool"])

    def save_one(self, actor: str, change: Change) -> None:
        services.set_tool_price(actor=actor, **change.entry.values)

    def remove(self, actor: str, old: Stored) -> None:
        services.delete_tool_price(actor=actor, tool=old.pk)
