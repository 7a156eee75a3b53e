"""What is said about one alert or about a storm of them, as plain text. Each kind of channel does its own escaping."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from django.conf import settings
from django.utils.timesince import timeuntil

from governance.alerts.forecast import PREPAID_DAYS, Forecast
from governance.alerts.models import Channel
from governance.alerts.wording import local_time, one_line, summarize
from governance.ledger import ids
from governance.ledger.models import Alert
from governance.ledger.reads.standing import BudgetMeter
from tenants.money import dollars, plain

IN_FULL = 5  # A digest counts and names the rest.
MAX_GROUPS = 10
NAMES_PER_GROUP = 20


class Item(NamedTuple):
    headline: str
    lines: list[str]
    url: str
    action: str


class Message(NamedTuple):
    id: str  # The same each time that these alerts are sent to this channel.
    title: str
    items: list[Item]
    event: dict[str, Any]  # For a program: the first alert's type, time and data.


def compose(channel: Channel, alerts: Sequence[Alert], ahead: Mapping[int, Forecast], now: datetime) -> Message:
    """The most pressing alert comes first."""
    shown, rest = alerts[:IN_FULL], alerts[IN_FULL:]
    items = [_item(alert, ahead.get(alert.pk), now) for alert in shown]
    title = items[0].headline if len(alerts) == 1 else f"{len(alerts):,} alerts. {items[0].headline}"
    message_id = _id(channel, *(str(alert.pk) for alert in alerts))
    event = _event(shown[0], items[0], ahead.get(shown[0].pk))
    return Message(message_id, title, [*items, _the_rest(rest)] if rest else items, event)


def test_message(channel: Channel, now: datetime) -> Message:
    whose = f"Alerts about {channel.tenant_id}" if channel.tenant_id else "All alerts"
    url = f"{settings.PUBLIC_URL}/alerts"
    item = Item("This is a test from Spendbrake", [f"{whose} will arrive here."], url, "See the alerts")
    data = {"tenant": channel.tenant_id, "headline": item.headline, "url": url}
    return Message(_id(channel, ids.new_id()), item.headline, [item], {"type": "test", "timestamp": now, "data": data})


def _item(alert: Alert, ahead: Forecast | None, now: datetime) -> Item:
    said = summarize(alert)
    lines = [*said.details, *map(one_line, _forecast(alert, ahead, now) if ahead else [])]
    return Item(said.headline, lines, settings.PUBLIC_URL + said.path, said.action)


def _forecast(alert: Alert, ahead: Forecast, now: datetime) -> list[str]:
    meter, zone, lines = ahead.meter, alert.data["timezone"], []
    if meter is None:
        return ["That budget has since been removed."]
    if ahead.is_over:
        return [f"That was on {alert.data['date']} ({zone}). A new {meter.period} has begun since."]
    if (meter.spent_usd, meter.limit_usd) != (Decimal(alert.data["spent_usd"]), Decimal(alert.data["limit_usd"])):
        lines.append(f"It now stands at {dollars(meter.spent_usd)} of {dollars(meter.limit_usd)}.")
    if meter.spent_usd >= meter.limit_usd:
        lines += [_refused_until(meter)] if meter.mode == "enforce" else []
    elif at := ahead.limit_reached_at:
        lines.append(f"At this pace the limit will be reached {_from_now(at, now)}, at {local_time(at, zone)}.")
    elif meter.resets_at and not alert.data["refused"]:
        lines.append(f"At this pace the limit will not be reached before the {meter.period} resets.")
    if at := meter.resets_at:
        lines.append(f"The {meter.period} resets {_from_now(at, now)}, at {local_time(at, zone)}.")
    if ahead.top_spenders:
        lately = "" if meter.first else f" of the last {PREPAID_DAYS} days"
        lines.append(f"Top spenders{lately}: {', '.join(f'{n} {dollars(usd)}' for n, usd in ahead.top_spenders)}.")
    return lines


def _refused_until(meter: BudgetMeter) -> str:
    narrowed = meter.user or meter.key or meter.feature or meter.model
    until = "credit is added" if meter.name == "prepaid credit" else "the limit is raised"
    until += f" or the {meter.period} resets" if meter.resets_at else ""
    return f"Calls {'under this budget ' if narrowed else ''}that cost anything are refused until {until}."


def _the_rest(alerts: Sequence[Alert]) -> Item:
    groups = defaultdict(list)
    for said in map(summarize, alerts):
        groups[said.group].append(said.name)
    lines = [f"{label} ({len(names):,}): {_some(names)}" for label, names in list(groups.items())[:MAX_GROUPS]]
    return Item(f"And {len(alerts):,} more", lines, f"{settings.PUBLIC_URL}/alerts", "See all the alerts")


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - NAMES_PER_GROUP:,} more" if len(distinct) > NAMES_PER_GROUP else ""
    return one_line(", ".join(distinct[:NAMES_PER_GROUP])) + more


def _event(alert: Alert, item: Item, ahead: Forecast | None) -> dict[str, Any]:
    data = {"alert": alert.pk, "tenant": alert.tenant_id, "run": alert.run_id, **alert.data}
    if ahead:
        data["limit_reached_at"] = ahead.limit_reached_at
        data["top_spenders"] = [{"name": name, "spent_usd": plain(usd)} for name, usd in ahead.top_spenders]
    data |= {"headline": item.headline, "url": item.url}
    return {"type": alert.kind, "timestamp": alert.created_at, "data": data}


def _id(channel: Channel, *parts: str) -> str:
    return f"msg_{ids.digest(str(channel.pk), str(channel.created_at.timestamp()), *parts)}"


def _from_now(moment: datetime, now: datetime) -> str:
    return "within a minute" if (moment - now).total_seconds() < 60 else f"in {timeuntil(moment, now)}"
