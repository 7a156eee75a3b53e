"""No answer to a change goes out before the change is durable, even if an earlier try of the request made it."""

from collections.abc import Callable

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse

from governance.api import problems
from tenants.lock import wait_until_durable

# A repeated create hears 409, and a repeated delete 404. Their senders take both to mean that the work is done.
FOUND_DONE = (404, 409)


def durable_answers(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def answer(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        changes = request.method not in ("GET", "HEAD", "OPTIONS") and request.resolver_match
        if changes and (response.status_code < 400 or response.status_code in FOUND_DONE):
            try:
                wait_until_durable()
            except (OperationalError, InterfaceError) as error:
                if not request.path.startswith("/api/"):
                    raise
                return problems.handle(error, {})
        return response

    return answer
