"""Error pages. Each says what happened and what to do next."""

import sys

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from governance.database import outages
from tenants.errors import Problem

DATABASE_AWAY = (OperationalError, InterfaceError)
TITLES = {403: "You cannot do that", 404: "Not found", 409: "That has changed", 413: "That is too large"}


def page(request: HttpRequest, problem: Problem) -> HttpResponse:
    title = TITLES.get(problem.status, "That did not work")
    if not (hasattr(request, "user") and request.user.is_authenticated):
        return _alone(problem.status, title, problem.detail)
    context = {"frame": "console/base.html", "title": title, "detail": problem.detail}
    return HttpResponse(render_to_string("console/error.html", context, request), status=problem.status)


def bad_request(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    detail = "The request was malformed or too large, or named a host other than SPENDBRAKE_PUBLIC_URL's."
    return _alone(400, "That did not work", detail)


def forbidden(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return page(request, Problem("forbidden", "Your role does not allow this. Ask an admin."))


def not_found(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return page(request, Problem("not_found", "Nothing has this address. Check it for a typing mistake."))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    detail = "Nothing was changed. Go back, reload the page and try again. The console needs cookies."
    return _alone(403, "That form has expired", detail)


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), DATABASE_AWAY):  # Outside a view, as when a session is saved.
        return database_away(sys.exception())
    return _alone(500, "Something went wrong", "The fault is ours, and the server's log has the details.")


def database_away(error: BaseException | None) -> HttpResponse:
    detail = "Until it is back, agents are refused and no new call is granted. Try again in a moment."
    response = _alone(503, outages.cause(error), detail)
    response.headers["Retry-After"] = "5"
    return response


def _alone(status: int, title: str, detail: str) -> HttpResponse:
    """A page that needs neither a session nor the database."""
    context = {"frame": "console/alone.html", "title": title, "detail": detail}
    return HttpResponse(render_to_string("console/error.html", context), status=status)
