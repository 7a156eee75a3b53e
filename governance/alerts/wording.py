"""The words for each kind of alert, as plain text. Load alerts with `select_related("tenant")`."""

from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from governance.ledger.models import Alert
from tenants.money import ZERO, dollars

Data = dict[str, Any]

STOPPED_FOR = {
    "token_rate": "it used tokens too fast",
    "slow_burn": "it kept burning tokens",
    "run_budget": "it reached its budget",
    "call_budget": "one call cost too much",
    "step_cap": "it reached its step cap",
    "token_cap": "it reached its token cap",
    "deadline": "it passed its deadline",
    "repeated_tool_call": "it repeated a tool call",
    "no_progress": "its steps brought nothing new",
    "call_timeout": "a call timed out",
}
# A threshold that was stored before there were other budgets names none.
_DAILY_LIMIT = {"name": "daily limit", "period": "day", "mode": "enforce", "feature": None, "model": None, "plan": None}


class Summary(NamedTuple):
    headline: str  # It may hold users' text, as may `details` and `name`.
    path: str
    action: str  # What can be done at `path`.
    group: str  # A digest counts the alerts that it has no room for under this,
    name: str  # and lists each by this.
    details: Sequence[str] = ()


def summarize(alert: Alert) -> Summary:
    said = WORDS.get(alert.kind, _of_a_later_version)(alert, alert.data)
    return said._replace(headline=one_line(said.headline), details=[one_line(line) for line in said.details if line])


def one_line(text: str) -> str:
    """Without line breaks, control characters or marks that change the direction of what follows."""
    return " ".join((text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)).split())


def local_time(moment: datetime, zone: str) -> str:
    return f"{moment.astimezone(ZoneInfo(zone)):%H:%M on %a %-d %b} ({zone})"


def tenant_name(alert: Alert) -> str:
    tenant = alert.tenant
    if tenant is None:
        return ""
    return tenant.slug if tenant.name in ("", tenant.slug) else f"{tenant.name} ({tenant.slug})"


def budget_of(alert: Alert) -> Data:
    """What a threshold alert says of its budget."""
    budget: Data = alert.data.get("budget") or _DAILY_LIMIT | {"per": "tenant" if alert.tenant_id else "all"}
    return budget


def _usd(data: Data, name: str) -> str:
    return dollars(Decimal(data[name]))


def _threshold(alert: Alert, data: Data) -> Summary:
    budget, tenant = budget_of(alert), tenant_name(alert)
    subject = f"User “{data['user']}” of " if data.get("user") else f"Key {data['key']} of " if data.get("key") else ""
    is_daily, is_credit = budget["name"] == _DAILY_LIMIT["name"], budget["name"] == "prepaid credit"
    if tenant:
        who, what, path = subject + tenant, f"its {budget['name']}", f"/tenants/{alert.tenant_id}"
        action = "Raise its limit or kill it" if is_daily else "See its budgets"
        action = "Add credit" if is_credit else action
    else:
        who, path, action = "Total spend", "/settings", "Change the ceiling" if is_daily else "See the budgets"
        what = "the global ceiling" if is_daily else f"the installation’s {budget['name']}"
    stands, observes = f"{_usd(data, 'spent_usd')} of {_usd(data, 'limit_usd')}", budget["mode"] == "observe"
    if is_credit:  # Its limit is the sum of every top-up so far, which says little.
        stands = f"{dollars(max(Decimal(data['limit_usd']) - Decimal(data['spent_usd']), ZERO))} is left"
    if data["refused"]:
        size = f" of up to {_usd(data, 'requested_usd')}" if Decimal(data.get("requested_usd", 0)) else ""
        whom = subject[:1].lower() + subject[1:] + tenant
        stands += "" if is_credit else " is spent"
        headline = f"A call{size} was refused{f' for {whom}' if tenant else ''} by {what}: {stands}"
        once = "once after each top-up" if is_credit else "once a period"
        group, details = "Calls refused", [f"It did not fit in what is left. This is said {once}."]
    else:
        share = "" if data["percent"] == 100 else f"{data['percent']}% of "
        headline = f"{who} reached {share}{what}{' (observing)' * observes}: {stands}"
        group, details = f"Reached {data['percent']}%{' (observing)' * observes}", []
    if observes:
        details.append("This budget only observes, so it refuses nothing.")
    if budget["plan"]:
        details.append(f"The budget comes from the plan {budget['plan']}.")
    name = subject + alert.tenant_id if alert.tenant_id else what
    name += f" ({budget['name']})" if tenant and not is_daily else ""
    return Summary(headline, path, action, group, name, details)


