"""Errors as application/problem+json."""

import logging
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from django.core.exceptions import TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpResponse
from rest_framework import exceptions

from governance import transport
from governance.api import json_codec
from governance.database import outages
from tenants.errors import Problem, internal, invalid, unavailable
from tenants.fields import storable

logger = logging.getLogger(__name__)

CONTENT_TYPE = "application/problem+json"
MAX_ERRORS = 20


def body(problem: Problem) -> dict[str, Any]:
    status = problem.status
    fixed = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return {**fixed, "code": problem.code, "detail": problem.detail, **problem.extra}


def as_problem(error: Exception) -> Problem | None:
    """None for a fault of our own."""
    match error:
        case Problem():
            return error
        case exceptions.ValidationError():
            found = dict(_messages(error.detail, ""))
            return invalid({storable(name[:100]): storable(found[name][:300]) for name in list(found)[:MAX_ERRORS]})
        case TooManyFieldsSent():
            return Problem("invalid", "The query has too many parameters.")
        case Http404() | exceptions.NotFound():
            return Problem("not_found", "Nothing has this address.")
        case exceptions.MethodNotAllowed():
            return Problem("method_not_allowed", str(error.detail))
        case OperationalError() | InterfaceError():
            return unavailable(outages.cause(error))
    return None


def response(problem: Problem) -> HttpResponse:
    return HttpResponse(json_codec.encode(body(problem)), CONTENT_TYPE, problem.status, headers=problem.headers)


def handle(error: Exception, _context: dict[str, Any]) -> HttpResponse:
    problem = as_problem(error)
    if problem is None:
        logger.error("A request failed", exc_info=error)
    return response(problem or internal())


async def send(to: transport.Send, problem: Problem) -> None:
    headers = transport.encoded(problem.headers)
    await transport.respond(to, problem.status, json_codec.encode(body(problem)), CONTENT_TYPE.encode(), headers)


def _messages(detail: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _messages(inner, path if name == "non_field_errors" else f"{path}.{name}".lstrip("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _messages(inner, path)
    else:
        yield path or "body", str(detail)
