from django.urls import path

from governance.console.imports import views

urlpatterns = [path("tenants/-/import", views.import_tenants), path("prices/import", views.import_prices)]
