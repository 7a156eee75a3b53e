from django.urls import path

from governance.console.alerts import channels, views

urlpatterns = [
    path("alerts", views.alerts),
    path("alerts/acknowledge", views.acknowledge),
    path("alerts/reopen", views.reopen),
    path("alerts/failed", views.failed),
    path("alerts/failed/retry", views.retry),
    path("alerts/channels", channels.channels),
    path("alerts/channels/new", channels.add),
    path("alerts/channels/<int:channel_id>/edit", channels.edit),
    path("alerts/channels/<int:channel_id>/secret", channels.new_secret),
    path("alerts/channels/<int:channel_id>/test", channels.test),
    path("alerts/channels/<int:channel_id>/remove", channels.remove),
]
