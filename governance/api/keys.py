from datetime import UTC

import django_filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from governance.api import access, fields
from governance.ledger.commands.revoking import revoke_key
from governance.ledger.features import create_key
from tenants.models import ApiKey


class KeySerializer(fields.StrictModel):
    tenant = fields.name(source="tenant_id")
    user = fields.name(help_text="For an agent key: the user that its spend counts for.")
    expires_at = serializers.DateTimeField(required=False, allow_null=True, default_timezone=UTC)

    class Meta:
        model = ApiKey
        fields = ("id", "role", "tenant", "feature", "user", "name", "hint", "created_at", "expires_at", "revoked_at")
        read_only_fields = ("hint", "created_at", "revoked_at")


class NewKeySerializer(KeySerializer):
    key = serializers.CharField(help_text="Shown this once.")

    class Meta(KeySerializer.Meta):
        fields = (*KeySerializer.Meta.fields, "key")  # type: ignore[assignment]


class RevokeQuery(fields.Strict):
    stop_runs = serializers.BooleanField(required=False, help_text="Also stop the runs that the key started.")


class KeyFilter(django_filters.FilterSet):
    role = django_filters.ChoiceFilter(choices=ApiKey.Role.choices)
    tenant = django_filters.CharFilter("tenant_id")


class KeysView(ListAPIView[ApiKey]):
    queryset = ApiKey.objects.all()
    serializer_class = KeySerializer
    filterset_class = KeyFilter

    @extend_schema(responses={201: NewKeySerializer})
    def post(self, request: Request) -> Response:
        row, key = create_key(actor=access.actor(request), **fields.read(KeySerializer, request.data))
        return Response(fields.show(KeySerializer, row) | {"key": key}, 201, headers={"cache-control": "no-store"})


class KeyView(RetrieveAPIView[ApiKey]):
    queryset = ApiKey.objects.all()
    serializer_class = KeySerializer
    lookup_field = "id"

    @extend_schema(summary="Revoke a key", parameters=[RevokeQuery])
    def delete(self, request: Request, id: int) -> Response:
        options = fields.read(RevokeQuery, request.query_params.dict())
        revoke_key(actor=access.actor(request), key_id=id, **options)
        return Response(status=204)
