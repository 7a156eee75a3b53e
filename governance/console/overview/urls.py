from django.urls import path

from governance.console.overview import views

urlpatterns = [path("", views.overview), path("trial", views.trial), path("checklist/dismiss", views.dismiss)]
