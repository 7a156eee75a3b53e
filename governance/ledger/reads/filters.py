"""The filters on lists, which the API and the console share."""

from datetime import UTC, datetime
from typing import Any

import django_filters as filters
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django_filters.fields import IsoDateTimeField

from governance.ledger.models import Hold, Run
from tenants.models import AuditEntry


class YesOrNo(filters.TypedChoiceFilter):
    """django-filter's own boolean takes a word that it does not know for no filter at all."""

    def __init__(self, **options: Any) -> None:
        super().__init__(choices=[("true", "Yes"), ("false", "No")], coerce="true".__eq__, **options)


def in_utc(moment: datetime | None) -> datetime | None:
    """A typed time, fit for a query: PostgreSQL takes fewer offsets than Python does."""
    if moment and not 1970 <= moment.year <= 9000:
        raise ValidationError("Enter a time from 1970 to 9000.")
    return moment and moment.astimezone(UTC)


class _MomentField(IsoDateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        return in_utc(super().to_python(value))


class MomentFilter(filters.IsoDateTimeFilter):
    field_class = _MomentField


class RunFilter(filters.FilterSet):
    state = filters.ChoiceFilter(choices=Run.State.choices)
    stop_reason = filters.ChoiceFilter(choices=Run.StopReason.choices)
    tenant = filters.CharFilter("tenant_id")
    feature = filters.CharFilter("feature_id")
    user = filters.CharFilter()
    switch = filters.CharFilter("stop__switch", help_text="The switch that stopped it: global, tenant:acme, …")


class HoldFilter(filters.FilterSet):
    state = filters.ChoiceFilter(choices=Hold.State.choices, method="in_state")
    tenant = filters.CharFilter("tenant_id")
    feature = filters.CharFilter("feature_id")
    run = filters.UUIDFilter("run_id")
    model = filters.CharFilter()
    estimated = YesOrNo(method="is_estimated")
    unconfirmed = YesOrNo(method="is_unconfirmed", help_text="Charges that wait for an admin's confirmation.")

    def in_state(self, holds: QuerySet[Hold], _name: str, state: str) -> QuerySet[Hold]:
        # The second conditions follow from the first, and each has a small index.
        implied = {"open": {"due_at__isnull": False}, "expired": {"estimated": True}}
        return holds.filter(state=state, **implied.get(state, {}))

    def is_estimated(self, holds: QuerySet[Hold], _name: str, estimated: bool) -> QuerySet[Hold]:
        return holds.filter(estimated=True) if estimated else holds.filter(estimated__isnull=True)

    def is_unconfirmed(self, holds: QuerySet[Hold], _name: str, value: bool) -> QuerySet[Hold]:
        return holds.filter(unconfirmed_usd__isnull=not value)  # The schema takes its type from `value`.


class AuditFilter(filters.FilterSet):
    actor = filters.CharFilter()
    action = filters.CharFilter()
    target = filters.CharFilter()
    tenant = filters.CharFilter(
        help_text="Changes to this tenant, and to its keys, channels, switch, runs and charges."
    )
    since = MomentFilter("at", "gte")
    until = MomentFilter("at", "lt")

    class Meta:
        model = AuditEntry
        fields: list[str] = []
