"""Runs, as agents and their backends use them."""

import functools
import json
from types import SimpleNamespace
from typing import Any
from uuid import UUID

import msgspec
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.api import access, fields, json_codec, listing
from governance.api.actions import IDEMPOTENCY_KEY, Action, AgentRequest, Reply
from governance.ledger.access.callers import API_ROLES, KEY_ROLES
from governance.ledger.commands.runs import ClaimRun, FinishRun, ReadRun, RunView, StartRun, StopRun
from governance.ledger.engine.batch import execute
from governance.ledger.models import DEFAULT_FEATURE, Feature, Run
from governance.ledger.reads.filters import RunFilter
from governance.ledger.reads.trace import Place, trace
from governance.ledger.runs import checkpoints, limits
from tenants.errors import invalid

MAX_METADATA_BYTES = 16 * 1024
GIVEN_REASONS = ("agent", "operator", "call_timeout", "deadline")


class RunLimitsSerializer(fields.StrictModel):
    class Meta:
        model = Feature
        fields = limits.RUN_LIMITS


class LimitsSerializer(fields.StrictModel):
    class Meta:
        model = Feature
        fields = limits.FEATURE_FIELDS


class RunSummarySerializer(fields.Strict):
    id = serializers.CharField(source="run.id")
    tenant = serializers.CharField(source="run.tenant_id")
    feature = serializers.CharField(source="run.feature_id")
    user = serializers.CharField(source="run.user", allow_null=True)
    metadata = fields.JsonObject(source="run.metadata", allow_null=True)
    state = serializers.ChoiceField(Run.State.choices, source="run.state")
    stop_reason = serializers.ChoiceField(Run.StopReason.choices, source="run.stop_reason", allow_null=True)
    stop = fields.JsonObject(source="run.stop", allow_null=True, help_text="The stop's sentence and numbers.")
    steps = serializers.IntegerField(source="run.steps")
    tokens = serializers.IntegerField(source="run.tokens")
    spent_usd = fields.Money(source="run.spent_usd")
    held_usd = fields.Money(source="run.held_usd")
    limits = LimitsSerializer()
    model = serializers.CharField(source="run.model", allow_null=True, help_text="Chosen by a decision.")
    started_at = fields.Time(source="run.started_at")
    claimed_at = fields.Time(source="run.claimed_at", help_text="The deadline counts from here.")

    def to_representation(self, instance: Any) -> dict[str, Any]:
        if isinstance(instance, Run):
            instance = SimpleNamespace(
                run=instance, limits=limits.of_run(limits.of_feature(instance.feature), instance)
            )
        shown = super().to_representation(instance)
        return shown | {"stop": shown["stop"] if shown["stop_reason"] else None, "metadata": shown["metadata"] or {}}


class RunSerializer(RunSummarySerializer):
    checkpoint = fields.AnyJson(allow_null=True)
    credential = serializers.CharField(required=False, help_text="Only from a start or a claim, while it runs.")


def stored_parts(run_id: str) -> dict[str, Any]:
    checkpoint, metadata = checkpoints.with_metadata(run_id)
    return {"checkpoint": checkpoint and msgspec.Raw(checkpoint), "metadata": metadata or {}}


class RunAction(Action):
    responses = {200: RunSerializer}

    def reply(self, call: AgentRequest, result: RunView) -> Reply:
        body = fields.show(RunSummarySerializer, result) | {"checkpoint": None}
        if result.credential:
            body["credential"] = result.credential
        complete = None if result.fresh else functools.partial(stored_parts, result.run.id)
        return Reply(next(iter(self.responses)), body, complete=complete, reads=result.run.id)


class StartSerializer(fields.Strict):
    tenant = fields.name(help_text="Required with a key for all tenants.")
    feature = fields.name()
    user = fields.name(allow_blank=True, help_text="Your own id for the end user. It turns the rate limit on.")
    limits = RunLimitsSerializer(required=False, allow_null=True, help_text="These can only tighten the feature's.")
    metadata = fields.JsonObject(required=False, allow_null=True)


class StartAction(RunAction):
    """Hand the agent the run's `credential` and nothing else."""

    summary = "Start a run"
    request = StartSerializer
    responses = {201: RunSerializer}
    parameters = [IDEMPOTENCY_KEY]

    def command(self, call: AgentRequest) -> StartRun:
        get = call.values.get
        asked: dict[str, Any] = {
            "feature": get("feature") or DEFAULT_FEATURE,
            "user": get("user"),
            "tightened": limits.overrides(get("limits") or {}),
            "metadata": _storable(get("metadata")) if get("metadata") else None,
        }
        once: dict[str, Any] = {"idempotency_key": call.idempotency_key, "request_digest": call.request_digest(asked)}
        return StartRun(bearer=call.bearer, tenant=get("tenant"), **asked, **once)


def _storable(metadata: Any) -> Any:
    try:
        text = json.dumps(metadata, ensure_ascii=False, allow_nan=False, default=float).encode()
    except ValueError:
        raise invalid({"metadata": "NaN, infinite numbers and unpaired surrogates are not allowed."}) from None
    if len(text) > MAX_METADATA_BYTES:
        raise invalid({"metadata": f"Keep it under {MAX_METADATA_BYTES:,} bytes. Work belongs in the checkpoint."})
    if b"\\u0000" in text.replace(b"\\\\", b""):
        raise invalid({"metadata": "NUL characters are not allowed."})
    return json.loads(text)