def _run_stopped(alert: Alert, data: Data) -> Summary:
    why = STOPPED_FOR.get(data["reason"], data["reason"])
    headline = f"A run of {data['feature']} for {tenant_name(alert)} was stopped: {why}"
    spent = f"Spent {_usd(data, 'spent_usd')}. Steps: {data['steps']:,}."
    details = [data["detail"], spent, data["user"] and f"User: {data['user']}"]
    name = f"{data['feature']} for {alert.tenant_id}"
    return Summary(headline, f"/runs/{alert.run_id}", "Resume or discard it", "Runs stopped", name, details)


def _run_resumable(alert: Alert, data: Data) -> Summary:
    headline = f"A run of {data['feature']} for {tenant_name(alert)} can be claimed"
    name = f"{data['feature']} for {alert.tenant_id}"
    return Summary(headline, f"/runs/{alert.run_id}", "See the run", "Runs to claim", name)


def _switch(alert: Alert, data: Data) -> Summary:
    name, flipped = tenant_name(alert) or data["name"], "engaged" if data["engaged"] else "lifted"
    switch = f"kill switch for {data['scope']} {name}" if name else "global kill switch"
    by = f"By {data['actor']}, at {local_time(alert.created_at, alert.tenant.timezone if alert.tenant else 'UTC')}."
    headline, details = f"The {switch} was {flipped}", [data["reason"] and f"Reason: {data['reason']}", by]
    return Summary(headline, "/switches", "See the switches", f"Switches {flipped}", data["name"] or "global", details)


def _unpriced_model(_: Alert, data: Data) -> Summary:
    headline = f"The model {data['model']} has no price"
    details = [f"Asked for by {data['asked_by']} in {data['feature']}. Calls are refused until it has a price."]
    return Summary(headline, "/prices", "Add a price", "Models with no price", data["model"], details)


def _rate_enforcing(_: Alert, data: Data) -> Summary:
    feature = data["feature"]
    headline = f"The rate rules of {feature} have learned enough, and now stop runs"
    details = [
        f"From {data['runs']:,} finished runs, normal is {data['normal_tokens_per_s']:,.0f} tokens a second.",
        "Until now the rules only recorded the runs that they would have stopped.",
    ]
    return Summary(headline, f"/features/{feature}", "See the feature", "Rate rules now enforced", feature, details)


def _supervisor_quiet(_: Alert, data: Data) -> Summary:
    last = data["last_ran_at"]
    details = [
        f"It last ran at {local_time(datetime.fromisoformat(last), 'UTC')}." if last else "It has never run.",
        "Limits and switches still apply, but holds do not expire and no run is stopped for its token rate.",
        "Check the logs of the node that has the supervisor role.",
    ]
    return Summary("The supervisor has gone quiet", "/", "See the overview", "Gone quiet", "the supervisor", details)


def _unconfirmed_charge(alert: Alert, data: Data) -> Summary:
    charged = f"was charged {_usd(data, 'cost_usd')} on a hold of {_usd(data, 'amount_usd')}"
    headline, path = f"{tenant_name(alert)} {charged}, which passes its limit", f"/usage/charges/{data['reservation']}"
    details = [
        f"It counts in full for the tenant. {_usd(data, 'unconfirmed_usd')} of it counts against the global ceiling "
        "and the installation's other budgets only once an admin confirms it."
    ]
    return Summary(headline, path, "Confirm or correct it", "Charges to confirm", str(alert.tenant_id), details)


def _of_a_later_version(alert: Alert, _: Data) -> Summary:
    """During an upgrade, a newer node may raise a kind that this one does not know."""
    return Summary(f"An alert of the kind {alert.kind}", "/alerts", "See the alerts", "Other alerts", alert.kind)


WORDS: dict[str, Callable[[Alert, Data], Summary]] = {
    Alert.Kind.THRESHOLD: _threshold,
    Alert.Kind.RUN_STOPPED: _run_stopped,
    Alert.Kind.RUN_RESUMABLE: _run_resumable,
    Alert.Kind.SWITCH: _switch,
    Alert.Kind.UNPRICED_MODEL: _unpriced_model,
    Alert.Kind.RATE_ENFORCING: _rate_enforcing,
    Alert.Kind.SUPERVISOR_QUIET: _supervisor_quiet,
    Alert.Kind.UNCONFIRMED_CHARGE: _unconfirmed_charge,
}
