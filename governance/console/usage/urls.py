from django.urls import path

from governance.console.usage import unconfirmed, views

urlpatterns = [
    path("usage", views.usage),
    path("usage.csv", views.export),
    path("usage/charges", views.charges),
    path("usage/charges.csv", views.export_charges),
    path("usage/charges/<uuid:hold_id>", views.charge),
    path("usage/unconfirmed", unconfirmed.index),
]
