"""Resuming and discarding stopped runs."""

from collections.abc import Iterable, Mapping
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.api import access, fields, listing
from governance.api.runs import RunLimitsSerializer, RunSerializer, RunSummarySerializer, stored_parts
from governance.ledger.commands import recovery
from governance.ledger.models import Run
from governance.ledger.reads.filters import RunFilter
from tenants.errors import Problem, invalid

MAX_NAMED_RUNS = 10_000


class DecisionSerializer(fields.Strict):
    action = serializers.ChoiceField(recovery.ACTIONS)
    note = fields.note()
    limits = RunLimitsSerializer(required=False, allow_null=True, help_text="The run's new limits, in total.")
    model = fields.name(help_text="Go on with this model instead.")
    false_positive = serializers.BooleanField(
        required=False, help_text="Exempt this run from the progress and rate rules."
    )


class BulkDecisionSerializer(DecisionSerializer):
    runs = serializers.ListField(child=serializers.UUIDField(), max_length=MAX_NAMED_RUNS, required=False)
    filter = serializers.DictField(
        child=serializers.CharField(), required=False, help_text="Every stopped run that `GET /runs` would match."
    )


class RejectionSerializer(fields.Strict):
    run = serializers.CharField()
    code = serializers.CharField()
    detail = serializers.CharField()


class OutcomeSerializer(fields.Strict):
    decided = serializers.ListField(child=serializers.CharField())
    rejected = RejectionSerializer(many=True)


def rejections(rejected: Mapping[str, Problem]) -> list[dict[str, str]]:
    return [{"run": run, "code": why.code, "detail": why.detail} for run, why in rejected.items()]


def decide(request: Request, run_ids: Iterable[object], values: dict[str, Any]) -> recovery.Outcome:
    return recovery.decide(
        actor=access.actor(request), run_ids=run_ids, new_limits=values.pop("limits", None), **values
    )


class DecisionView(APIView):
    @extend_schema(summary="Decide on a stopped run", request=DecisionSerializer, responses=RunSerializer)
    def post(self, request: Request, id: str) -> Response:
        if rejected := decide(request, [id], fields.read(DecisionSerializer, request.data)).rejected:
            raise rejected[id]
        return Response(fields.show(RunSummarySerializer, Run.objects.get(id=id)) | stored_parts(id))


class DecisionsView(APIView):
    @extend_schema(summary="Decide on many runs", request=BulkDecisionSerializer, responses=OutcomeSerializer)
    def post(self, request: Request) -> Response:
        values = fields.read(BulkDecisionSerializer, request.data)
        if ("runs" in values) == ("filter" in values):
            raise invalid({"runs": "Send `runs` or a `filter`."})
        if values.get("filter") == {} and values["action"] == "discard":
            raise invalid({"filter": 'A discard is for good. To discard every stopped run, send {"state": "stopped"}.'})
        if "filter" in values:
            matching = listing.filtered(RunFilter, values.pop("filter"), recovery.stopped_runs())
            values["runs"] = list(matching.order_by("id").values_list("id", flat=True))
        outcome = decide(request, values.pop("runs"), values)
        return Response({"decided": outcome.decided, "rejected": rejections(outcome.rejected)})
