from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from governance.api import access, fields
from governance.ledger.budgets import plans
from tenants.models import Plan


class PlanSerializer(fields.StrictModel):
    allowed_models = fields.model_names("Null is all.")

    class Meta:
        model = Plan
        fields = ("slug", *plans.PLAN_FIELDS)


class PlansView(ListAPIView[Plan]):
    queryset = Plan.objects.all()
    serializer_class = PlanSerializer
    age = "created_at"

    @extend_schema(responses={201: PlanSerializer})
    def post(self, request: Request) -> Response:
        values = fields.read(PlanSerializer, request.data)
        plan = plans.create_plan(actor=access.actor(request), slug=values.pop("slug"), values=values)
        return Response(fields.show(PlanSerializer, plan), 201)


class PlanView(RetrieveAPIView[Plan]):
    queryset = Plan.objects.all()
    serializer_class = PlanSerializer
    lookup_field = "slug"

    def patch(self, request: Request, slug: str) -> Response:
        values = fields.read_changes(PlanSerializer, request.data, slug=slug)
        plan = plans.update_plan(actor=access.actor(request), slug=slug, values=values)
        return Response(fields.show(PlanSerializer, plan))

    @extend_schema(summary="Delete a plan that no tenant is on, with its budgets")
    def delete(self, request: Request, slug: str) -> Response:
        plans.delete_plan(actor=access.actor(request), slug=slug)
        return Response(status=204)
