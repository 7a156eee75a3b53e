"""A before and an after, field by field, as the audit log and an import's preview show them."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Change(NamedTuple):
    field: str
    before: str | None  # None where that side does not have the field.
    after: str | None


def changes(before: Mapping[str, Any] | None, after: Mapping[str, Any] | None) -> list[Change]:
    before, after = before or {}, after or {}
    sides = [(name, _side(before, name), _side(after, name)) for name in {**before, **after}]
    return [Change(name, old, new) for name, old, new in sides if old != new]


def _side(values: Mapping[str, Any], name: str) -> str | None:
    return _text(values[name]) if name in values else None


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        value = [f"{name} {_text(inner)}" for name, inner in value.items()]
    if isinstance(value, list):
        value = ", ".join(map(_text, value))
    return "none" if value in (None, "") else str(value)
