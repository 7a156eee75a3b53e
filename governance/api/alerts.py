from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.alerts import selectors, services
from governance.alerts.models import Delivery
from governance.alerts.wording import summarize
from governance.api import access, fields, listing
from governance.ledger.models import Alert
from tenants.errors import Problem


class DeliverySerializer(fields.StrictModel):
    alert = serializers.IntegerField(source="alert_id")
    channel = serializers.IntegerField(source="channel_id")

    class Meta:
        model = Delivery
        fields = ("id", "alert", "channel", "state", "tries", "tried_at", "next_try_at", "error")


class AlertSerializer(fields.StrictModel):
    tenant = fields.name(source="tenant_id")
    run = serializers.UUIDField(source="run_id", allow_null=True)
    headline = serializers.SerializerMethodField()
    data = fields.JsonObject(help_text="The numbers behind it, by kind.")  # type: ignore[assignment]
    deliveries = serializers.SerializerMethodField()

    class Meta:
        model = Alert
        fields = (
            *("id", "kind", "tenant", "run", "headline", "data", "created_at"),
            *("acknowledged_at", "acknowledged_by", "deliveries"),
        )

    def get_headline(self, alert: Alert) -> str:
        return summarize(alert).headline

    @extend_schema_field(DeliverySerializer(many=True))
    def get_deliveries(self, alert: Alert) -> list[dict[str, Any]]:
        return [fields.show(DeliverySerializer, delivery) for delivery in alert.deliveries.all()]


class AcknowledgeRequest(fields.Strict):
    kind = serializers.ChoiceField(Alert.Kind.values, required=False)
    tenant = fields.name(allow_null=False)
    up_to = serializers.IntegerField(required=False, help_text="The newest alert that you have seen.")


class RetryRequest(fields.Strict):
    channel = serializers.IntegerField(required=False)
    alert = serializers.IntegerField(required=False)


class CountSerializer(fields.Strict):
    count = serializers.IntegerField()


class AlertsView(ListAPIView[Alert]):
    queryset = selectors.alerts_with_deliveries()
    serializer_class = AlertSerializer
    filterset_class = selectors.AlertFilter


class AlertView(RetrieveAPIView[Alert]):
    queryset = selectors.alerts_with_deliveries()
    serializer_class = AlertSerializer
    lookup_field = "id"


class AcknowledgeView(APIView):
    @extend_schema(request=None, responses=AlertSerializer)
    def post(self, request: Request, id: int) -> Response:
        one = selectors.alerts_with_deliveries().filter(pk=id)
        services.acknowledge(actor=access.actor(request), alerts=one)
        return Response(fields.show(AlertSerializer, get_object_or_404(one)))


class AcknowledgeAllView(APIView):
    @extend_schema(operation_id="alerts_acknowledge_all", request=AcknowledgeRequest, responses=CountSerializer)
    def post(self, request: Request) -> Response:
        """Acknowledges every open alert that matches."""
        chosen = listing.filtered(
            selectors.AlertFilter, fields.read(AcknowledgeRequest, request.data), selectors.alerts()
        )
        return Response({"count": services.acknowledge(actor=access.actor(request), alerts=chosen)})


class DeliveriesView(ListAPIView[Delivery]):
    queryset = Delivery.objects.all()
    serializer_class = DeliverySerializer
    filterset_class = selectors.DeliveryFilter


class RetryView(APIView):
    @extend_schema(request=None, responses=DeliverySerializer)
    def post(self, request: Request, id: int) -> Response:
        one = Delivery.objects.filter(pk=id)
        retried, delivery = services.retry(actor=access.actor(request), deliveries=one), get_object_or_404(one)
        if not retried:
            raise Problem("conflict", f"This delivery is {delivery.state}, and no try of it has failed.")
        return Response(fields.show(DeliverySerializer, delivery))


class RetryAllView(APIView):
    @extend_schema(operation_id="deliveries_retry_all", request=RetryRequest, responses=CountSerializer)
    def post(self, request: Request) -> Response:
        """Retries every failed delivery that matches."""
        chosen = listing.filtered(
            selectors.DeliveryFilter, fields.read(RetryRequest, request.data), Delivery.objects.all()
        )
        return Response({"count": services.retry(actor=access.actor(request), deliveries=chosen)})
