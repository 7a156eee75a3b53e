"""A run over time: its charts, and one page of its trace. Only that page's rows are loaded whole."""

from datetime import datetime, timedelta
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from django.db import connection
from django.db.models import Count, Q, QuerySet, Sum
from django.http import HttpRequest
from django.utils.safestring import SafeString

from governance.console import charts
from governance.console.paging import Page, by_position
from governance.ledger.engine.rows import Limits
from governance.ledger.models import Correction, Hold, Run, RunEvent
from governance.ledger.reads import stretches
from governance.ledger.runs import limits, progress
from governance.ledger.runs.progress import Step

RATE_SLICES = 100
MIN_SLICE_S = 2
# Within one commit, which has one time, this is the order of cause and effect.
START, HOLD, CORRECTION, EVENT = range(4)


# Plain floats and text: making a datetime, a Decimal and a UUID for each of thousands of calls would take far longer.
_CALLS = f"""
SELECT id::text, generation, extract(epoch FROM created_at - %(origin)s)::float8,
    extract(epoch FROM ended_at - %(origin)s)::float8, coalesce(cost_usd, 0)::float8,
    CASE WHEN unreported THEN 0 ELSE coalesce(input_tokens, 0) + coalesce(output_tokens, 0) END,
    tool IS NULL AND embedding IS NULL, CASE WHEN step_before ? 'stale' THEN step_before::text END
FROM ledger_hold h WHERE {stretches.ITS_HOLDS} ORDER BY created_at, h.id
"""


class ChartedCall(NamedTuple):
    id: str
    generation: int
    start_s: float  # Since the run started.
    end_s: float | None
    usd: float
    tokens: int  # As the rate rules count them.
    is_step: bool
    stale_before: str | None  # The step before it, as JSON, if that brought nothing new.


class Line(NamedTuple):
    at: datetime
    kind: str  # start, hold, correction, or an event's kind
    row: Any
    step: int | None = None
    stale: Step | None = None

    @property
    def took_s(self) -> float | None:
        return (self.row.ended_at - self.at).total_seconds() if self.row.ended_at else None


