from django.urls import URLPattern, URLResolver, include, path

from governance.console.banner import banner

urlpatterns: list[URLPattern | URLResolver] = [
    path("banner", banner),
    path("", include("governance.console.accounts.urls")),
    path("", include("governance.console.alerts.urls")),
]