class WaitSerializer(fields.Strict):
    wait = fields.Number(min_value=0, required=False, help_text="Seconds, 60 at most, to wait for the state to change.")
    state = serializers.ChoiceField(
        Run.State.choices, required=False, help_text="The state that you last saw, so that no change is missed."
    )


class ReadAction(RunAction):
    summary = "Read a run"
    request = WaitSerializer

    def command(self, call: AgentRequest) -> ReadRun:
        return ReadRun(bearer=call.bearer, run_id=call.path["id"])


class FinishAction(RunAction):
    summary = "Finish a run"

    def command(self, call: AgentRequest) -> FinishRun:
        return FinishRun(bearer=call.bearer, run_id=call.path["id"])


class StopSerializer(fields.Strict):
    reason = fields.note(help_text=f"One of {', '.join(GIVEN_REASONS)}. Any other text is kept as the note.")
    note = fields.note()


class StopAction(RunAction):
    summary = "Stop a run"
    request = StopSerializer

    def command(self, call: AgentRequest) -> StopRun:
        reason, note = call.values.get("reason"), call.values.get("note", "")
        if reason not in GIVEN_REASONS:
            reason, note = None, ": ".join(filter(None, (reason, note)))
        return StopRun(bearer=call.bearer, run_id=call.path["id"], reason=reason, note=note)


class ClaimAction(RunAction):
    """Take a resumable run. One claim wins, and gets a fresh credential and the checkpoint."""

    summary = "Claim a resumed run"
    parameters = [IDEMPOTENCY_KEY]

    def command(self, call: AgentRequest) -> ClaimRun:
        return ClaimRun(bearer=call.bearer, run_id=call.path["id"], idempotency_key=call.idempotency_key)


class RunsView(ListAPIView[Run]):
    queryset = Run.objects.none()
    serializer_class = RunSummarySerializer
    filterset_class = RunFilter
    post = StartAction().as_handler("POST")

    def get_queryset(self) -> QuerySet[Run]:
        runs, tenant = Run.objects.prefetch_related("feature"), getattr(self.request.user, "tenant", None)
        return runs.filter(tenant_id=tenant) if tenant else runs

    @access.open_to(*KEY_ROLES)
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return self.list(request)


class RunDetailView(APIView):
    get = ReadAction().as_handler("GET")


class FinishView(APIView):
    post = FinishAction().as_handler("POST")


class StopView(APIView):
    post = StopAction().as_handler("POST")


class ClaimView(APIView):
    post = ClaimAction().as_handler("POST")


class CheckpointSerializer(fields.Strict):
    data = fields.AnyJson(allow_null=True, help_text="Any JSON, up to 1 MiB.")  # type: ignore[assignment]


class SavedSerializer(fields.Strict):
    bytes = serializers.IntegerField()


class CheckpointAction(Action):
    summary = "Save a run's partial work"
    request = CheckpointSerializer
    responses = {200: SavedSerializer}
    body_limit = 8 * checkpoints.MAX_BYTES  # Room for escapes and indentation.

    def check_size(self, body: bytes) -> None:
        if len(body) > checkpoints.MAX_BYTES:
            checkpoints.check_size(json_codec.least_size(body) - len('{"data":}'), "at least ")

    def command(self, call: AgentRequest) -> ReadRun:
        call.values["data"] = checkpoints.encode(call.values["data"])
        return ReadRun(bearer=call.bearer, run_id=call.path["id"])

    def reply(self, call: AgentRequest, result: RunView) -> Reply:
        def save() -> dict[str, Any]:
            checkpoints.save(bearer=call.bearer, run=result.run, encoded=call.values["data"])
            return {"bytes": len(call.values["data"])}

        return Reply(200, {}, complete=save)


class CheckpointView(APIView):
    put = CheckpointAction().as_handler("PUT")


class EventSerializer(fields.Strict):
    """Each kind adds its own numbers."""

    at = fields.Time()
    kind = serializers.CharField()


class EventsView(GenericAPIView[Run]):
    queryset = Run.objects.none()

    @extend_schema(summary="A run's trace", responses=EventSerializer(many=True))
    @access.open_to(*API_ROLES)
    def get(self, request: Request, id: str) -> Response:
        execute(ReadRun(bearer=access.bearer(request), run_id=id))
        limit, cursor = listing.page_query(request)
        is_admin = access.caller(request).role == "admin"
        entries, following = trace(id, limit=limit, at=_place(cursor) if cursor else Place(), for_admins=is_admin)
        results = [{"at": entry.at, "kind": entry.kind, **entry.data} for entry in entries]
        next_url = following and listing.next_url(request, f"{following.before}.{following.through}")
        return Response({"results": results, "next": next_url})


def _place(cursor: str) -> Place:
    before, _, through = cursor.partition(".")
    try:
        return Place(int(before), UUID(through))
    except ValueError:
        raise listing.bad_cursor() from None
