"""The history of stops."""

from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.api import fields
from governance.api.reports import PeriodQuerySerializer
from governance.ledger.models import Run
from governance.ledger.reads import stops


class StopsQuerySerializer(PeriodQuerySerializer):
    groups = stops.GROUPS

    reason = serializers.ChoiceField(Run.StopReason.choices, required=False)


class StopCountSerializer(fields.Strict):
    day = serializers.DateField(required=False, help_text="The ceiling's billing day.")
    reason = fields.name()
    tenant = fields.name(allow_null=True)
    feature = fields.name(allow_null=True)
    count = serializers.IntegerField()


STOP_LIST = inline_serializer(
    "StopCountList", {"results": StopCountSerializer(many=True), "next": serializers.CharField(allow_null=True)}
)


class StopsView(APIView):
    @extend_schema(summary="Stops for any period and grouping", parameters=[StopsQuerySerializer], responses=STOP_LIST)
    def get(self, request: Request) -> Response:
        group_by, values = StopsQuerySerializer.read(request)
        return Response({"results": list(stops.counts(stops.matching(**values), group_by)), "next": None})
