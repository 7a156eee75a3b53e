"""One process's cache of prices, tool prices and providers. It does no I/O: its owner runs the two statements.

In each transaction: `refresh` with the result of STAMP_SQL, collect what is `missing`, `fill` that from LOAD_SQL,
then look things up. What was not loaded reads as absent.
"""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import msgspec

from governance.pricing.matching import OPERATOR, match
from governance.pricing.names import MAX_NAME_LENGTH, provider_id, spellings
from governance.pricing.provider_kinds import default_kind, is_free
from governance.pricing.rates import Rates, Row, build_rates, free_rates
from governance.pricing.serving import usually_served_as
from tenants.fields import storable
from tenants.money import ZERO

MAX_ENTRIES = 20_000
ALWAYS = (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))

STAMP_SQL = "SELECT value FROM pricing_stamp"

# OFFSET 0 keeps each look-up on its index, whatever the planner guesses about the number of keys.
LOAD_SQL = """
WITH wanted AS (SELECT left(key, 1) AS kind, substr(key, 3) AS name FROM json_array_elements_text($1::json) AS key),
named AS (
    SELECT price.* FROM wanted, LATERAL (SELECT * FROM pricing_price WHERE names @> ARRAY[name] OFFSET 0) AS price
    WHERE kind = 'm'
)
SELECT json_build_object(
    'prices', ARRAY(
        SELECT to_json(named) FROM named
        UNION ALL
        SELECT to_json(price) FROM (SELECT DISTINCT model FROM named) AS known, LATERAL (
            SELECT * FROM pricing_price WHERE model = known.model AND source = 'operator' OFFSET 0
        ) AS price
    ),
    'tools', ARRAY(
        SELECT json_build_array(name, usd_per_call)
        FROM wanted, regexp_replace(lower(name COLLATE "C"), '^tool:', '') AS key, LATERAL (
            SELECT usd_per_call FROM pricing_toolprice WHERE lower(tool) IN (key, 'tool:' || key)
            ORDER BY tool = name DESC, usd_per_call DESC LIMIT 1
        ) AS price WHERE kind = 't'
    ),
    'providers', ARRAY(
        SELECT to_json(provider) FROM pricing_provider AS provider
        WHERE slug = ANY(ARRAY(SELECT name FROM wanted WHERE kind = 'p'))
    ),
    'url_patterns', (SELECT url_patterns FROM pricing_bundle WHERE EXISTS (SELECT FROM wanted WHERE kind = 'p'))
)
"""


class Upstream(msgspec.Struct):
    slug: str
    protocol: str
    base_url: str
    sealed_key: str
    sealed_headers: str = ""
    kind: str = msgspec.field(name="chosen_kind", default="")  # `fill` puts the default in place of a blank,
    free: bool | None = msgspec.field(name="chosen_free", default=None)  # and of None.
    discount_percent: Decimal = ZERO
    past_discounts: list[tuple[datetime, Decimal]] = []  # Each with its end, oldest first.
    models: dict[str, str] = {}

    def discount_at(self, at: datetime) -> Decimal:
        return next((percent for until, percent in self.past_discounts if at < until), self.discount_percent)


class Loaded(msgspec.Struct):
    prices: list[Row]
    tools: list[tuple[str, Decimal]]
    providers: list[Upstream]
    url_patterns: list[tuple[str, str]] | None


class Answer(msgspec.Struct, gc=False):
    """A look-up's result, and the stretch of time for which it holds."""

    start: datetime
    end: datetime
    rates: Rates | None


DECODER = msgspec.json.Decoder(Loaded)


