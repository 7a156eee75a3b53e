from collections import Counter
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from flags.models import Switch
from governance.console import charts
from governance.console.access import Request, allow
from governance.console.features.forms import AT_A_LIMIT, LABELS, CreateForm, EditForm
from governance.console.forms import posted, problems_on
from governance.console.paging import keyset
from governance.console.usage.selectors import latest_day
from governance.ledger.commands import recovery
from governance.ledger.features import create_feature, update_feature
from governance.ledger.models import Feature, RunEvent
from governance.ledger.reads import reports
from governance.ledger.runs import limits
from governance.supervisor.learning import MIN_RUNS
from governance.supervisor.replay import Replay, replay
from governance.supervisor.tuning import MEASURE_OF, Tuning, tuning
from tenants.money import ZERO

SHOWN = 10
FORMATS: dict[str, charts.Format] = {"max_usd": charts.money, "deadline_s": charts.duration}


@allow(get="viewer")
def features(request: Request) -> HttpResponse:
    page = keyset(request, Feature.objects.all(), key="pk")
    month = reports.usage(first=latest_day() - timedelta(days=29), last=None, group_by=["feature"])
    spent = {row["feature"]: row["spent_usd"] for row in month}
    waiting = dict(recovery.stopped_runs().values_list("feature_id").annotate(Count("id")))
    rows = [
        {"feature": each, "spent_usd": spent.get(each.slug, ZERO), "waiting": waiting.get(each.slug)}
        | {"normal": limits.normal_rate(limits.of_feature(each)), "learning": limits.is_learning(each)}
        for each in page.rows
    ]
    return render(request, "console/features/features.html", {"rows": rows, "page": page})


@allow(get="viewer")
def detail(request: Request, feature: str) -> HttpResponse:
    found = get_object_or_404(Feature, slug=feature)
    tuned, applying = tuning(found), limits.of_feature(found)
    rules = limits.rate_rules(applying)
    names = {"token_rate": "rate_multiple", "slow_burn": "slow_burn_multiple"}
    observed = found.runs.filter(observed__isnull=False).order_by("-id").values("id")[:SHOWN]
    findings = RunEvent.objects.filter(run__in=observed, kind=RunEvent.Kind.WOULD_STOP).select_related("run")
    context = {
        "feature": found,
        "switch": Switch.objects.filter(engaged=True, scope="feature", name=feature).first(),
        "tuning": tuned,
        "measures": [_measure(found, tuned, name) for name in MEASURE_OF],
        "at_a_limit": AT_A_LIMIT[found.on_limit],
        "normal": limits.normal_rate(applying),
        "min_runs": MIN_RUNS,
        "learning": limits.is_learning(found),
        "runs_to_enforce": limits.RUNS_TO_ENFORCE,
        "rules": [(rule, None if rule.outlasting else tuned.notices.get(names[rule.reason])) for rule in rules],
        "findings": findings.order_by("-id")[:SHOWN],
    }
    if rates := tuned.distributions.get("tokens_per_s"):
        threshold = rules[0].tokens_per_s if rules else None
        context["rates"] = charts.histogram(
            "Runs by token rate", rates.bars, rates.most, limit=threshold, limit_name="Threshold"
        )
    return render(request, "console/features/feature.html", context)


@allow(get="admin", post="admin")
def create(request: Request) -> HttpResponse:
    form = CreateForm(posted(request), Feature())
    if form.is_valid():
        with problems_on(form):
            made = create_feature(actor=request.user.email, slug=form.cleaned_data["slug"], values=form.limits())
            messages.success(request, f"Created {made.slug}.")
            return redirect(f"/features/{made.slug}")
    return render(request, "console/features/edit.html", {"form": form})


@allow(get="viewer", post="admin")
def edit(request: Request, feature: str) -> HttpResponse:
    """Anyone may open the form, to try a setting on past runs."""
    found = get_object_or_404(Feature, slug=feature)
    form = EditForm(posted(request), found, proposed=tuning(found).suggested if "suggested" in request.GET else None)
    if form.is_valid():
        with problems_on(form):
            about = {name: form.cleaned_data[name] for name in ("reason", "version")}
            update_feature(actor=request.user.email, slug=feature, values=form.limits(), **about)
            messages.success(request, "Saved. The limits apply at once, to live runs too.")
            return redirect(f"/features/{feature}")
    return _form_page(request, found, form)


@allow(get="viewer", post="viewer")
def try_out(request: Request, feature: str) -> HttpResponse:
    """The form is sent on to an address that holds what was changed in it."""
    found = get_object_or_404(Feature, slug=feature)
    form = EditForm(request.POST, found) if request.method == "POST" else EditForm.from_query(request.GET, found)
    if form.is_valid():
        if request.method == "POST":
            return redirect(f"{request.path}?{form.edits_as_query()}#replay")
        with problems_on(form):
            return _form_page(request, found, form, replay=_summary(replay(found, form.limits())))
    return _form_page(request, found, form)


def _form_page(request: Request, feature: Feature, form: EditForm, **more: Any) -> HttpResponse:
    stale = str(form["version"].value()) != str(feature.version)
    return render(request, "console/features/edit.html", {"feature": feature, "form": form, "stale": stale, **more})


def _measure(feature: Feature, tuned: Tuning, name: str) -> dict[str, Any]:
    """One limit, beside what runs really use."""
    show, limit, label = FORMATS.get(name, charts.count), getattr(feature, name), LABELS[name].removesuffix(" (s)")
    row = {"label": label, "limit": "No limit" if limit is None else show(limit), "notice": tuned.notices.get(name)}
    if spread := tuned.distributions.get(MEASURE_OF[name]):
        row |= {part: show(getattr(spread, part)) for part in ("median", "p99", "most")}
        row["chart"] = charts.histogram(
            f"Runs against the {label.lower()}", spread.bars, spread.most, limit=limit, show=show
        )
    if name in tuned.suggested:
        row["suggested"] = show(tuned.suggested[name])
    return row


def _summary(found: Replay) -> dict[str, Any]:
    return {
        "runs": found.runs,
        "total": len(found.stopped),
        "finished": sum(each.run.state == "finished" and not each.run.stop for each in found.stopped),
        "saved_usd": sum((each.saved_usd for each in found.stopped), ZERO),
        "reasons": Counter(each.reason for each in found.stopped).most_common(),
        "stopped": found.stopped,
    }
