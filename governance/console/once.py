"""Acting on a form only once, although a reload or a second click sends it again."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from governance.console.models import SentForm
from tenants import clock

NOTHING_MORE = "That form had already been sent, so nothing more was done."
NOT_SHOWN_AGAIN = f"{NOTHING_MORE} A key, a secret or a link is never shown a second time."


class SentBefore(Exception):
    """The middleware answers it with the message, on the page `back`."""

    def __init__(self, message: str, back: str) -> None:
        super().__init__(message)
        self.back = back


@contextmanager
def once(request: HttpRequest, *, back: str, message: str = NOTHING_MORE) -> Iterator[None]:
    """Put it around a service call that makes something new each time. A call that fails may be tried again."""
    with transaction.atomic():
        # Django masks the CSRF token afresh for each page, so it tells a reload from the same values typed again.
        if "csrfmiddlewaretoken" in request.POST:
            sent, now = repr((request.path, sorted(request.POST.lists()))), clock.now()
            digest = salted_hmac("sent form", sent, algorithm="sha256").hexdigest()
            if not SentForm.objects.get_or_create(digest=digest, defaults={"at": now})[1]:
                raise SentBefore(message, back)
            SentForm.objects.filter(at__lt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
        yield
