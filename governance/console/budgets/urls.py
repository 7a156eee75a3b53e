from django.urls import path

from governance.console.budgets import tenant_pages, views

urlpatterns = [
    path("budgets/<int:budget_id>", views.detail),
    path("budgets/<int:budget_id>/edit", views.edit),
    path("budgets/<int:budget_id>/delete", views.delete),
    path("settings/budgets/new", views.create),
    path("plans/<str:plan>/budgets/new", views.create),
    path("tenants/<str:slug>/budgets/new", views.create),
    path("tenants/<str:slug>/budgets", tenant_pages.budgets),
    path("tenants/<str:slug>/credit", tenant_pages.credit),
]
