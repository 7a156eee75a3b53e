"""Lists: newest first, filtered, and paged by key so that the millionth page costs what the first does."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django_filters import FilterSet
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import serializers
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from governance.api import fields
from tenants.errors import invalid

PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000


class PageQuery(fields.Strict):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_PAGE_SIZE, required=False)
    cursor = serializers.CharField(max_length=200, required=False)


def page_query(request: Request) -> tuple[int, str | None]:
    asked = {key: request.query_params[key] for key in ("limit", "cursor") if key in request.query_params}
    values = fields.read(PageQuery, asked)
    return values.get("limit", PAGE_SIZE), values.get("cursor")


def next_url(request: Request, cursor: object) -> str:
    return replace_query_param(request.build_absolute_uri(), "cursor", str(cursor))


def bad_cursor() -> Exception:
    return invalid({"cursor": "Use the `next` address of the page before."})


def filtered(filterset: type[FilterSet] | None, asked: dict[str, Any], rows: QuerySet[Any]) -> QuerySet[Any]:
    known = filterset.base_filters if filterset else {}
    if unknown := [key for key in asked if key not in known]:
        raise serializers.ValidationError(dict.fromkeys(unknown, "Unknown filter."))
    if filterset is None:
        return rows
    bound = filterset(asked, rows)
    if not bound.is_valid():
        raise serializers.ValidationError({key: list(texts) for key, texts in bound.errors.items()})
    narrowed: QuerySet[Any] = bound.qs
    return narrowed


class Filters(DjangoFilterBackend):
    def filter_queryset(self, request: Any, queryset: QuerySet[Any], view: Any) -> QuerySet[Any]:
        asked = {key: value for key, value in request.query_params.items() if key not in ("limit", "cursor")}
        return filtered(getattr(view, "filterset_class", None), asked, queryset)


class NewestFirst(BasePagination):
    """By the view's `unique_key`, the primary key by default; before that by its `age`, if that key says nothing."""

    next: str | None = None

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        limit, cursor = page_query(request)
        key, age = getattr(view, "unique_key", "pk"), getattr(view, "age", None)
        rows = queryset.order_by(*([f"-{age}"] if age else []), f"-{key}")
        if cursor:
            try:
                before = Q(**{f"{key}__lt": cursor})
                if age:
                    moment = queryset.model._default_manager.filter(**{key: cursor}).values(age)
                    before = Q(**{f"{age}__lt": moment}) | (Q(**{age: moment[:1]}) & before)
                rows = rows.filter(before)
            except ValueError, ValidationError:
                raise bad_cursor() from None
        page = list(rows[: limit + 1])
        if len(page) > limit:
            self.next = next_url(request, getattr(page[limit - 1], key))
        return page[:limit]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": ["string", "null"]}}
        return {"type": "object", "required": ["results", "next"], "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        size = {"type": "integer", "minimum": 1, "maximum": MAX_PAGE_SIZE, "default": PAGE_SIZE}
        return [
            {"name": "limit", "in": "query", "required": False, "schema": size},
            {"name": "cursor", "in": "query", "required": False, "schema": {"type": "string"}},
        ]
