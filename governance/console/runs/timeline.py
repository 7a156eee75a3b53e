"""A run over time: its charts, and one page of its trace. Only that page's rows are loaded whole."""

from datetime import datetime
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple
from uuid import UUID

from django.http import HttpRequest
from django.utils.safestring import SafeString

from governance.console import charts
from governance.console.paging import Page, by_position
from governance.ledger import limits
from governance.ledger.models import Correction, Hold, Run, RunEvent
from governance.ledger.state import Limits

RATE_SLICES = 100
MIN_SLICE_S = 2
# Within one commit, which has one time, this is the order of cause and effect.
START, HOLD, CORRECTION, EVENT = range(4)


class Call(NamedTuple):
    id: UUID
    generation: int
    created_at: datetime
    ended_at: datetime | None
    cost_usd: Decimal | None
    input_tokens: int | None
    output_tokens: int | None
    unreported: bool | None
    tool: str | None


class Line(NamedTuple):
    at: datetime
    kind: str  # start, hold, correction, or an event's kind
    row: Any
    step: int | None = None

    @property
    def took_s(self) -> float | None:
        return (self.row.ended_at - self.at).total_seconds() if self.row.ended_at else None


class Timeline:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.calls = [Call(*row) for row in run.holds.order_by("created_at", "id").values_list(*Call._fields)]
        self._ended = self._in_running_time()

    def cost_chart(self, applying: Limits) -> SafeString:
        totals = accumulate(float(call.cost_usd or 0) for _, _, call in self._ended)
        points = [(end, total) for (_, end, _), total in zip(self._ended, totals, strict=True)]
        return charts.line("Cumulative cost", points, limit=applying.max_usd, limit_name="Budget")

    def rate_chart(self, applying: Limits) -> SafeString:
        """As for the rate rules, a call's tokens are spread over the time that it took."""
        span_s = max(self._ended[-1][1] if self._ended else 0, 1)
        count = max(min(RATE_SLICES, int(span_s / MIN_SLICE_S)), 1)
        width, tokens = span_s / count, [0.0] * count
        for start, end, call in self._ended:
            used = 0 if call.unreported else (call.input_tokens or 0) + (call.output_tokens or 0)
            start = min(start, end - 0.001)
            for index in range(max(int(start / width), 0), min(int(end / width) + 1, count)):
                tokens[index] += used * (min(end, (index + 1) * width) - max(start, index * width)) / (end - start)
        points = [(index * width, max(used, 0) / width) for index, used in enumerate([*tokens, tokens[-1]])]
        threshold = self._threshold(applying)
        return charts.line("Tokens a second", points, limit=threshold, limit_name="Threshold", show=charts.count)

    def trace(self, request: HttpRequest) -> Page[Line]:
        """Newest first."""
        fixes = Correction.objects.filter(hold__run=self.run)
        steps = accumulate(int(call.tool is None) for call in self.calls)
        places: list[tuple[datetime, int, Any, int | None]] = [(self.run.started_at, START, None, None)]
        places += [(call.created_at, HOLD, call.id, step) for call, step in zip(self.calls, steps, strict=True)]
        places += [(at, CORRECTION, pk, None) for at, pk in fixes.values_list("at", "id")]
        places += [(at, EVENT, pk, None) for at, pk in self.run.events.values_list("at", "id")]
        places.sort(reverse=True)
        page = by_position(request, lambda start, end: places[start:end])
        rows: dict[int, dict[Any, Any]] = {
            source: model._default_manager.in_bulk([pk for _, each, pk, _ in page.rows if each == source])
            for source, model in ((HOLD, Hold), (CORRECTION, Correction), (EVENT, RunEvent))
        }
        rows[START], names = {None: self.run}, {START: "start", HOLD: "hold", CORRECTION: "correction"}
        lines = [
            Line(at, names.get(source) or rows[source][pk].kind, rows[source][pk], step)
            for at, source, pk, step in page.rows
        ]
        return Page(lines, page.first_url, page.next_url)

    def _threshold(self, applying: Limits) -> float | None:
        """The one that stopped it, which may have been learned anew since. Else the fast rule's."""
        if self.run.stop and "sustain_s" in self.run.stop:
            return float(self.run.stop["limit"])
        return next((rule.tokens_per_s for rule in limits.rate_rules(applying)), None)

    def _in_running_time(self) -> list[tuple[float, float, Call]]:
        """The ended calls as (start, end, call), in order of end, without the waits for a decision."""
        ended, generation, origin, latest = [], 1, self.run.started_at, self.run.started_at
        for call in self.calls:
            if call.generation != generation:
                generation, origin = call.generation, origin + (call.created_at - min(latest, call.created_at))
            if call.ended_at:
                latest = max(latest, call.ended_at)
                start, end = ((moment - origin).total_seconds() for moment in (call.created_at, call.ended_at))
                ended.append((start, end, call))
        return sorted(ended, key=lambda each: each[1])
