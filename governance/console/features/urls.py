from django.urls import path

from governance.console.features import views

urlpatterns = [
    path("features", views.features),
    path("features/-/new", views.create),  # No slug begins with a dash.
    path("features/<str:feature>", views.detail),
    path("features/<str:feature>/edit", views.edit),
    path("features/<str:feature>/replay", views.try_out),
]
