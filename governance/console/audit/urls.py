from django.urls import path

from governance.console.audit import views

urlpatterns = [path("audit", views.index), path("audit.csv", views.export)]
