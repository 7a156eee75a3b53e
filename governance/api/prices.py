"""Model prices and tool prices."""

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView, get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from governance.api import access, fields
from governance.pricing import selectors, services
from governance.pricing.models import Price, ToolPrice


class PriceSerializer(fields.StrictModel):
    provider = fields.name(allow_blank=True, help_text="Empty for any provider.")
    effective_from = serializers.DateTimeField(required=False, allow_null=True, help_text="Now, at the earliest.")
    tier_multipliers = fields.JsonObject(required=False, help_text='Such as {"priority": "2"}.')

    class Meta:
        model = Price
        fields = ("id", "source", *services.PRICE_FIELDS, "effective_until")
        read_only_fields = ("source", "effective_until")


class PriceFilter(django_filters.FilterSet):
    model = django_filters.CharFilter(lookup_expr="iexact")
    provider = django_filters.CharFilter(lookup_expr="iexact")
    source = django_filters.ChoiceFilter(choices=Price.Source.choices)
    search = django_filters.CharFilter(method="in_force", help_text="Among the rows in force, by part of a name.")

    def in_force(self, prices: QuerySet[Price], _name: str, text: str) -> QuerySet[Price]:
        return prices.filter(id__in=selectors.current_prices(text).values("id"))


class PricesView(ListAPIView[Price]):
    queryset = Price.objects.all()
    serializer_class = PriceSerializer
    filterset_class = PriceFilter

    @extend_schema(responses={201: PriceSerializer})
    def post(self, request: Request) -> Response:
        price = services.add_price(actor=access.actor(request), values=fields.read(PriceSerializer, request.data))
        return Response(fields.show(PriceSerializer, price), 201)


class PriceView(RetrieveAPIView[Price]):
    queryset = Price.objects.all()
    serializer_class = PriceSerializer
    lookup_field = "id"

    @extend_schema(description="The past is never rewritten, so the reply is a new row.")
    def patch(self, request: Request, id: int) -> Response:
        values = fields.read_changes(PriceSerializer, request.data)
        price = services.revise_price(actor=access.actor(request), price_id=id, values=values)
        return Response(fields.show(PriceSerializer, price))

    @extend_schema(summary="End an operator's price, or cancel a future one")
    def delete(self, request: Request, id: int) -> Response:
        services.withdraw_price(actor=access.actor(request), price_id=id)
        return Response(status=204)


class ToolPriceSerializer(fields.StrictModel):
    class Meta:
        model = ToolPrice
        fields = ("tool", "usd_per_call")


class ToolPricesView(ListAPIView[ToolPrice]):
    queryset = ToolPrice.objects.all()
    serializer_class = ToolPriceSerializer

    @extend_schema(responses={201: ToolPriceSerializer})
    def post(self, request: Request) -> Response:
        price = services.set_tool_price(actor=access.actor(request), **fields.read(ToolPriceSerializer, request.data))
        return Response(fields.show(ToolPriceSerializer, price), 201)


class ToolPriceView(RetrieveAPIView[ToolPrice]):
    queryset = ToolPrice.objects.all()
    serializer_class = ToolPriceSerializer
    lookup_field = "tool"

    def patch(self, request: Request, tool: str) -> Response:
        old = get_object_or_404(ToolPrice, tool=tool)
        usd = fields.read_changes(ToolPriceSerializer, request.data, tool=tool).get("usd_per_call", old.usd_per_call)
        price = services.set_tool_price(actor=access.actor(request), tool=tool, usd_per_call=usd)
        return Response(fields.show(ToolPriceSerializer, price))

    def delete(self, request: Request, tool: str) -> Response:
        services.delete_tool_price(actor=access.actor(request), tool=tool)
        return Response(status=204)
