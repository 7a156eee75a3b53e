from django.urls import path

from governance.console.settings import ceiling, keys, people, providers
from governance.console.tenants.editing import change_extra

urlpatterns = [
    path("settings", ceiling.ceiling),
    path("settings/extra", ceiling.extra),
    path("settings/extra/change", change_extra),
    path("settings/keys", keys.index),
    path("settings/keys/new", keys.create),
    path("settings/keys/<int:key_id>/rename", keys.rename),
    path("settings/keys/<int:key_id>/revoke", keys.revoke),
    path("settings/providers", providers.index),
    path("settings/providers/new", providers.create),
    path("settings/providers/test", providers.test),
    path("settings/providers/<str:provider>/edit", providers.edit),
    path("settings/providers/<str:provider>/remove", providers.remove),
    path("settings/people", people.index),
    path("settings/people/<int:person_id>/role", people.change_role),
    path("settings/people/<int:person_id>/reset", people.reset),
    path("settings/people/<int:person_id>/remove", people.remove),
]
