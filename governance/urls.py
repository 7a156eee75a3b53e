from django.urls import include, path

urlpatterns = [
    path("", include("governance.api.urls")),
    path("", include("governance.console.urls")),
]

handler400 = "governance.console.errors.bad_request"
handler403 = "governance.console.errors.forbidden"
handler404 = "governance.console.errors.not_found"
handler500 = "governance.console.errors.server_error"