class Timeline:
    def __init__(self, run: Run, through: UUID | None = None) -> None:
        """Of the stretch that ends at the hold `through`, or else of the latest."""
        self.run, self.stretch = run, stretches.ending_at(run.id, through)
        self.is_partial = through is not None or not self.stretch.is_first
        with connection.cursor() as cursor:
            cursor.execute(_CALLS, {"origin": run.started_at, "run": run.id, **self.stretch._asdict()})
            self.calls = list(map(ChartedCall._make, cursor.fetchall()))
        self._steps_before, self._usd_before = self._before()
        self._ended = self._in_running_time()

    def cost_chart(self, applying: Limits) -> SafeString:
        totals = (self._usd_before + usd for usd in accumulate(call.usd for _, _, call in self._ended))
        points = [(end, total) for (_, end, _), total in zip(self._ended, totals, strict=True)]
        return charts.line("Cumulative cost", points, limit=applying.max_usd, limit_name="Budget")

    def rate_chart(self, applying: Limits) -> SafeString:
        """As for the rate rules, a call's tokens are spread over the time that it took."""
        span_s = max(self._ended[-1][1] if self._ended else 0, 1)
        count = max(min(RATE_SLICES, int(span_s / MIN_SLICE_S)), 1)
        width, tokens = span_s / count, [0.0] * count
        for start, end, call in self._ended:
            first, last = max(int(start / width), 0), min(int(end / width), count - 1)
            if first >= last:
                tokens[max(last, 0)] += call.tokens
                continue
            for index in range(first, last + 1):
                tokens[index] += (
                    call.tokens * (min(end, (index + 1) * width) - max(start, index * width)) / (end - start)
                )
        points = [(index * width, max(used, 0) / width) for index, used in enumerate([*tokens, tokens[-1]])]
        threshold = self._threshold(applying)
        return charts.line("Tokens a second", points, limit=threshold, limit_name="Threshold", show=charts.count)

    def trace(self, request: HttpRequest, applying: Limits) -> Page[Line]:
        """Newest first."""
        stretch = self.stretch
        origin, steps = self.run.started_at, accumulate(int(call.is_step) for call in self.calls)
        places: list[tuple[float, int, Any, int | None]] = [(0, START, None, None)] if stretch.is_first else []
        places += [
            (call.start_s, HOLD, call.id, self._steps_before + step)
            for call, step in zip(self.calls, steps, strict=True)
        ]
        corrections = Correction.objects.filter(hold__run=self.run, hold__gt=stretch.after, hold__lte=stretch.through)
        for source, others in ((CORRECTION, corrections), (EVENT, self._events())):
            places += [((at - origin).total_seconds(), source, pk, None) for at, pk in others.values_list("at", "id")]
        places.sort(reverse=True)
        page = by_position(request, lambda start, end: places[start:end])
        rows: dict[tuple[int, str], Any] = {
            (source, str(row.pk)): row
            for source, model in ((HOLD, Hold), (CORRECTION, Correction), (EVENT, RunEvent))
            for row in model._default_manager.filter(pk__in=[pk for _, each, pk, _ in page.rows if each == source])
        }
        names, lines = {START: "start", HOLD: "hold", CORRECTION: "correction"}, []
        stale = self._stale_steps(applying)
        for at_s, source, pk, step in page.rows:
            row: Any = self.run if source == START else rows[source, str(pk)]
            lines.append(
                Line(origin + timedelta(seconds=at_s), names.get(source) or row.kind, row, step, stale.get(pk))
            )
        earlier = None if stretch.is_first else f"{request.path}?through={stretch.after}"
        return Page(lines, request.path if "through" in request.GET else page.first_url, page.next_url or earlier)

    def _events(self) -> QuerySet[RunEvent]:
        return self.run.events.filter(at__gte=self.stretch.since, at__lt=self.stretch.until)

    def _before(self) -> tuple[int, float]:
        """The steps and spend of earlier stretches. Counted back from the totals, as the latest is read most."""
        if self.stretch.is_first:
            return 0, 0
        since = self.run.holds.filter(id__gt=self.stretch.after).aggregate(
            steps=Count("id", filter=Q(tool=None, embedding=None)), usd=Sum("cost_usd", default=0)
        )
        return self.run.steps - since["steps"], float(self.run.spent_usd - since["usd"])

    def _stale_steps(self, applying: Limits) -> dict[str, Step]:
        """Those that added to the stall score, by hold. What a step brought is known only when the next begins."""
        found, latest = {}, ""
        for call in self.calls:
            if call.stale_before:
                found[latest] = msgspec.json.decode(call.stale_before, type=Step)
            latest = call.id if call.is_step else latest
        for at, stop in self._events().filter(kind="stop", data__reason="no_progress").values_list("at", "data"):
            at_s = (at - self.run.started_at).total_seconds()
            if earlier := [call.id for call in self.calls if call.is_step and call.start_s <= at_s]:
                found[earlier[-1]] = Step(stale=dict.fromkeys(stop["tools"], 1), score=stop["used"])
        return {hold: step for hold, step in found.items() if progress.score_after(0, step, applying.polling_tools)}

    def _threshold(self, applying: Limits) -> float | None:
        """The one that stopped it, which may have been learned anew since. Else the fast rule's."""
        if self.run.stop and "sustain_s" in self.run.stop:
            return float(self.run.stop["limit"])
        return next((rule.tokens_per_s for rule in limits.rate_rules(applying)), None)

    def _in_running_time(self) -> list[tuple[float, float, ChartedCall]]:
        """The ended calls as (start, end, call), in order of end, without the waits for a decision."""
        ended, generation, waited_s, latest_s = [], 1, 0.0, 0.0
        if self.calls and not self.stretch.is_first:
            generation = 0  # So that all the time before it is left out, as a wait is.
        for call in self.calls:
            if call.generation != generation:
                generation, waited_s = call.generation, waited_s + max(call.start_s - latest_s, 0)
            if call.end_s is not None:
                latest_s = max(latest_s, call.end_s)
                ended.append((call.start_s - waited_s, call.end_s - waited_s, call))
        return sorted(ended, key=itemgetter(1))
