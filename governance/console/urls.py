from django.urls import URLPattern, URLResolver, include, path

from governance.console.banner import banner

urlpatterns: list[URLPattern | URLResolver] = [
    path("banner", banner),
    path("", include("governance.console.accounts.urls")),
    path("", include("governance.console.switches.urls")),
    path("", include("governance.console.tenants.urls")),
    path("", include("governance.console.plans.urls")),
    path("", include("governance.console.budgets.urls")),
    path("", include("governance.console.settings.urls")),
    path("", include("governance.console.prices.urls")),
    path("", include("governance.console.imports.urls")),
    path("", include("governance.console.audit.urls")),
    path("", include("governance.console.alerts.urls")),
    path("", include("governance.console.overview.urls")),
    path("", include("governance.console.runs.urls")),
    path("", include("governance.console.stops.urls")),
    path("", include("governance.console.recovery.urls")),
    path("", include("governance.console.features.urls")),
    path("", include("governance.console.usage.urls")),
]
