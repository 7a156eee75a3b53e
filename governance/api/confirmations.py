"""Confirming a charge that passed both its hold and its tenant's limit."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance.api import access, fields
from governance.api.reservations import ChargeSerializer
from governance.ledger.commands.confirm import Confirm
from governance.ledger.engine.batch import execute


class ConfirmView(APIView):
    @extend_schema(
        summary="Confirm a charge",
        description="Its `unconfirmed_usd` then counts against the installation's budgets too.",
        request=None,
        responses=ChargeSerializer,
    )
    def post(self, request: Request, id: str) -> Response:
        fields.read(fields.Strict, request.data)
        hold = execute(Confirm(bearer=access.bearer(request), hold_id=id, actor=access.actor(request)))
        return Response(fields.show(ChargeSerializer, hold))
