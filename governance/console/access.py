"""Who may use which view. A view that declares no roles is refused to everyone."""

import functools
from collections.abc import Callable
from typing import Any, Literal

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseNotAllowed
from django.http.response import HttpResponseBase
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from tenants.errors import Problem
from tenants.models import Person

Role = Literal["anyone", "viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = ("anyone", "viewer", "operator", "admin")
View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    """What a view behind `allow` is given. The actor for a service is `request.user.email`."""

    user: Person
    htmx: HtmxDetails


def has_role(request: HttpRequest, role: Role) -> bool:
    held = getattr(request.user, "role", "anyone")
    return role in ROLES[: [*map(str, ROLES)].index(held) + 1]


def allow(*, get: Role | None = None, post: Role | None = None) -> Callable[[View], View]:
    """Name the least role for each method that the view takes."""
    roles = {method: role for method, role in {"GET": get, "HEAD": get, "POST": post}.items() if role}

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: Request, **arguments: Any) -> HttpResponseBase:
            role = roles.get(request.method or "")
            if role is None:
                return HttpResponseNotAllowed(roles)
            if role == "anyone" or has_role(request, role):
                return view(request, **arguments)
            if not request.user.is_authenticated:
                return _to_sign_in(request)
            raise Problem("forbidden", f"This needs the {role} role, and yours is {request.user.role}. Ask an admin.")

        guarded.roles = roles  # type: ignore[attr-defined]
        return guarded

    return decorate


def _to_sign_in(request: Request) -> HttpResponseBase:
    if request.htmx:
        return HttpResponseClientRedirect(settings.LOGIN_URL)
    return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
