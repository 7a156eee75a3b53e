"""Which price row a model's name means. docs/prices.md states these rules for operators."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal

from governance.pricing.names import candidates, provider_id, spellings, undated
from governance.pricing.rates import Row

OPERATOR = "operator"
ANY_PROVIDER = ""


def match(rows: Mapping[str, Sequence[Row]], model: str, providers: Sequence[str], at: datetime) -> Row | None:
    """`rows` has, for each spelling, the rows that bear it and the operator's rows for those same models.

    `providers` are the ids of the provider that was named, if any, best first.
    """
    live = {name: _in_force(rows.get(name, ()), at) for name in spellings(model)}
    names = _without_cheaper_stems(candidates(model), live) or spellings(model)
    prefix, slash, _ = names[0].partition("/")
    for among in (providers, (prefix, provider_id(prefix)) if slash and prefix else ()):
        if any(row.provider in among and name in row.names for name in names for row in live[name]):
            return _of_provider(live, names, among)
    for position, name in enumerate(names):
        if named := [row for row in live[name] if name in row.names]:
            return _of_any_provider(live, names[position:], named)
    return None


def _in_force(rows: Iterable[Row], at: datetime) -> list[Row]:
    begun = sorted((row for row in rows if row.effective_from <= at), key=lambda row: (row.effective_from, row.id))
    latest = {(row.source, row.provider, row.model): row for row in begun}
    return [row for row in latest.values() if row.effective_until is None or at < row.effective_until]


def _without_cheaper_stems(names: Sequence[str], live: Mapping[str, list[Row]]) -> tuple[str, ...] | None:
    """A snapshot that its maker sells for more is another model, even at a provider that lists only the plain name.

    None for any other name.
    """

    def makers(name: str) -> Decimal | None:
        return max((_dearness(row) for row in live[name] if row.from_maker and name in row.names), default=None)

    bare, stem = names[-2:] if len(names) > 1 else (names[0], names[0])
    dated, plain = makers(bare), makers(stem)
    if undated(bare) != stem or dated is None or plain is None or dated <= plain:
        return None
    return tuple(name for name in names if name != undated(name))


def _dearness(row: Row) -> Decimal:
    return row.input_per_mtok + row.output_per_mtok


def _of_any_provider(live: Mapping[str, list[Row]], names: Sequence[str], named: list[Row]) -> Row | None:
    """The maker's row, else the dearest."""
    makers = [row for row in named if row.from_maker]
    if not makers and all(row.source != OPERATOR for row in named):
        # A reseller that lists a dated name does not displace the maker, who lists it without the date.
        stem = undated(names[0])
        makers = [row for row in live.get(stem, ()) if row.from_maker and stem in row.names]
    offers = [_of_provider(live, names, (row.provider,)) for row in makers or named]
    for_any = [row for row in offers if row and row.provider == ANY_PROVIDER]
    return max(
        for_any or filter(None, offers),
        key=lambda row: (_dearness(row), row.id),
        default=None,
    )


def _of_provider(live: Mapping[str, list[Row]], names: Sequence[str], providers: Sequence[str]) -> Row | None:
    among = (*providers, ANY_PROVIDER)

    def operators(name: str, model: str) -> Row | None:
        rows = [row for row in live[name] if row.source == OPERATOR and row.model == model and row.provider in among]
        return min(rows, key=lambda row: among.index(row.provider), default=None)

    for name in names:
        if own := operators(name, name):
            return own
        for row in live[name]:
            if row.provider in providers and name in row.names:
                # An operator's price for a model also covers its bundled aliases: replies name the dated one.
                overrides = [operators(alias, alias) for alias in names if alias in row.names]
                return next(filter(None, [*overrides, operators(name, row.model)]), row)
    return None
