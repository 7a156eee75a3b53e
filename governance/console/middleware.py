"""What holds for every page: the content security policy, no caching, and failures that read calmly."""

import logging
import re
from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from governance.console import errors
from governance.console.access import View
from governance.console.once import SentBefore
from tenants.errors import Problem

logger = logging.getLogger(__name__)

NOT_A_PAGE = re.compile(r"/(api/|ofrep/|metrics$)")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class ConsoleMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if NOT_A_PAGE.match(request.path):
            return self.get_response(request)
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            response = errors.bad_request(request)
        else:
            response = self.get_response(request)
        response.headers["Content-Security-Policy"] = POLICY
        response.headers["Cache-Control"] = "no-store"
        return response

    def process_view(self, request: HttpRequest, view: View, *_: object) -> HttpResponse | None:
        return None if NOT_A_PAGE.match(request.path) or hasattr(view, "roles") else errors.forbidden(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if NOT_A_PAGE.match(request.path):
            return None
        if isinstance(error, errors.DATABASE_AWAY):
            logger.warning("The database is not answering: %s", error)
            return errors.database_away(error)
        if isinstance(error, SentBefore):
            messages.info(request, str(error))
            return redirect(error.back)
        if isinstance(error, Problem):
            return errors.database_away(error) if error.code == "unavailable" else errors.page(request, error)
        return None
