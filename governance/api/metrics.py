"""Gauges for Prometheus."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import product

from django.db.models import Count, Sum
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from rest_framework.request import Request
from rest_framework.views import APIView

from flags.models import Switch
from governance.api import access
from governance.ledger.access.callers import KEY_ROLES
from governance.ledger.models import Alert, RefusalTotal, Run, Stop
from governance.ledger.reads import fullness, reports
from governance.ledger.reads.standing import Whose, meters_of
from tenants import clock, heartbeats
from tenants.errors import Problem
from tenants.models import GLOBAL, Budget, Ceiling, Tenant

TOP_TENANTS = 100  # A series for each of 10,000 tenants would swamp Prometheus.
BUDGET_LABELS = ("plan", "period", "mode", "feature", "model")
BUDGET_GAUGES = {
    "spent_usd": "In the open period, for the installation and for the tenants nearest their limits.",
    "held_usd": "For calls in flight.",
    "limit_usd": "With what was added for today.",
    "would_refuse": "The calls of the open period that an observing budget would have refused.",
}


@extend_schema(exclude=True)
class MetricsView(APIView):
    @access.open_to(*KEY_ROLES)
    def get(self, request: Request) -> HttpResponse:
        if access.caller(request).tenant:
            raise Problem("forbidden", "The metrics cover all tenants, so they need a key for all tenants.")
        return HttpResponse(generate_latest(LedgerMetrics()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class LedgerMetrics:
    """Read from the database, so that any node gives the figures of the whole installation."""

    def collect(self) -> Iterator[Metric]:
        now = clock.now()
        todays = reports.today_of([Ceiling.objects.get(), *Tenant.objects.all()], now)
        overall = todays.pop(GLOBAL)
        top = sorted(todays.items(), key=lambda item: item[1].spent_usd, reverse=True)[:TOP_TENANTS]
        for name in ("spent_usd", "held_usd", "limit_usd"):
            yield _gauge(f"global_{name}", "Today, over all tenants.", None, {"": getattr(overall, name)})
            by_tenant = {slug: getattr(today, name) for slug, today in top}
            yield _gauge(f"tenant_{name}", "Today, for the tenants that have spent most.", "tenant", by_tenant)
        yield from _budgets(now)

        refusals = RefusalTotal.objects.filter(date=overall.date).values_list("reason").annotate(Sum("count"))
        stops = Stop.objects.filter(date=overall.date).values_list("reason").annotate(Count("date"))
        states = ("running", "stopped", "resumable")
        runs = dict(Run.objects.filter(state__in=states).values_list("state").annotate(Count("id")))
        yield _gauge("refusals", "Today's refusals.", "reason", dict(refusals))
        yield _gauge("stops", "Runs stopped today.", "reason", dict(stops))
        yield _gauge("runs", "Runs that have not ended.", "state", {state: runs.get(state, 0) for state in states})
        yield _gauge("switches_engaged", "Kill switches.", None, {"": Switch.objects.filter(engaged=True).count()})
        yield _gauge("alerts_open", "Not acknowledged.", None, {"": Alert.objects.filter(acknowledged_at=None).count()})
        yield _gauge(
            "alerts_unrouted", "Waiting for a worker.", None, {"": Alert.objects.filter(routed_at=None).count()}
        )
        seen = {role: pulse.last_ran_at.timestamp() for role, pulse in heartbeats.pulses().items() if pulse.last_ran_at}
        yield _gauge("last_ran_timestamp_seconds", "When each background role last ran.", "role", seen)


def _budgets(now: datetime) -> Iterator[Metric]:
    """No label names a user or a key, so the number of series does not grow with theirs."""
    slugs = [GLOBAL, *fullness.ranked(now, end=TOP_TENANTS).slugs]
    meters = [(whose.tenant, meter) for whose, found in meters_of(map(Whose, slugs)).items() for meter in found]
    for name, text in BUDGET_GAUGES.items():
        gauge = GaugeMetricFamily(f"spendbrake_budget_{name}", text, labels=["tenant", "budget", *BUDGET_LABELS])
        for slug, meter in meters:
            labels = ["" if slug == GLOBAL else slug, str(meter.id), *(getattr(meter, n) or "" for n in BUDGET_LABELS)]
            gauge.add_metric(labels, float(getattr(meter, name)))
        yield gauge

    subjects = fullness.near_subjects(now)
    for name, text in (("near", f"At or over {fullness.NEAR_PERCENT}%"), ("full", "Wholly spent")):
        text += ": budgets of single users and keys."
        gauge = GaugeMetricFamily(f"spendbrake_subject_budgets_{name}", text, labels=["per", "period"])
        counts = {(each.per, each.period): getattr(each, name) for each in subjects}
        for labels in map(list, product(("user", "key"), Budget.Period.values)):
            gauge.add_metric(labels, counts.get((labels[0], labels[1]), 0))
        yield gauge


def _gauge(name: str, text: str, label: str | None, values: Mapping[str, object]) -> Metric:
    gauge = GaugeMetricFamily(f"spendbrake_{name}", text, labels=[label] if label else [])
    for key, value in values.items():
        if value is not None:
            gauge.add_metric([key] if label else [], float(str(value)))
    return gauge
