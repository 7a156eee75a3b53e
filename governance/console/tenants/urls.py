from django.urls import path

from governance.console.tenants import editing, retiring, views

# No slug starts with a dash, so /tenants/-/ hides no tenant.
urlpatterns = [
    path("tenants", views.index),
    path("tenants/-/new", editing.create),
    path("tenants/-/next-reset", editing.next_reset),
    path("tenants/<str:slug>", views.detail),
    path("tenants/<str:slug>/edit", editing.edit),
    path("tenants/<str:slug>/extra", editing.change_extra),
    path("tenants/<str:slug>/archive", retiring.archive),
    path("tenants/<str:slug>/restore", retiring.restore),
    path("tenants/<str:slug>/delete", retiring.delete),
]
