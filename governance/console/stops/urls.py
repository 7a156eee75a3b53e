from django.urls import path

from governance.console.stops import views

urlpatterns = [path("stops", views.stops)]
