"""Reading alerts and deliveries, with the filters that the API and the console share."""

from datetime import datetime
from typing import NamedTuple

import django_filters as filters
from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet

from governance.alerts.kinds import KINDS
from governance.alerts.models import Channel, Delivery
from governance.ledger.models import Alert

# A resumable run is news for a backend. It asks nothing of a person.
OPEN = Q(acknowledged_at=None) & ~Q(kind=Alert.Kind.RUN_RESUMABLE)
# Given up on, or waiting for a retry.
FAILING = Q(state=Delivery.State.FAILED) | Q(state=Delivery.State.PENDING, tries__gt=0)


def alerts() -> QuerySet[Alert]:
    """Newest first, and ready for `wording.summarize`."""
    return Alert.objects.select_related("tenant").order_by("-id")


def open_alerts() -> QuerySet[Alert]:
    """Those that nobody has acknowledged."""
    return alerts().filter(OPEN)


def alerts_with_deliveries() -> QuerySet[Alert]:
    return alerts().prefetch_related(Prefetch("deliveries", Delivery.objects.select_related("channel").order_by("id")))


def deliveries() -> QuerySet[Delivery]:
    return Delivery.objects.select_related("channel", "alert__tenant").order_by("-id")


def failed_deliveries() -> QuerySet[Delivery]:
    return deliveries().filter(FAILING)


def failing_channels() -> QuerySet[Channel]:
    """Those whose last try failed, and that are owed an alert."""
    return Channel.objects.exclude(error=None).filter(Exists(Delivery.objects.filter(FAILING, channel=OuterRef("pk"))))


class Result(NamedTuple):
    ok: bool
    detail: str
    at: datetime | None


def last_result(channel: Channel) -> Result | None:
    """None for a channel that is yet to be tried. One that cannot work says so from the start."""
    if error := KINDS[channel.kind].obstacle() or channel.error:
        return Result(False, error, channel.tried_at)
    return Result(True, "Delivered.", channel.tried_at) if channel.tried_at else None


class AlertFilter(filters.FilterSet):
    state = filters.ChoiceFilter(choices=[("open", "Open"), ("acknowledged", "Acknowledged")], method="in_state")
    kind = filters.ChoiceFilter(choices=Alert.Kind.choices)
    tenant = filters.CharFilter("tenant_id")
    up_to = filters.NumberFilter("id", "lte", help_text="Only alerts with this id or a lower one.")

    def in_state(self, rows: QuerySet[Alert], _name: str, state: str) -> QuerySet[Alert]:
        return rows.filter(OPEN if state == "open" else ~OPEN)


class ChannelFilter(filters.FilterSet):
    kind = filters.ChoiceFilter(choices=Channel.Kind.choices)
    tenant = filters.CharFilter("tenant_id")


class DeliveryFilter(filters.FilterSet):
    state = filters.ChoiceFilter(choices=Delivery.State.choices)
    channel = filters.NumberFilter("channel_id")
    alert = filters.NumberFilter("alert_id")
