"""What is said about one alert or about a storm of them, as plain text. Each kind of channel does its own escaping."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils.timesince import timeuntil

from governance.alerts.forecast import Forecast
from governance.alerts.models import Channel
from governance.alerts.wording import one_line, summarize
from governance.ledger import ids
from governance.ledger.models import Alert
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


def details(alert: Alert) -> list[str]:
    """What the alert's own row adds to its headline."""
    return [one_line(line) for line in _details(alert) if line]


def _details(alert: Alert) -> list[str]:
    data = alert.data
    match alert.kind:
        case Alert.Kind.THRESHOLD if data["refused"]:
            return ["A call was refused because it did not fit in what is left."]
        case Alert.Kind.RUN_STOPPED:
            spent = f"Spent {dollars(Decimal(data['spent_usd']))}. Steps: {data['steps']:,}."
            return [data["detail"], spent, data["user"] and f"User: {data['user']}"]
        case Alert.Kind.SWITCH:
            by = f"By {data['actor']}, at {_local(alert.created_at, alert.tenant.timezone if alert.tenant else 'UTC')}."
            return [data["reason"] and f"Reason: {data['reason']}", by]
        case Alert.Kind.UNPRICED_MODEL:
            return [f"Named by {data['asked_by']} in {data['feature']}. Until it is priced, a call for it is refused."]
        case Alert.Kind.UNCONFIRMED_CHARGE:
            excess = dollars(Decimal(data["unconfirmed_usd"]))
            return [
                f"It counts in full for the tenant. {excess} of it counts against the global ceiling and the "
                "installation's other budgets only once an admin confirms it."
            ]
        case Alert.Kind.RATE_ENFORCING:
            return [
                f"From {data['runs']:,} finished runs, normal is {data['normal_tokens_per_s']:,.0f} tokens a second.",
                "Until now the rules only recorded the runs that they would have stopped.",
            ]
        case Alert.Kind.SUPERVISOR_QUIET:
            last = data["last_ran_at"]
            return [
                f"It last ran at {_local(datetime.fromisoformat(last), 'UTC')}." if last else "It has never run.",
                "Limits and switches still apply, but holds do not expire and no run is stopped for its token rate.",
                "Check the logs of the node that has the supervisor role.",
            ]
    return []


def _item(alert: Alert, ahead: Forecast | None, now: datetime) -> Item:
    headline, path, action = summarize(alert)
    lines = details(alert) + [one_line(line) for line in (_forecast(alert, ahead, now) if ahead else [])]
    return Item(headline, lines, settings.PUBLIC_URL + path, action)


def _forecast(alert: Alert, ahead: Forecast, now: datetime) -> list[str]:
    today, zone, lines = ahead.today, alert.data["timezone"], []
    if today is None:
        return [f"That was on {alert.data['date']} ({zone}). A new day has begun since."]
    if (today.spent_usd, today.limit_usd) != (Decimal(alert.data["spent_usd"]), Decimal(alert.data["limit_usd"])):
        limit = "no limit" if today.limit_usd is None else dollars(today.limit_usd)
        lines.append(f"It now stands at {dollars(today.spent_usd)} of {limit}.")
    if today.limit_usd is not None and today.spent_usd >= today.limit_usd:
        lines.append("Calls that cost anything are refused until the limit is raised or the day resets.")
    elif at := ahead.limit_reached_at:
        lines.append(f"At this pace the limit will be reached {_from_now(at, now)}, at {_local(at, zone)}.")
    elif today.limit_usd is not None and not alert.data["refused"]:
        lines.append("At this pace the limit will not be reached before the day resets.")
    lines.append(f"The day resets {_from_now(today.resets_at, now)}, at {_local(today.resets_at, zone)}.")
    if ahead.top_spenders:
        lines.append(f"Top spenders: {', '.join(f'{name} {dollars(usd)}' for name, usd in ahead.top_spenders)}.")
    return lines


def _the_rest(alerts: Sequence[Alert]) -> Item:
    groups = defaultdict(list)
    for alert in alerts:
        label, name = _group(alert)
        groups[label].append(name)
    lines = [f"{label} ({len(names):,}): {_some(names)}" for label, names in list(groups.items())[:MAX_GROUPS]]
    return Item(f"And {len(alerts):,} more", lines, f"{settings.PUBLIC_URL}/alerts", "See all the alerts")


def _group(alert: Alert) -> tuple[str, str]:
    data, tenant = alert.data, alert.tenant_id
    match alert.kind:
        case Alert.Kind.THRESHOLD:
            return f"Reached {data['percent']}%", tenant or "the global ceiling"
        case Alert.Kind.SWITCH:
            return f"Switches {'engaged' if data['engaged'] else 'lifted'}", data["name"] or "global"
        case Alert.Kind.UNPRICED_MODEL:
            return "Models with no price", data["model"]
        case Alert.Kind.UNCONFIRMED_CHARGE:
            return "Charges to confirm", str(tenant)
        case Alert.Kind.RUN_STOPPED:
            return "Runs stopped", f"{data['feature']} for {tenant}"
        case Alert.Kind.RATE_ENFORCING:
            return "Rate rules now enforced", data["feature"]
    return "Gone quiet", "the supervisor"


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


def _local(moment: datetime, zone: str) -> str:
    return f"{moment.astimezone(ZoneInfo(zone)):%H:%M on %a %-d %b} ({zone})"


def _from_now(moment: datetime, now: datetime) -> str:
    return "within a minute" if (moment - now).total_seconds() < 60 else f"in {timeuntil(moment, now)}"
