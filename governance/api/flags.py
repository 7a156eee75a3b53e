"""Kill switches: flipping them, and reading them as flags."""

import django_filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from flags.keys import DEFAULT_MESSAGE
from flags.models import Switch
from governance.api import access, fields
from governance.api.actions import Action, AgentRequest, Reply, tagged
from governance.api.decisions import RejectionSerializer, rejections
from governance.ledger.commands.switching import ReadFlags, flip
from governance.ledger.engine.rows import SwitchState
from governance.ledger.reads.filters import YesOrNo


class FlagsQuerySerializer(fields.Strict):
    tenant = fields.name()
    feature = fields.name()
    model = fields.name()


class EngagedSerializer(fields.Strict):
    scope = serializers.ChoiceField(Switch.Scope.choices)
    name = serializers.CharField(allow_blank=True)
    message = serializers.CharField(allow_blank=True)


class FlagsSerializer(fields.Strict):
    paused = serializers.BooleanField()
    message = serializers.CharField(allow_null=True, help_text="For the end user, while paused.")
    switches = EngagedSerializer(many=True)


def pause_message(switches: list[SwitchState]) -> str | None:
    return (switches[0].message or DEFAULT_MESSAGE) if switches else None


class FlagsAction(Action):
    """Whether a switch would stop such a call, for greying out a button. A reserve checks for itself."""

    summary = "Read the flags"
    request = FlagsQuerySerializer
    responses = {200: FlagsSerializer, 304: None}

    def command(self, call: AgentRequest) -> ReadFlags:
        return ReadFlags(bearer=call.bearer, **call.values)

    def reply(self, call: AgentRequest, result: list[SwitchState]) -> Reply:
        return tagged(call, {"paused": bool(result), "message": pause_message(result), "switches": result})


class FlagsView(APIView):
    get = FlagsAction().as_handler("GET")


class SwitchSerializer(fields.StrictModel):
    class Meta:
        model = Switch
        fields = ("scope", "name", "engaged", "reason", "message", "changed_by", "changed_at")


class SwitchFilter(django_filters.FilterSet):
    scope = django_filters.ChoiceFilter(choices=Switch.Scope.choices)
    engaged = YesOrNo()


class SwitchesView(ListAPIView[Switch]):
    queryset = Switch.objects.all()
    serializer_class = SwitchSerializer
    filterset_class = SwitchFilter


class FlipSerializer(fields.Strict):
    engaged = serializers.BooleanField()
    reason = fields.note(help_text="Required to engage. Agents never see it.")
    message = serializers.CharField(max_length=500, required=False, allow_blank=True, help_text="For end users.")
    resume = serializers.BooleanField(required=False, help_text="When lifting: resume the runs that it stopped.")


class FlippedSerializer(SwitchSerializer):
    resumed_runs = serializers.IntegerField()
    stopped_runs = serializers.IntegerField(help_text="Once lifted: the runs that it stopped and that still wait.")
    rejected = RejectionSerializer(many=True, help_text="With `resume`: those runs, and why.")

    class Meta(SwitchSerializer.Meta):
        fields = (*SwitchSerializer.Meta.fields, "resumed_runs", "stopped_runs", "rejected")  # type: ignore[assignment]


class SwitchView(APIView):
    scope = ""

    @extend_schema(summary="Engage or lift a switch", request=FlipSerializer, responses=FlippedSerializer)
    def put(self, request: Request, name: str = "") -> Response:
        values = fields.read(FlipSerializer, request.data)
        flipped = flip(actor=access.actor(request), scope=self.scope, name=name, **values)
        counts = {"resumed_runs": flipped.resumed, "stopped_runs": flipped.still_stopped}
        return Response(
            fields.show(SwitchSerializer, flipped.switch) | counts | {"rejected": rejections(flipped.rejected)}
        )
