"""Pages of a long list."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from tenants.errors import Problem

PAGE_SIZE = 50


@dataclass
class Page[T]:
    rows: list[T]
    first_url: str | None  # None on the first page.
    next_url: str | None


def keyset[M: Model](request: HttpRequest, rows: QuerySet[M], *, key: str = "-pk", size: int = PAGE_SIZE) -> Page[M]:
    """The rows that follow `?after=`, in the order of a unique, indexed field. Every page costs the same."""
    field = key.removeprefix("-")
    if after := request.GET.get("after"):
        try:
            rows = rows.filter(**{f"{field}__{'gt' if key == field else 'lt'}": after})
        except ValueError, ValidationError:
            raise _no_such_page() from None
    found = list(rows.order_by(key)[: size + 1])
    return _page(request, found[:size], getattr(found[size - 1], field) if len(found) > size else None)


def by_position[T](request: HttpRequest, fetch: Callable[[int, int], Iterable[T]], *, size: int = PAGE_SIZE) -> Page[T]:
    """For a list that has to be sorted whole in any case, so a key saves nothing. `fetch` takes a start and an end."""
    after = request.GET.get("after") or "0"
    if not (after.isdecimal() and len(after) < 10):
        raise _no_such_page()
    end = int(after) + size
    found = list(fetch(int(after), end + 1))
    return _page(request, found[:size], end if len(found) > size else None)


def _page[T](request: HttpRequest, rows: list[T], last: Any) -> Page[T]:
    query = request.GET.copy()
    on_first_page = query.pop("after", None) is None
    first_url = None if on_first_page else f"{request.path}?{query.urlencode()}"
    query["after"] = str(last)
    return Page(rows, first_url, None if last is None else f"{request.path}?{query.urlencode()}")


def _no_such_page() -> Problem:
    return Problem("not_found", "This list has no such page. Start again from its first page.")
