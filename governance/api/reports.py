"""Usage and the audit log."""

from typing import Any, ClassVar

from django.http import HttpResponseBase, StreamingHttpResponse
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.api import access, fields
from governance.ledger.reads import reports
from governance.ledger.reads.filters import AuditFilter
from tenants.errors import invalid, unknown
from tenants.models import AuditEntry, Tenant
from tenants.money import plain
from tenants.spreadsheets import csv_chunks


class PeriodQuerySerializer(fields.Strict):
    groups: ClassVar[tuple[str, ...]]

    tenant = fields.name()
    feature = fields.name()

    def get_fields(self) -> dict[str, Any]:
        return {
            "from": serializers.DateField(required=False, help_text="The first billing day."),
            "to": serializers.DateField(required=False, help_text="The last billing day, included."),
            "group_by": serializers.CharField(
                required=False, help_text=f"Any of {', '.join(self.groups)}, with commas."
            ),
            **super().get_fields(),
        }

    @classmethod
    def read(cls, request: Request) -> tuple[list[str], dict[str, Any]]:
        """The groups, and the other values, with the period as `first` and `last`."""
        values = fields.read(cls, {key: ",".join(texts) for key, texts in request.query_params.lists() if any(texts)})
        group_by = list(dict.fromkeys(filter(None, values.pop("group_by", "").replace(" ", "").split(","))))
        first, last = values.pop("from", None), values.pop("to", None)
        if not set(group_by) <= set(cls.groups):
            raise invalid({"group_by": f"Choose from {', '.join(cls.groups)}."})
        if first and last and first > last:
            raise invalid({"from": "This is after `to`."})
        if own := access.caller(request).tenant:
            access.caller(request).require_tenant(values.setdefault("tenant", own))
        if (tenant := values.get("tenant")) and not Tenant.objects.filter(slug=tenant).exists():
            raise unknown("tenant", tenant)
        return group_by, values | {"first": first, "last": last}


class UsageQuerySerializer(PeriodQuerySerializer):
    groups = reports.GROUPS

    plan = fields.name(help_text="The plan that the tenant was on at the time of the call.")
    user = fields.name()
    key = fields.row_id(help_text="A key's id.")
    model = fields.name()
    provider = fields.name()
    format = serializers.ChoiceField(["json", "csv"], required=False, help_text="Or send `Accept: text/csv`.")


class UsageSerializer(fields.Strict):
    day = serializers.DateField(required=False)
    month = fields.name(help_text="The calendar month of the billing day, such as 2026-06.")
    tenant = fields.name()
    plan = fields.name()
    user = fields.name()
    key = fields.row_id(allow_null=True)
    feature = fields.name()
    model = fields.name(max_length=None)
    provider = fields.name()
    calls = serializers.IntegerField()
    tokens = serializers.IntegerField()
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    spent_usd = fields.Money()
    estimated_usd = fields.Money(help_text="The part of `spent_usd` that is an estimate.")
    cached_tokens = serializers.IntegerField(help_text="The part of `input_tokens` that was read from a cache.")


USAGE_LIST = inline_serializer(
    "UsageList", {"results": UsageSerializer(many=True), "next": serializers.CharField(allow_null=True)}
)


@access.readable
class UsageView(APIView):
    @extend_schema(
        summary="Spend for any period and grouping",
        parameters=[UsageQuerySerializer],
        responses={(200, "application/json"): USAGE_LIST, (200, "text/csv"): str},
    )
    def get(self, request: Request) -> HttpResponseBase:
        group_by, values = UsageQuerySerializer.read(request)
        as_csv = values.pop("format", "csv" if "text/csv" in request.headers.get("accept", "") else "json") == "csv"
        rows = reports.usage(group_by=group_by, **values)
        if as_csv:
            chunks = csv_chunks([*group_by, *reports.MEASURES], (row.values() for row in rows))
            return StreamingHttpResponse(chunks, content_type="text/csv; charset=utf-8")
        results = [row | {name: plain(row[name]) for name in ("spent_usd", "estimated_usd")} for row in rows]
        return Response({"results": results, "next": None})


class AuditSerializer(fields.StrictModel):
    class Meta:
        model = AuditEntry
        fields = ("id", "at", "actor", "action", "target", "subject", "tenant", "reason", "before", "after")


class AuditView(ListAPIView[AuditEntry]):
    queryset = AuditEntry.objects.all()
    serializer_class = AuditSerializer
    filterset_class = AuditFilter
