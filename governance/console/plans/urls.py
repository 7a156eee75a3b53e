from django.urls import path

from governance.console.plans import views

urlpatterns = [
    path("plans", views.index),
    path("plans/-/new", views.create),
    path("plans/<str:plan>", views.detail),
    path("plans/<str:plan>/edit", views.edit),
    path("plans/<str:plan>/delete", views.delete),
]
