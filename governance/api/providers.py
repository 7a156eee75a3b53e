from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from governance.api import access, fields
from governance.pricing import providers
from governance.pricing.models import Provider


class ProviderSerializer(fields.StrictModel):
    api_key = serializers.CharField(write_only=True, required=False, allow_blank=True, allow_null=True, max_length=4096)
    headers = fields.JsonObject(write_only=True, required=False, allow_null=True)
    kind = serializers.CharField(required=False, allow_blank=True, allow_null=True, max_length=64)
    discount_percent = fields.Percent(required=False, allow_null=True)
    models = fields.JsonObject(required=False, allow_null=True)
    free = serializers.BooleanField(required=False, allow_null=True)
    has_key = serializers.BooleanField(read_only=True)
    has_headers = serializers.BooleanField(read_only=True)

    class Meta:
        model = Provider
        fields = ("slug", *providers.PROVIDER_FIELDS, *providers.SECRET_FIELDS, "has_key", "has_headers")


class ProvidersView(ListAPIView[Provider]):
    queryset = Provider.objects.all()
    serializer_class = ProviderSerializer

    @extend_schema(responses={201: ProviderSerializer})
    def post(self, request: Request) -> Response:
        values = fields.read(ProviderSerializer, request.data)
        provider = providers.create_provider(actor=access.actor(request), values=values)
        return Response(fields.show(ProviderSerializer, provider), 201)


class ProviderView(RetrieveAPIView[Provider]):
    queryset = Provider.objects.all()
    serializer_class = ProviderSerializer
    lookup_field = "slug"

    def patch(self, request: Request, slug: str) -> Response:
        values = fields.read_changes(ProviderSerializer, request.data, slug=slug)
        provider = providers.update_provider(actor=access.actor(request), slug=slug, values=values)
        return Response(fields.show(ProviderSerializer, provider))

    def delete(self, request: Request, slug: str) -> Response:
        providers.delete_provider(actor=access.actor(request), slug=slug)
        return Response(status=204)
