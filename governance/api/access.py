"""DRF's view of `ledger.access`. An endpoint is for admin keys unless it says otherwise."""

from collections.abc import Callable
from typing import Any, cast

from rest_framework.authentication import BaseAuthentication
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from governance.ledger.access.callers import NAMES, Caller, Identify, require_role
from governance.ledger.access.credentials import Bearer, read_authorization
from governance.ledger.engine.batch import execute

ADMIN_ONLY = ("admin",)
READERS = ("admin", "reader")


def open_to[Handler: Callable[..., Any]](*roles: str) -> Callable[[Handler], Handler]:
    def mark(handler: Handler) -> Handler:
        handler.roles = roles  # type: ignore[attr-defined]
        return handler

    return mark


def readable[View: type](view: View) -> View:
    """Opens the view's GET to reader keys too. The view must keep a key for one tenant to that tenant."""
    view.get_roles = READERS  # type: ignore[attr-defined]
    return view


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Caller, Bearer]:
        bearer = read_authorization(request.headers.get("authorization", ""))
        return execute(Identify(bearer=bearer)), bearer


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        handler = getattr(view, (request.method or "").lower(), None)
        usual = getattr(view, "get_roles", ADMIN_ONLY) if request.method == "GET" else ADMIN_ONLY
        require_role(caller(request), getattr(handler, "roles", usual) if handler else tuple(NAMES))
        return True


def caller(request: Request) -> Caller:
    return cast(Caller, request.user)


def bearer(request: Request) -> Bearer:
    return cast(Bearer, request.auth)


def actor(request: Request) -> str:
    return caller(request).actor
