from django.urls import path

from governance.console.runs import views

urlpatterns = [
    path("runs", views.runs),
    path("runs.csv", views.export),
    path("runs/<uuid:run_id>", views.run),
    path("runs/<uuid:run_id>/checkpoint", views.checkpoint),
    path("runs/<uuid:run_id>/stop", views.stop),
]
