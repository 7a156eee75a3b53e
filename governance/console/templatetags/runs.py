"""`{% load runs %}`: how a run is named and shown, on every page that mentions one."""

from datetime import datetime

from django import template

from governance.console.templatetags.console import badge
from governance.ledger.budgets.standing import CODES
from governance.ledger.models import Run

register = template.Library()

STATE_COLOURS = {"running": "ok", "stopped": "warn", "resumable": "info"}


@register.filter
def short_id(value: object) -> str:
    """The end of an id. Its start is the time, which neighbours share."""
    return str(value)[-8:]


@register.filter
def stopped_by_a_budget(run: Run) -> bool:
    return run.stop_reason in CODES


@register.filter
def budget_resets_at(run: Run) -> datetime:
    return datetime.fromisoformat((run.stop or {})["resets_at"])


@register.simple_tag
def run_state(run: Run) -> str:
    return badge(run.state.capitalize(), STATE_COLOURS.get(run.state, ""))
