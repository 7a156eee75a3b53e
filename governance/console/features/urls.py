from django.urls import path

from governance.console.features import views
from governance.console.features.deleting import delete

urlpatterns = [
    path("features", views.features),
    path("features/-/new", views.create),  # No slug begins with a dash.
    path("features/<str:feature>", views.detail),
    path("features/<str:feature>/edit", views.edit),
    path("features/<str:feature>/delete", delete),
    path("features/<str:feature>/replay", views.try_out),
]
