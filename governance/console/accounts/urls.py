from django.urls import path

from governance.console.accounts import views

urlpatterns = [
    path("sign-in", views.sign_in),
    path("sign-in/demo/<str:token>", views.enter_demo),
    path("sign-in/sso", views.begin_single_sign_on),
    path("sign-in/sso/callback", views.end_single_sign_on),
    path("sign-out", views.sign_out),
    path("setup/<str:token>", views.set_up),
    path("password/<int:person_id>/<str:token>", views.choose_password),
    path("account", views.account),
]