class Catalog:
    def __init__(self) -> None:
        self._stamp: str | None = None
        self._served: dict[tuple[str, str | None], str] = {}
        self._forget()

    def refresh(self, stamp: str) -> None:
        entries = len(self._rows) + len(self._complete) + len(self._tools) + len(self._providers) + len(self._answers)
        if stamp != self._stamp or entries > MAX_ENTRIES:
            self._stamp = stamp
            self._forget()

    def missing(self, *, model: str | None = None, tool: str | None = None, provider: str | None = None) -> list[str]:
        """Ask again after a `fill`: a provider may turn out to price the model under another name."""
        keys = []
        provider = provider and provider.lower()
        if model is not None and (upstream := self._providers.get(provider or "")) and upstream.models:
            model = upstream.models.get(model.lower(), model)
        if model is not None and model not in self._complete and _possible(model):
            keys = [f"m:{name}" for name in spellings(model) if name not in self._rows]
            if not keys:
                self._complete.add(model)
        if tool is not None and tool not in self._tools and _possible(tool):
            keys.append(f"t:{tool}")
        if provider and provider not in self._providers and _possible(provider):
            keys.append(f"p:{provider}")
        return keys

    def fill(self, keys: list[str], payload: bytes) -> None:
        loaded = DECODER.decode(payload)
        rows = {row.id: row for row in loaded.prices}.values()
        by_name: dict[str, list[Row]] = {}
        overrides: dict[str, list[Row]] = {}
        for row in rows:
            for name in row.names:
                by_name.setdefault(name, []).append(row)
            if row.source == OPERATOR:
                overrides.setdefault(row.model, []).append(row)
        tools, providers = dict(loaded.tools), {provider.slug: provider for provider in loaded.providers}
        for key in keys:
            kind, name = key[0], key[2:]
            if kind == "m":
                named = by_name.get(name, [])
                aliased = {row.model for row in named} - {name}
                self._rows[name] = [*named, *(row for model in aliased for row in overrides.get(model, ()))]
            elif kind == "t":
                self._tools[name] = tools.get(name)
            else:
                self._providers[name] = providers.get(name)
        for slug, found in providers.items():
            found.kind = found.kind or default_kind(slug, found.protocol, found.base_url, loaded.url_patterns or ())
            found.free = is_free(found.free, found.kind)
        self._answers.clear()

    def rates(self, model: str, provider: str | None, at: datetime) -> Rates | None:
        answer = self._answers.get((model, provider))
        if answer is None or not answer.start <= at < answer.end:
            if not _possible(model):
                return None
            answer = self._answers[model, provider] = self._answer(model, provider, at)
        return answer.rates

    def served_as(self, asked: Rates, provider: str | None) -> str | None:
        """The other model, if any, with which the provider answers a call for this one."""
        return self._served.get((asked.model, provider)) or usually_served_as(asked)

    def note_served(self, asked: Rates, provider: str | None, other: str | None) -> None:
        """The latest reply is what counts."""
        if other is None:
            self._served.pop((asked.model, provider), None)
        elif len(self._served) < MAX_ENTRIES:
            self._served[asked.model, provider] = other

    def tool_usd(self, tool: str) -> Decimal | None:
        return self._tools.get(tool)

    def provider(self, slug: str) -> Upstream | None:
        return self._providers.get(slug)

    def _answer(self, model: str, provider: str | None, at: datetime) -> Answer:
        named = provider.lower() if provider else None
        upstream = self._providers.get(named or "")
        providers = (named, upstream.kind if upstream else provider_id(named)) if named else ()
        priced_as = upstream.models.get(model.lower()) if upstream else None
        model = priced_as or model
        rows = [row for name in spellings(model) for row in self._rows.get(name, ())]
        changes = [*ALWAYS, *(moment for row in rows for moment in (row.effective_from, row.effective_until) if moment)]
        changes += [until for until, _ in upstream.past_discounts] if upstream else []
        rates, row = None, match(self._rows, model, providers, at)
        if upstream and upstream.free and (row is None or (not priced_as and _of_another_host(row, providers))):
            rates = free_rates(upstream.slug, model.lower(), ALWAYS[0])
        elif row:
            midnight = at.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
            second, windows = (at - midnight).total_seconds(), row.details.off_peak
            edges = [edge for window in windows for edge in (0, window.start_s, window.end_s, 86_400)]
            changes += [midnight + timedelta(seconds=edge) for edge in edges]
            window = next((window for window in windows if window.start_s <= second < window.end_s), None)
            discount = upstream.discount_at(at) if upstream and row.source != OPERATOR else ZERO
            key = (row.id, window.start_s if window else None, discount)
            rates = self._built[key] = self._built.get(key) or build_rates(row, window, discount)
            if priced_as or (row.source == OPERATOR and not any(_lists_it(other, providers) for other in rows)):
                rates = msgspec.structs.replace(rates, own_name=True)
        return Answer(max(c for c in changes if c <= at), min(c for c in changes if c > at), rates)

    def _forget(self) -> None:
        self._rows: dict[str, list[Row]] = {}
        self._complete: set[str] = set()  # Models with all their spellings in `_rows`.
        self._tools: dict[str, Decimal | None] = {}
        self._providers: dict[str, Upstream | None] = {}
        self._built: dict[tuple[int, int | None, Decimal], Rates] = {}
        self._answers: dict[tuple[str, str | None], Answer] = {}


def _lists_it(row: Row, providers: tuple[str, ...]) -> bool:
    """Whether this is the list price of the model's maker, or of the provider that was named."""
    return row.source != OPERATOR and not _of_another_host(row, providers)


def _of_another_host(row: Row, providers: tuple[str, ...]) -> bool:
    """What someone else asks for running an open model, which says nothing of a server of one's own."""
    return row.source != OPERATOR and not row.from_maker and row.provider not in providers


def _possible(name: str) -> bool:
    """Whether a row could have this name. The others are never sent to the database, or remembered."""
    return len(name) <= MAX_NAME_LENGTH and storable(name) == name
