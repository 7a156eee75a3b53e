from django.urls import path

from governance.console.prices import editing, tools, views

urlpatterns = [
    path("prices", views.index),
    path("prices/future", views.future),
    path("prices/new", editing.create),
    path("prices/<int:price_id>", views.detail),
    path("prices/<int:price_id>/edit", editing.revise),
    path("prices/<int:price_id>/withdraw", editing.withdraw),
    path("prices/tools", tools.index),
    path("prices/tools/<int:tool_id>/edit", tools.edit),
    path("prices/tools/<int:tool_id>/remove", tools.remove),
]
