from django.urls import path

from governance.console.switches import views

urlpatterns = [path("switches", views.engage), path("switches/lift", views.lift)]
