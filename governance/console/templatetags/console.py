"""`{% load console %}`: how figures read, and the parts that pages are made of."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from django import template
from django.forms import BaseForm
from django.template.loader import render_to_string
from django.utils.html import format_html

from governance.console.icons import ICONS
from governance.console.lists import as_it_was_left, remember_filters
from governance.console.paging import Page
from governance.ledger.reads.fullness import NEAR_PERCENT
from tenants.money import ZERO, dollars, plain

register = template.Library()

NOTHING = "–"
WARN_PERCENT = NEAR_PERCENT
UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
NUMBER_AND_UNIT = re.compile(r"(?<=\d) (?=(?:d|h|min|s)\b)")


@register.filter
def money(amount: Decimal | str | None, otherwise: str = NOTHING) -> str:
    """`{{ limit|money:"No limit" }}` says what None means."""
    return otherwise if amount is None or amount == "" else dollars(Decimal(str(amount)))


@register.filter
def rate(amount: Decimal | None) -> str:
    """A price as it was set, where `money` would round $1.875."""
    return NOTHING if amount is None else f"${plain(amount)}"


@register.filter
def count(number: float | str | None, otherwise: str = NOTHING) -> str:
    return otherwise if number is None or number == "" else f"{round(float(number)):,}"


@register.filter
def counted(number: int, noun: str) -> str:
    """`{{ n|counted:"run" }}` is "1 run" or "1,200 runs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@register.filter
def words(code: str | None) -> str:
    return (code or "").replace("_", " ").capitalize()


@register.filter
def unbroken(text: str) -> str:
    """No line ends between a number and its unit."""
    return NUMBER_AND_UNIT.sub("\N{NO-BREAK SPACE}", text)


@register.filter
def duration(seconds: float | None) -> str:
    """The two largest units: "2 h 5 min"."""
    if seconds is None:
        return NOTHING
    if seconds < 10:
        return unbroken(f"{round(seconds, 1):g} s")
    left = round(seconds)
    parts: list[str] = []
    for unit, size in UNITS:
        if left >= size or parts:
            parts.append(f"{left // size} {unit}" if left >= size else "")
            left %= size
    return unbroken(" ".join(parts[:2]).strip())


@register.filter
def day(value: date) -> str:
    return f"{value:%b} {value.day}, {value.year}"


@register.filter
def when(moment: datetime | str | None, zone: str = "UTC") -> str:
    """A moment with its zone: "Jan 2, 2027, 15:04 UTC"."""
    if not moment:
        return NOTHING
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return _time(moment, moment_text(moment, zone))


def moment_text(moment: datetime, zone: str = "UTC") -> str:
    local = moment.astimezone(ZoneInfo(zone))
    name = (local.tzname() or "").replace("-", "−")  # A line may break at a hyphen.
    return f"{day(local)}, {local:%H:%M} {name if name.isalpha() else f'UTC{name}'}"


@register.filter
def ago(moment: datetime | None, now: datetime) -> str:
    """`{{ moment|ago:now }}` is "5 min ago" or "in 3 h", with the exact time as its tooltip."""
    if not moment:
        return NOTHING
    seconds = (now - moment).total_seconds()
    span = next((f"{int(abs(seconds) // size)} {unit}" for unit, size in UNITS if abs(seconds) >= size), None)
    return _time(moment, "just now" if span is None else f"{span} ago" if seconds > 0 else f"in {span}")


def _time(moment: datetime, text: str) -> str:
    exact = f"{moment.astimezone(ZoneInfo('UTC')):%Y-%m-%d %H:%M:%S} UTC"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(timespec="seconds"), exact, text)


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>', ICONS[name])


@register.simple_tag
def badge(text: str, state: str = "") -> str:
    """`state` is ok, warn, danger or info; none is neutral."""
    return format_html('<span class="badge {}">{}</span>', state, text)


@register.simple_tag
def stat(label: str, value: object, note: object = "") -> str:
    markup = (
        '<div><div class="stat-label">{}</div><div class="stat-value">{}</div><div class="stat-note">{}</div></div>'
    )
    return format_html(markup, label, value, note)


@register.simple_tag
def meter(spent: Decimal, limit: Decimal | None, held: Decimal = ZERO) -> str:
    """Spent, then held in a lighter shade, against a limit, with a mark at 80%."""
    if limit is None:
        return format_html('<span class="muted small">{}</span>', "No limit")
    percent = 100 * spent / limit if limit else Decimal(100)
    with_held = 100 * (spent + held) / limit if limit else percent
    return format_html(
        '<div class="meter {state}"><svg role="img" aria-label="{label}"><title>{label}</title>'
        '<rect class="meter-track" y="4" width="100%" height="6" rx="3"/>'
        '<rect class="meter-held" y="4" width="{with_held}%" height="6" rx="3"/>'
        '<rect class="meter-spent" y="4" width="{spent}%" height="6" rx="3"/>'
        '<line class="meter-mark" x1="{mark}%" x2="{mark}%" y2="14"/></svg><span>{percent}%</span></div>',
        state="danger" if percent >= 100 else "warn" if percent >= WARN_PERCENT else "",
        label=f"{dollars(spent)} spent and {dollars(held)} held of {dollars(limit)}",
        spent=f"{min(percent, 100):.1f}",
        with_held=f"{min(with_held, 100):.1f}",
        mark=WARN_PERCENT,
        percent=f"{int(percent):,}",  # Rounded down, so that 100% means that nothing is left.
    )


@register.simple_tag(takes_context=True)
def back_to(context: template.RequestContext, path: str) -> str:
    """The address for a link back. A list gets the filters with which it was left."""
    return as_it_was_left(context.request, path)


@register.simple_block_tag(takes_context=True)
def header(
    context: template.RequestContext, content: str, title: str, lead: str = "", back: str = "", back_label: str = "Back"
) -> str:
    """The page's title. The block holds its buttons."""
    link = {"back": back and back_to(context, back), "back_label": back_label}
    return render_to_string("console/parts/header.html", {"title": title, "lead": lead, "actions": content, **link})


@register.simple_block_tag
def empty_state(content: str, title: str) -> str:
    """The block says what to do next."""
    return format_html('<div class="empty"><strong>{}</strong><div>{}</div></div>', title, content)


@register.simple_block_tag
def copyable(content: str) -> str:
    markup = '<div class="code"><pre>{}</pre><button type="button" class="small" data-copy>Copy</button></div>'
    return format_html(markup, content)


@register.inclusion_tag("console/parts/filters.html", takes_context=True)
def filter_bar(
    context: template.RequestContext, form: BaseForm, button: str = "Filter", method: str = "get"
) -> dict[str, Any]:
    remember_filters(context.request)
    return {"request": context.request, "form": form, "button": button, "method": method}


@register.inclusion_tag("console/parts/pager.html")
def pager(page: Page[Any], label: str = "Pages") -> dict[str, Any]:
    return {"page": page, "label": label}


@register.simple_tag(takes_context=True)
def tab(context: template.RequestContext, path: str, label: str) -> str:
    """A link for `<nav class="tabs">`."""
    current = format_html(' aria-current="{}"', "page") if context.request.path == path else ""
    return format_html('<a href="{}"{}>{}</a>', path, current, label)
