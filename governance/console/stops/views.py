from datetime import date

from django import forms
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import render

from governance.console import charts
from governance.console.access import Request, allow
from governance.console.lists import FeatureSlug, TenantSlug
from governance.console.paging import keyset
from governance.console.periods import PeriodForm, bars
from governance.console.templatetags.console import words
from governance.ledger.models import Run
from governance.ledger.reads import stops as history
from tenants import clock, days
from tenants.models import Ceiling

MOST_RANKED = {"reason": len(Run.StopReason), "tenant": 10, "feature": 10}


class StopsForm(PeriodForm):
    """The same names as `GET /api/v1/stops`."""

    reason = forms.ChoiceField(
        label="Reason", required=False, choices=[("", "Any"), *((code, words(code)) for code in Run.StopReason.values)]
    )
    tenant = TenantSlug()
    feature = FeatureSlug()


@allow(get="viewer")
def stops(request: Request) -> HttpResponse:
    ceiling = Ceiling.objects.get()
    form = StopsForm(request.GET, days.billing_day(ceiling, clock.now()).date)
    if not form.is_valid():
        return render(request, "console/stops/stops.html", {"form": form})
    first: date = form.cleaned_data.pop("from")
    last: date = form.cleaned_data.pop("to")
    found = history.matching(first=first, last=last, **form.cleaned_data)
    by_day = {row["day"]: row["count"] for row in history.counts(found, ["day"])}
    drawn, width = bars(by_day, first, last)
    title = "Stops by day" if width == 1 else f"Stops by {width} days"
    context = {
        "form": form,
        "zone": ceiling.timezone,
        "total": sum(by_day.values()),
        "chart_title": title,
        "chart": charts.bars(title, drawn, show=charts.count),
        "rankings": {group: history.counts(found, [group])[:most] for group, most in MOST_RANKED.items()},
        # A pruned run is gone, so its stop is joined to it loosely.
        "page": keyset(request, found.annotate(state=F("run__state"), spent_usd=F("run__spent_usd"))),
    }
    return render(request, "console/stops/stops.html", context)
