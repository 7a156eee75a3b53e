"""Tenants and the global ceiling."""

from collections.abc import Sequence
from typing import Any

import django_filters
from django.db.models import Q, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.api import access, fields
from governance.ledger import removing
from governance.ledger.models import DayTotal
from governance.ledger.reads import reports
from governance.ledger.reads.filters import YesOrNo
from tenants import clock, services
from tenants.models import GLOBAL, Ceiling, Payer, Tenant


class TodaySerializer(fields.Strict):
    date = serializers.DateField()
    spent_usd = fields.Money()
    held_usd = fields.Money()
    limit_usd = fields.Money(allow_null=True, help_text="The daily limit in force, with today's extra.")
    resets_at = fields.Time()


class PayerSerializer(fields.StrictModel):
    daily_limit_usd = fields.Money(
        required=False,
        allow_null=True,
        help_text="0 refuses all that costs. Null is no limit, or the plan's. A new tenant with no plan must have it.",
    )
    timezone = serializers.CharField(required=False, max_length=64, help_text="An IANA name, such as Asia/Tokyo.")
    extra_today_usd = fields.Money(source="today.extra_usd", required=False, help_text="Lapses at the day's end.")
    today = TodaySerializer(read_only=True)


class TenantSerializer(PayerSerializer):
    plan = fields.name(source="plan_id")
    allowed_models = fields.model_names("Null leaves the plan's list in force, or with none allows all.")

    class Meta:
        model = Tenant
        fields = ("slug", *services.TENANT_FIELDS, services.EXTRA, "today")


class CeilingSerializer(PayerSerializer):
    class Meta:
        model = Ceiling
        fields = (*services.CEILING_FIELDS, services.EXTRA, "today")


def shown(serializer: type[PayerSerializer], payers: Sequence[Payer]) -> list[dict[str, Any]]:
    todays = reports.today_of(payers, clock.now())
    for payer in payers:
        payer.today = todays[payer.slug]  # type: ignore[attr-defined]
    return [fields.show(serializer, payer) for payer in payers]


def _reached(request: Request, slug: str) -> Payer:
    access.caller(request).require_tenant(slug)
    return services.get_payer(slug)


class TenantFilter(django_filters.FilterSet):
    search = django_filters.CharFilter(method="containing")
    timezone = django_filters.CharFilter()
    plan = django_filters.CharFilter("plan_id")
    archived = YesOrNo(help_text="Without it, archived tenants are left out.")

    def containing(self, tenants: QuerySet[Tenant], _name: str, text: str) -> QuerySet[Tenant]:
        return tenants.filter(Q(slug__icontains=text) | Q(name__icontains=text))


@access.readable
class TenantsView(ListAPIView[Tenant]):
    queryset = Tenant.objects.all()
    serializer_class = TenantSerializer
    filterset_class = TenantFilter
    age = "created_at"

    def get_queryset(self) -> QuerySet[Tenant]:
        own = access.caller(self.request).tenant
        tenants = Tenant.objects.filter(slug=own) if own else Tenant.objects.all()
        return tenants if self.request.query_params.get("archived") else tenants.filter(archived=False)

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset()))
        return self.get_paginated_response(shown(TenantSerializer, page or []))

    @extend_schema(responses={201: TenantSerializer})
    def post(self, request: Request) -> Response:
        values = fields.read(TenantSerializer, request.data)
        tenant = services.create_tenant(actor=access.actor(request), slug=values.pop("slug"), values=values)
        return Response(shown(TenantSerializer, [tenant])[0], 201)


@access.readable
class PayerView(APIView):
    serializer_class: type[PayerSerializer]

    def get(self, request: Request, slug: str = GLOBAL) -> Response:
        return Response(shown(self.serializer_class, [_reached(request, slug)])[0])

    def patch(self, request: Request, slug: str = GLOBAL) -> Response:
        values = fields.read_changes(self.serializer_class, request.data, slug=slug)
        payer = services.update_payer(actor=access.actor(request), slug=slug, values=values)
        return Response(shown(self.serializer_class, [payer])[0])


class TenantView(PayerView):
    serializer_class = TenantSerializer

    @extend_schema(summary="Delete a tenant that has never reserved", description="Any other can be `archived`.")
    def delete(self, request: Request, slug: str) -> Response:
        removing.delete_tenant(actor=access.actor(request), slug=slug)
        return Response(status=204)


class CeilingView(PayerView):
    serializer_class = CeilingSerializer


class DaySerializer(fields.StrictModel):
    class Meta:
        model = DayTotal
        fields = ("date", "spent_usd", "held_usd")


@access.readable
class DaysView(ListAPIView[DayTotal]):
    queryset = DayTotal.objects.none()
    serializer_class = DaySerializer
    unique_key = "date"

    def get_queryset(self) -> QuerySet[DayTotal]:
        return DayTotal.objects.filter(payer=_reached(self.request, self.kwargs.get("slug", GLOBAL)).slug)
