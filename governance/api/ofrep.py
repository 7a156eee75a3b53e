"""Switches as boolean flags over OpenFeature's remote evaluation protocol. True means engaged.

`paused` is true when any switch covers the context's `tenant`, `feature` and `model`. The other flags are single
switches: `global`, `tenant:acme`, `feature:support-agent`, `model:gpt-6-luna`.
"""

from typing import Any

from rest_framework import serializers
from rest_framework.views import APIView

from flags.keys import keys_covering, switch_key
from governance.api import fields
from governance.api.actions import Action, AgentRequest, Reply, tagged
from governance.api.flags import FlagsQuerySerializer, pause_message
from governance.ledger.commands.switching import ReadFlags
from governance.ledger.engine.rows import SwitchState
from tenants.errors import Problem

TARGETS = ("tenant", "feature", "model")


class EvaluationSerializer(fields.Strict):
    context = fields.JsonObject(required=False, allow_null=True)  # type: ignore[assignment]


class FlagSerializer(fields.Strict):
    key = serializers.CharField()
    value = serializers.BooleanField()
    reason = serializers.CharField()
    variant = serializers.CharField()
    metadata = fields.JsonObject()


class AllFlagsSerializer(fields.Strict):
    flags = FlagSerializer(many=True)


class EvaluationErrorSerializer(fields.Strict):
    key = serializers.CharField(required=False)
    errorCode = serializers.CharField()
    errorDetails = serializers.CharField()


def flag(key: str, engaged: list[SwitchState]) -> dict[str, Any]:
    scope = key.partition(":")[0]
    switches = [switch for switch in engaged if scope in ("paused", switch.scope)]
    metadata = {"message": pause_message(switches)} if switches else {}
    variant = "engaged" if switches else "clear"
    reason = "TARGETING_MATCH" if scope == "paused" else "STATIC"
    return {"key": key, "value": bool(switches), "reason": reason, "variant": variant, "metadata": metadata}


class EvaluateAll(Action):
    summary = "Evaluate every flag (OFREP)"
    request = EvaluationSerializer
    responses = {200: AllFlagsSerializer, 304: None, 400: EvaluationErrorSerializer}

    def targets(self, call: AgentRequest) -> dict[str, Any]:
        context = call.values.get("context") or {}
        return {name: context[name] for name in TARGETS if name in context}

    def command(self, call: AgentRequest) -> ReadFlags:
        call.values = fields.read(FlagsQuerySerializer, self.targets(call))
        return ReadFlags(bearer=call.bearer, **call.values)

    def reply(self, call: AgentRequest, result: list[SwitchState]) -> Reply:
        tenant, feature, model = map(call.values.get, TARGETS)
        keys = ["paused", *keys_covering(tenant, feature, [model] if model else [])]
        keys += [switch_key(switch.scope, switch.name) for switch in result]
        return tagged(call, {"flags": [flag(key, result) for key in dict.fromkeys(keys)]})

    def failure(self, path: dict[str, str], problem: Problem) -> Reply | None:
        if problem.status not in (400, 404):
            return None
        if problem.code != "invalid" and path.get("key", "paused") != "paused":
            return Reply(404, {**path, "errorCode": "FLAG_NOT_FOUND", "errorDetails": problem.detail})
        code = "PARSE_ERROR" if problem.code == "invalid" and "errors" not in problem.extra else "INVALID_CONTEXT"
        return Reply(400, {**path, "errorCode": code, "errorDetails": problem.detail})


class EvaluateOne(EvaluateAll):
    summary = "Evaluate one flag (OFREP)"
    responses = {200: FlagSerializer, 400: EvaluationErrorSerializer, 404: EvaluationErrorSerializer}

    def targets(self, call: AgentRequest) -> dict[str, Any]:
        key = call.path["key"]
        scope, _, name = key.partition(":")
        if key in ("paused", "global"):
            return super().targets(call) if key == "paused" else {}
        if scope not in TARGETS or not name:
            raise Problem("not_found", "The flags are paused, global, tenant:NAME, feature:NAME and model:NAME.")
        return {scope: name}

    def reply(self, call: AgentRequest, result: list[SwitchState]) -> Reply:
        return Reply(200, flag(call.path["key"], result))


class AllFlagsView(APIView):
    post = EvaluateAll().as_handler("POST")


class FlagView(APIView):
    post = EvaluateOne().as_handler("POST")
