"""Budgets, how a tenant's stand, and its prepaid credit."""

from types import SimpleNamespace
from typing import Any

import django_filters
from django.db.models import Q, QuerySet
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.api import access, fields
from governance.api.actions import IDEMPOTENCY_KEY, checked_idempotency_key
from governance.ledger.budgets import credits, services
from governance.ledger.reads import standing
from tenants import subjects
from tenants.errors import Problem
from tenants.models import GLOBAL, Budget, Credit, Tenant
from tenants.services import get_payer


class BudgetSerializer(fields.Strict):
    id = serializers.IntegerField(read_only=True)
    plan = fields.name()
    tenant = fields.name(help_text="With neither a plan nor a tenant, the budget is the installation's.")
    per = serializers.ChoiceField(Budget.Per.choices, required=False, help_text="`tenant`; `all` for the installation.")
    period = serializers.ChoiceField(Budget.Period.choices)
    limit_usd = fields.Money()
    feature = fields.name(help_text="Only this feature's calls.")
    model = fields.name(help_text="Only calls to this model. It comes back as its price row's name.")
    user = fields.name(help_text="Only this user, in place of the budget that each user has.")
    key = fields.row_id(allow_null=True, help_text="Only the key with this id.")
    mode = serializers.ChoiceField(Budget.Mode.choices, required=False)
    alert_percents = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=1000),
        max_length=10,
        required=False,
        allow_null=True,
        help_text="Null takes the tenant's or the ceiling's. Users' budgets then raise no alerts.",
    )

    def to_representation(self, instance: Budget) -> dict[str, Any]:
        return super().to_representation(SimpleNamespace(id=instance.pk, **services.shown(instance)))


class BudgetFilter(django_filters.FilterSet):
    plan = django_filters.CharFilter("plan_id")
    tenant = django_filters.CharFilter("tenant_id")
    per = django_filters.ChoiceFilter(choices=Budget.Per.choices)
    period = django_filters.ChoiceFilter(choices=Budget.Period.choices)
    mode = django_filters.ChoiceFilter(choices=Budget.Mode.choices)
    user = django_filters.CharFilter(method="of_user")

    def of_user(self, budgets: QuerySet[Budget], _name: str, user: str) -> QuerySet[Budget]:
        return budgets.filter(subject=subjects.of_user(user))


class ReadableBudgets:
    """A reader for one tenant sees that tenant's budgets and its plan's."""

    request: Request
    queryset = Budget.objects.none()
    serializer_class = BudgetSerializer

    def get_queryset(self) -> QuerySet[Budget]:
        if (slug := access.caller(self.request).tenant) is None:
            return Budget.objects.all()
        return Budget.objects.filter(Q(tenant=slug) | Q(plan__in=Tenant.objects.filter(slug=slug).values("plan")))


@access.readable
class BudgetsView(ReadableBudgets, ListAPIView[Budget]):  # type: ignore[misc]
    filterset_class = BudgetFilter

    @extend_schema(responses={201: BudgetSerializer})
    def post(self, request: Request) -> Response:
        budget = services.create_budget(actor=access.actor(request), values=fields.read(BudgetSerializer, request.data))
        return Response(fields.show(BudgetSerializer, budget), 201)


@access.readable
class BudgetView(ReadableBudgets, RetrieveAPIView[Budget]):  # type: ignore[misc]
    lookup_field = "id"

    def patch(self, request: Request, id: int) -> Response:
        values = fields.read_changes(BudgetSerializer, request.data)
        budget = services.update_budget(actor=access.actor(request), budget_id=id, values=values)
        return Response(fields.show(BudgetSerializer, budget))

    def delete(self, request: Request, id: int) -> Response:
        services.delete_budget(actor=access.actor(request), budget_id=id)
        return Response(status=204)


class StandingQuerySerializer(fields.Strict):
    user = fields.name(allow_blank=True, help_text="Adds this user's budgets.")
    key = fields.row_id(help_text="Adds the budgets of the key with this id. By default, a service key's own.")


class MeterSerializer(fields.Strict):
    id = serializers.IntegerField()
    name = serializers.CharField()
    plan = fields.name(help_text="The plan that it comes from.")
    per = serializers.ChoiceField(Budget.Per.choices)
    period = serializers.ChoiceField(Budget.Period.choices)
    mode = serializers.ChoiceField(Budget.Mode.choices)
    feature = fields.name()
    model = fields.name()
    user = fields.name()
    key = fields.row_id(allow_null=True)
    limit_usd = fields.Money(help_text="With today's extra.")
    spent_usd = fields.Money()
    held_usd = fields.Money()
    remaining_usd = fields.Money()
    resets_at = fields.TimeOrNever(help_text="Null for a prepaid budget.")
    would_refuse = serializers.IntegerField(help_text="Calls of this period that an observing budget let through.")


class StandingView(APIView):
    @access.open_to("admin", "reader", "service", "run")
    @extend_schema(
        summary="The budgets that apply now, with their spend",
        parameters=[StandingQuerySerializer],
        responses=inline_serializer(
            "MeterList", {"results": MeterSerializer(many=True), "next": serializers.CharField(allow_null=True)}
        ),
    )
    def get(self, request: Request, slug: str) -> Response:
        caller, asked = access.caller(request), fields.read(StandingQuerySerializer, request.query_params.dict())
        caller.require_live()
        caller.require_tenant(slug)
        user, key = asked.get("user") or None, asked.get("key")
        if caller.run:
            if user not in (None, caller.run.user) or key not in (None, caller.run.key_id):
                raise Problem("forbidden", "A run's credential reads only the budgets of its own user and key.")
            user, key = caller.run.user, caller.run.key_id
        elif caller.role == "service":
            key = key or caller.key_id
        meters = standing.meters(slug, user=user, key=key)
        if caller.role in access.READERS and caller.tenant is None:  # No tenant may learn what all the others spend.
            meters += standing.meters(GLOBAL)
        return Response({"results": [fields.show(MeterSerializer, meter) for meter in meters], "next": None})


class CreditSerializer(fields.Strict):
    id = serializers.IntegerField(read_only=True)
    usd = fields.SignedMoney(help_text="A negative amount takes credit back.")
    reason = fields.note()
    actor = serializers.CharField(read_only=True)
    at = fields.Time()


@access.readable
class CreditsView(ListAPIView[Credit]):
    queryset = Credit.objects.none()
    serializer_class = CreditSerializer

    def get_queryset(self) -> QuerySet[Credit]:
        access.caller(self.request).require_tenant(self.kwargs["slug"])
        return Credit.objects.filter(tenant=get_payer(self.kwargs["slug"]).slug)

    @extend_schema(summary="Top up prepaid credit", parameters=[IDEMPOTENCY_KEY], responses={201: CreditSerializer})
    def post(self, request: Request, slug: str) -> Response:
        key = checked_idempotency_key(request.headers.get("idempotency-key"))
        values = fields.read(CreditSerializer, request.data)
        credit = credits.add_credit(actor=access.actor(request), slug=slug, idempotency_key=key, **values)
        return Response(fields.show(CreditSerializer, credit), 201)
