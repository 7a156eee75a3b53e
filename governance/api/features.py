from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from governance.api import access, fields
from governance.ledger import features, removing
from governance.ledger.models import Feature
from governance.ledger.runs.limits import FEATURE_FIELDS

LEARNED = ("learned_tokens_per_s", "learned_runs")


class FeatureSerializer(fields.StrictModel):
    class Meta:
        model = Feature
        fields = ("slug", *FEATURE_FIELDS, *LEARNED)
        read_only_fields = LEARNED


class FeaturesView(ListAPIView[Feature]):
    queryset = Feature.objects.all()
    serializer_class = FeatureSerializer
    age = "created_at"

    @extend_schema(responses={201: FeatureSerializer})
    def post(self, request: Request) -> Response:
        values = fields.read(FeatureSerializer, request.data)
        feature = features.create_feature(actor=access.actor(request), slug=values.pop("slug"), values=values)
        return Response(fields.show(FeatureSerializer, feature), 201)


class FeatureView(RetrieveAPIView[Feature]):
    queryset = Feature.objects.all()
    serializer_class = FeatureSerializer
    lookup_field = "slug"

    def patch(self, request: Request, slug: str) -> Response:
        values = fields.read_changes(FeatureSerializer, request.data, slug=slug)
        feature = features.update_feature(actor=access.actor(request), slug=slug, values=values)
        return Response(fields.show(FeatureSerializer, feature))

    @extend_schema(summary="Delete a feature that has never been used")
    def delete(self, request: Request, slug: str) -> Response:
        removing.delete_feature(actor=access.actor(request), slug=slug)
        return Response(status=204)
