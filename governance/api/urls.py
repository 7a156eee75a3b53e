from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, re_path, register_converter
from django.urls.converters import StringConverter
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from governance.api import (
    alerts,
    budgets,
    channels,
    confirmations,
    decisions,
    features,
    flags,
    keys,
    metrics,
    ofrep,
    plans,
    prices,
    problems,
    providers,
    reports,
    reservations,
    runs,
    stops,
    tenants,
)
from governance.ledger.ids import ID_PATTERN
from tenants.errors import Problem
from tenants.fields import SLUG_PATTERN

for converter, regex in {"hex_id": ID_PATTERN, "name": SLUG_PATTERN, "text": r"[^\x00]{1,210}"}.items():
    register_converter(type("Converter", (StringConverter,), {"regex": regex}), converter)


@csrf_exempt
def no_such_endpoint(request: HttpRequest) -> HttpResponse:
    detail = "Nothing has this address. Paths have no trailing slash; /api/v1/docs lists them."
    return problems.response(Problem("not_found", detail))


# One flat list, busiest first: the fast path reads it too.
urlpatterns: list[URLPattern] = [
    path("api/v1/reservations", reservations.ReservationsView.as_view()),
    path("api/v1/reservations/<hex_id:id>/settle", reservations.SettleView.as_view()),
    path("api/v1/reservations/<hex_id:id>/release", reservations.ReleaseView.as_view()),
    path("api/v1/reservations/<hex_id:id>/correct", reservations.CorrectView.as_view()),
    path("api/v1/reservations/<hex_id:id>/confirm", confirmations.ConfirmView.as_view()),
    path("api/v1/reservations/<hex_id:id>", reservations.ReservationView.as_view()),
    path("api/v1/flags", flags.FlagsView.as_view()),
    path("api/v1/runs", runs.RunsView.as_view()),
    path("api/v1/runs/<hex_id:id>", runs.RunDetailView.as_view()),
    path("api/v1/runs/<hex_id:id>/finish", runs.FinishView.as_view()),
    path("api/v1/runs/<hex_id:id>/stop", runs.StopView.as_view()),
    path("api/v1/runs/<hex_id:id>/claim", runs.ClaimView.as_view()),
    path("api/v1/runs/<hex_id:id>/checkpoint", runs.CheckpointView.as_view()),
    path("api/v1/runs/<hex_id:id>/events", runs.EventsView.as_view()),
    path("api/v1/runs/<hex_id:id>/decision", decisions.DecisionView.as_view()),
    path("api/v1/decisions", decisions.DecisionsView.as_view()),
    path("ofrep/v1/evaluate/flags", ofrep.AllFlagsView.as_view()),
    path("ofrep/v1/evaluate/flags/<text:key>", ofrep.FlagView.as_view()),
    path("api/v1/switches", flags.SwitchesView.as_view()),
    path("api/v1/switches/global", flags.SwitchView.as_view(scope="global")),
    path("api/v1/switches/feature/<text:name>", flags.SwitchView.as_view(scope="feature")),
    path("api/v1/switches/tenant/<text:name>", flags.SwitchView.as_view(scope="tenant")),
    path("api/v1/switches/model/<text:name>", flags.SwitchView.as_view(scope="model")),
    path("api/v1/tenants", tenants.TenantsView.as_view()),
    path("api/v1/tenants/<name:slug>", tenants.TenantView.as_view()),
    path("api/v1/tenants/<name:slug>/days", tenants.DaysView.as_view()),
    path("api/v1/tenants/<name:slug>/budgets", budgets.StandingView.as_view()),
    path("api/v1/tenants/<name:slug>/credits", budgets.CreditsView.as_view()),
    path("api/v1/plans", plans.PlansView.as_view()),
    path("api/v1/plans/<name:slug>", plans.PlanView.as_view()),
    path("api/v1/budgets", budgets.BudgetsView.as_view()),
    path("api/v1/budgets/<int:id>", budgets.BudgetView.as_view()),
    path("api/v1/global", tenants.CeilingView.as_view()),
    path("api/v1/global/days", tenants.DaysView.as_view()),
    path("api/v1/features", features.FeaturesView.as_view()),
    path("api/v1/features/<name:slug>", features.FeatureView.as_view()),
    path("api/v1/prices", prices.PricesView.as_view()),
    path("api/v1/prices/<int:id>", prices.PriceView.as_view()),
    path("api/v1/tool-prices", prices.ToolPricesView.as_view()),
    path("api/v1/tool-prices/<text:tool>", prices.ToolPriceView.as_view()),
    path("api/v1/providers", providers.ProvidersView.as_view()),
    path("api/v1/providers/<name:slug>", providers.ProviderView.as_view()),
    path("api/v1/keys", keys.KeysView.as_view()),
    path("api/v1/keys/<int:id>", keys.KeyView.as_view()),
    path("api/v1/alerts", alerts.AlertsView.as_view()),
    path("api/v1/alerts/acknowledge", alerts.AcknowledgeAllView.as_view()),
    path("api/v1/alerts/<int:id>", alerts.AlertView.as_view()),
    path("api/v1/alerts/<int:id>/acknowledge", alerts.AcknowledgeView.as_view()),
    path("api/v1/deliveries", alerts.DeliveriesView.as_view()),
    path("api/v1/deliveries/retry", alerts.RetryAllView.as_view()),
    path("api/v1/deliveries/<int:id>/retry", alerts.RetryView.as_view()),
    path("api/v1/channels", channels.ChannelsView.as_view()),
    path("api/v1/channels/<int:id>", channels.ChannelView.as_view()),
    path("api/v1/channels/<int:id>/test", channels.ChannelTestView.as_view()),
    path("api/v1/stops", stops.StopsView.as_view()),
    path("api/v1/usage", reports.UsageView.as_view()),
    path("api/v1/audit", reports.AuditView.as_view()),
    path("api/v1/schema", SpectacularJSONAPIView.as_view(), name="schema"),
    path("api/v1/docs", SpectacularSwaggerSplitView.as_view(url_name="schema")),
    path("metrics", metrics.MetricsView.as_view()),
    re_path(r"^(?:api|ofrep)/", no_such_endpoint),
]
