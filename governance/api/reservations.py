"""Reserve, settle, release, correct."""

import json
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from drf_spectacular.utils import extend_schema
from msgspec import structs
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.api import access, fields
from governance.api.actions import IDEMPOTENCY_KEY, Action, AgentRequest, Reply
from governance.api.shapes import MAX_TOKENS, OF_A_MODEL, ModelCallSerializer, count, flag, order_of
from governance.ledger.commands.reserve import Grant, Reserve
from governance.ledger.commands.settle import Correct, Release, Settle
from governance.ledger.engine.batch import execute
from governance.ledger.engine.rows import HoldState
from governance.ledger.holds.quotes import Order
from governance.ledger.models import DAY_S, Hold
from governance.ledger.reads.filters import HoldFilter
from governance.ledger.runs.progress import Result
from governance.ledger.runs.tool_calls import News, call_digest, read_result
from governance.pricing.usage import read_usage
from tenants.errors import Problem, invalid


class ReserveSerializer(ModelCallSerializer):
    tenant = fields.name(help_text="With a service key for all tenants.")
    feature = fields.name()
    user = fields.name(help_text="With a service key: whose budgets the call counts against.")
    model = fields.name(allow_blank=True)
    tool = fields.name()
    arguments = fields.AnyJson(required=False, allow_null=True, help_text="The tool's. Only a digest is kept.")
    usd = fields.Money(required=False, allow_null=True)
    after_person = serializers.BooleanField(
        required=False, help_text="A person has spoken since the last step. By default: that step called no tool."
    )
    ttl_s = fields.Number(min_value=0.001, max_value=DAY_S, required=False, allow_null=True)
    dry_run = serializers.BooleanField(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        given = {key for key, value in attrs.items() if value is not None}
        if "model" in given:
            if "input_tokens" not in given:
                raise invalid({"input_tokens": "This field is required with `model`."})
            misplaced = given.intersection(("tool", "arguments", "usd"))
        elif "tool" in given or "usd" in given:
            misplaced = given.intersection(OF_A_MODEL if "tool" in given else (*OF_A_MODEL, "arguments"))
        else:
            raise invalid({"model": "Send `model` with its tokens, or `tool`, or `usd`."})
        if misplaced:
            raise invalid(dict.fromkeys(sorted(misplaced), "Reserve for one of a model, a tool or a plain `usd`."))
        return attrs


class RemainingSerializer(fields.Strict):
    usd = fields.Money(allow_null=True, help_text="The lesser of the next two. Null is no limit.")
    tenant_usd = fields.Money(allow_null=True)
    run_usd = fields.Money(allow_null=True)
    steps = serializers.IntegerField(allow_null=True)
    tokens = serializers.IntegerField(allow_null=True)


class GrantSerializer(fields.Strict):
    id = serializers.CharField(source="hold.id", allow_null=True, help_text="Null for a dry run.")
    amount_usd = fields.Money(source="hold.amount_usd")
    model = serializers.CharField(source="hold.model", allow_null=True, help_text="The one to call.")
    max_output_tokens = serializers.IntegerField(allow_null=True, help_text="The cap to send.")
    max_tool_uses = serializers.IntegerField(allow_null=True, help_text="If lowered: for each tool in `passes`.")
    timeout_s = serializers.FloatField(source="hold.timeout_s")
    expires_at = fields.Time(source="hold.expires_at")
    remaining = RemainingSerializer()
    last_step = serializers.BooleanField(help_text="Another call like this would not fit: write up what you have.")


class ReserveAction(Action):
    """Hold a call's worst-case cost. Make the call only after a 201."""

    summary = "Reserve"
    request = ReserveSerializer
    responses = {201: GrantSerializer}
    for_live_runs = True
    parameters = [IDEMPOTENCY_KEY]

    def command(self, call: AgentRequest) -> Reserve:
        get = call.values.get
        order, slack, digest = Order(tool=get("tool"), usd=get("usd")), None, None
        if (model := get("model")) is not None:
            if not model:
                raise Problem("unknown_model", "The model's name is empty, so it has no price.")
            order, slack = order_of(call.values)
        elif order.tool:
            digest = call_digest(order.tool, get("arguments"))
        key, user = call.idempotency_key, filter(None, [get("user")])  # With no user, a retry's digest is as it was.
        return Reserve(
            bearer=call.bearer,
            order=order,
            slack=slack,
            tenant=get("tenant"),
            feature=get("feature"),
            user=get("user"),
            call_digest=digest,
            news=News(after_person=get("after_person")),
            ttl_s=get("ttl_s"),
            dry_run=get("dry_run", False),
            idempotency_key=key,
            request_digest=call.request_digest(order, digest, get("feature"), get("ttl_s"), *user) if key else None,
        )

    def reply(self, call: AgentRequest, result: Grant) -> Reply:
        granted = structs.asdict(result) | _granted_size(call.values.get("max_output_tokens"), result)
        body = fields.show(GrantSerializer, SimpleNamespace(**granted))
        if call.values.get("dry_run"):
            body["id"] = None
        return Reply(201, body)


def _granted_size(asked_cap: int | None, grant: Grant) -> dict[str, int | None]:
    """The cap is that of one reply and one pass, where the hold has the sum of them all."""
    lowered = {name: change["to"] for name, change in (grant.hold.lowered or {}).items()}
    cap = lowered.get("max_output_tokens", grant.default_output_tokens if asked_cap is None else asked_cap)
    return {"max_output_tokens": cap if grant.hold.model else None, "max_tool_uses": lowered.get("tool_uses")}


class SettleSerializer(fields.Strict):
    usage = fields.JsonObject(required=False, allow_null=True, help_text="Exactly as the provider returned it.")
    usd = fields.Money(required=False, allow_null=True)
    model = fields.AnyText(required=False, allow_null=True, help_text="The model that the reply names.")
    service_tier = fields.AnyText(required=False, allow_null=True, help_text="The tier that the reply names.")
    result = fields.AnyJson(required=False, allow_null=True, help_text="A tool's. Only digests of it are kept.")
    result_digest = fields.AnyJson(required=False, allow_null=True, help_text="Or: changes when the result does.")
    result_gist = fields.name(help_text="With the digest: a digest of the result without its times and ids.")
    result_length = count(MAX_TOKENS, "With the digest: the result's length in characters.")
    result_state = serializers.ChoiceField(["done", "pending", "failed"], required=False, help_text="With the digest.")
    estimated = flag("The usage is your own estimate, as for a stream that was cut.")
    omits_a_fee = flag("A hosted tool ran whose fee is not in the usage, so the charge is marked estimated.")
    failed = serializers.BooleanField(required=False, help_text="The call ended in an error, but may have been billed.")


class ChargeSerializer(fields.Strict):
    id = serializers.CharField()
    state = serializers.ChoiceField(Hold.State.choices)
    cost_usd = fields.Money(allow_null=True)
    estimated = fields.Flag()


class EndAction(Action):
    responses = {200: ChargeSerializer}

    def reply(self, call: AgentRequest, result: HoldState) -> Reply:
        return Reply(200, fields.show(ChargeSerializer, result))


class SettleAction(EndAction):
    """Charge the real cost. A usage that is null, or of no known shape, charges the hold, marked estimated."""

    summary = "Settle"
    request = SettleSerializer

    def command(self, call: AgentRequest) -> Settle:
        get = call.values.get
        usd, raw = get("usd"), get("usage")
        if usd is not None and raw is not None:
            raise invalid({"usd": "Send `usage` or `usd`, not both."})
        usage = None if raw is None else read_usage(raw)
        return Settle(
            bearer=call.bearer,
            hold_id=call.path["id"],
            usd=usd,
            usage=usage,
            estimated=get("estimated", False) or (usd is None and usage is None and "usage" in call.values),
            omits_a_fee=get("omits_a_fee", False),
            model=get("model") or None,
            tier=get("service_tier") or None,
            result=_result(call.values),
            failed=get("failed", False),
        )


def _result(values: Mapping[str, Any]) -> Result | None:
    result, digest, failed = values.get("result"), values.get("result_digest"), values.get("failed", False)
    if result is not None and digest is not None:
        raise invalid({"result": "Send `result` or `result_digest`, not both."})
    if isinstance(digest, str) and " " in digest:  # No digest has a space, so this is the result itself.
        result = digest
    if result is not None:
        text = result if isinstance(result, str) else json.dumps(result, default=float, sort_keys=True)
        return read_result(text, failed=failed)
    if digest is None:
        return None
    state = "failed" if failed else values.get("result_state", "done")
    digest = digest if isinstance(digest, str) else call_digest("", digest)
    return Result(digest, values.get("result_gist"), values.get("result_length"), state)


class ReleaseAction(EndAction):
    """Give the hold back. Only for a call that certainly did not happen."""

    summary = "Release"

    def command(self, call: AgentRequest) -> Release:
        return Release(bearer=call.bearer, hold_id=call.path["id"])


class ReservationSerializer(fields.StrictModel):
    tenant = serializers.CharField(source="tenant_id")
    feature = serializers.CharField(source="feature_id")
    run = serializers.CharField(source="run_id", allow_null=True)
    key = serializers.IntegerField(source="key_id", allow_null=True)
    price = serializers.IntegerField(source="price_id", allow_null=True)
    discount_percent = fields.Percent(allow_null=True)
    estimated = fields.Flag()
    failed = fields.Flag()
    gateway = fields.Flag()

    class Meta:
        model = Hold
        fields = (
            *("id", "tenant", "feature", "run", "state", "date", "created_at", "expires_at", "ended_at"),
            *(
                "amount_usd",
                "cost_usd",
                "unconfirmed_usd",
                "estimated",
                "model",
                "asked_model",
                "provider",
                "price",
                "tool",
            ),
            *("input_tokens", "output_tokens", "cached_tokens", "lowered", "failed", "gateway", "note"),
            *("user", "key", "plan", "discount_percent"),
        )


class ReservationsView(ListAPIView[Hold]):
    queryset = Hold.objects.all()
    serializer_class = ReservationSerializer
    filterset_class = HoldFilter
    post = ReserveAction().as_handler("POST")


class ReservationView(RetrieveAPIView[Hold]):
    queryset = Hold.objects.all()
    serializer_class = ReservationSerializer
    lookup_field = "id"


class SettleView(APIView):
    post = SettleAction().as_handler("POST")


class ReleaseView(APIView):
    post = ReleaseAction().as_handler("POST")


class CorrectionSerializer(fields.Strict):
    usd = fields.Money()
    reason = serializers.CharField(max_length=1000)


class CorrectView(APIView):
    @extend_schema(summary="Correct a charge", request=CorrectionSerializer, responses=ChargeSerializer)
    def post(self, request: Request, id: str) -> Response:
        values = fields.read(CorrectionSerializer, request.data)
        hold = execute(Correct(bearer=access.bearer(request), hold_id=id, actor=access.actor(request), **values))
        return Response(fields.show(ChargeSerializer, hold))
