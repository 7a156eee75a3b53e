from django.urls import path

from governance.console.recovery import views

urlpatterns = [path("recovery", views.waiting), path("recovery/decide", views.decide)]
