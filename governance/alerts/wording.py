"""An alert in one line, and the page on which to act. Load alerts with `select_related("tenant")`."""

from decimal import Decimal
from typing import NamedTuple

from governance.ledger.models import Alert
from tenants.money import dollars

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


class Summary(NamedTuple):
    headline: str  # Plain text, which may hold users' own.
    path: str
    action: str  # What can be done at `path`.


def summarize(alert: Alert) -> Summary:
    headline, path, action = _summary(alert)
    return Summary(one_line(headline), path, action)


def one_line(text: str) -> str:
    """Without line breaks, control characters or marks that change the direction of what follows."""
    return " ".join((text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)).split())


def is_about_a_daily_limit(alert: Alert) -> bool:
    return bool(alert.data.get("budget", {}).get("name", "daily limit") == "daily limit")


def tenant_name(alert: Alert) -> str:
    tenant = alert.tenant
    if tenant is None:
        return ""
    return tenant.slug if tenant.name in ("", tenant.slug) else f"{tenant.name} ({tenant.slug})"


def _summary(alert: Alert) -> tuple[str, str, str]:
    data, who = alert.data, tenant_name(alert)
    match alert.kind:
        case Alert.Kind.THRESHOLD if not is_about_a_daily_limit(alert):
            whose = (
                f"User {data['user']} of {who}"
                if data["user"]
                else f"Key {data['key']} of {who}"
                if data["key"]
                else who
            )
            headline = f"{whose or 'Total spend'} {_reached(alert, 'the ' + data['budget']['name'])}"
            return headline, f"/tenants/{alert.tenant_id}" if who else "/settings", "See its budgets"
        case Alert.Kind.THRESHOLD if who:
            headline = f"{who} {_reached(alert, 'its daily limit')}"
            return headline, f"/tenants/{alert.tenant_id}", "Raise its limit or kill it"
        case Alert.Kind.THRESHOLD:
            return f"Total spend {_reached(alert, 'the global ceiling')}", "/settings", "Change the ceiling"
        case Alert.Kind.RUN_STOPPED:
            why = STOPPED_FOR.get(data["reason"], data["reason"])
            headline = f"A run of {data['feature']} for {who} was stopped: {why}"
            return headline, f"/runs/{alert.run_id}", "Resume or discard it"
        case Alert.Kind.RUN_RESUMABLE:
            return f"A run of {data['feature']} for {who} can be claimed", f"/runs/{alert.run_id}", "See the run"
        case Alert.Kind.SWITCH:
            name = who or data["name"]
            switch = f"kill switch for {data['scope']} {name}" if name else "global kill switch"
            return f"The {switch} was {'engaged' if data['engaged'] else 'lifted'}", "/switches", "See the switches"
        case Alert.Kind.UNPRICED_MODEL:
            return f"The model {data['model']} has no price", "/prices", "Add a price"
        case Alert.Kind.UNCONFIRMED_CHARGE:
            cost, held = (dollars(Decimal(data[name])) for name in ("cost_usd", "amount_usd"))
            headline = f"{who} was charged {cost} on a hold of {held}, which passes its limit"
            return headline, f"/usage/charges/{data['reservation']}", "Confirm or correct it"
        case Alert.Kind.RATE_ENFORCING:
            headline = f"The rate rules of {data['feature']} have learned enough, and now stop runs"
            return headline, f"/features/{data['feature']}", "See the feature"
        case _:
            return "The supervisor has gone quiet", "/", "See the overview"


def _reached(alert: Alert, limit: str) -> str:
    data = alert.data
    if requested := data.get("requested_usd"):
        used = f"{dollars(Decimal(data['spent_usd']))} of {dollars(Decimal(data['limit_usd']))} is spent"
        return f"had a call of up to {dollars(Decimal(requested))} refused by {limit}: {used}"
    reached = limit if data["percent"] == 100 else f"{data['percent']}% of {limit}"
    return f"reached {reached}: {dollars(Decimal(data['spent_usd']))} of {dollars(Decimal(data['limit_usd']))}"
