from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.alerts import selectors, services
from governance.alerts.models import Channel
from governance.api import access, fields


class ResultSerializer(fields.Strict):
    ok = serializers.BooleanField()
    detail = serializers.CharField()
    at = fields.Time(allow_null=True)


class ChannelRequest(fields.Strict):
    kind = serializers.ChoiceField(Channel.Kind.values)
    target = serializers.CharField(max_length=services.MAX_TARGET, help_text="An email address, or a URL.")
    tenant = fields.name(help_text="Only this tenant's alerts. Without it, all alerts.")
    name = serializers.CharField(max_length=100, required=False, allow_blank=True)


class ChannelSerializer(fields.StrictModel):
    target = serializers.CharField(source="hint", help_text="An email address, or only the host of a URL.")
    tenant = fields.name(source="tenant_id")
    last_result = serializers.SerializerMethodField()

    class Meta:
        model = Channel
        fields = ("id", "kind", "target", "tenant", "name", "created_at", "disabled_at", "last_result")

    @extend_schema_field(ResultSerializer(allow_null=True))
    def get_last_result(self, channel: Channel) -> dict[str, Any] | None:
        result = selectors.last_result(channel)
        return fields.show(ResultSerializer, result) if result else None


class NewChannelSerializer(ChannelSerializer):
    secret = serializers.CharField(allow_null=True, help_text="Verifies a webhook's signatures. Shown this once.")

    class Meta(ChannelSerializer.Meta):
        fields = (*ChannelSerializer.Meta.fields, "secret")  # type: ignore[assignment]


class ChannelsView(ListAPIView[Channel]):
    queryset = Channel.objects.all()
    serializer_class = ChannelSerializer
    filterset_class = selectors.ChannelFilter

    @extend_schema(request=ChannelRequest, responses={201: NewChannelSerializer})
    def post(self, request: Request) -> Response:
        row, secret = services.create_channel(actor=access.actor(request), **fields.read(ChannelRequest, request.data))
        shown = fields.show(ChannelSerializer, row) | {"secret": secret}
        return Response(shown, 201, headers={"cache-control": "no-store"})


class ChannelView(RetrieveAPIView[Channel]):
    queryset = Channel.objects.all()
    serializer_class = ChannelSerializer
    lookup_field = "id"

    @extend_schema(request=ChannelRequest, description="What the channel is still owed goes to a new target at once.")
    def patch(self, request: Request, id: int) -> Response:
        values = fields.read_changes(ChannelRequest, request.data, kind=self.get_object().kind)
        channel = services.update_channel(actor=access.actor(request), channel_id=id, values=values)
        return Response(fields.show(ChannelSerializer, channel))

    def delete(self, request: Request, id: int) -> Response:
        services.remove_channel(actor=access.actor(request), channel_id=id)
        return Response(status=204)


class ChannelTestView(APIView):
    @extend_schema(summary="Send a test message, and wait for the result", request=None, responses=ChannelSerializer)
    def post(self, request: Request, id: int) -> Response:
        channel = services.test_channel(actor=access.actor(request), channel_id=id)
        return Response(fields.show(ChannelSerializer, channel))
