"""What every service that edits a row does: check the fields, notice a colleague's change, list what differs."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from tenants.errors import Problem, invalid
from tenants.fields import storable


def check_text(**texts: object) -> None:
    odd = [name for name, text in texts.items() if isinstance(text, str) and storable(text) != text]
    if odd:
        raise invalid(dict.fromkeys(odd, "NUL characters and unpaired surrogates are not allowed."))


def assign(row: models.Model, values: Mapping[str, Any], editable: Collection[str]) -> None:
    """Set the values on the row and validate them, with no query."""
    errors = {name: "Unknown field." for name in values if name not in editable}
    errors |= {name: "Must be a number." for name, v in values.items() if isinstance(v, float) and math.isnan(v)}
    # `clean_fields` skips a field that may be blank, and would let a null through to the database.
    required = (field.name for field in row._meta.fields if field.blank and not field.null)
    errors |= {name: "This field cannot be null." for name in required if values.get(name, ...) is None}
    if errors:
        raise invalid(errors)
    check_text(**values)
    for name, value in values.items():
        setattr(row, name, value)
    try:
        row.clean_fields(exclude=[field.name for field in row._meta.fields if field.name not in values])
    except ValidationError as error:
        raise invalid({name: " ".join(texts) for name, texts in error.message_dict.items()}) from None


def assign_as(name: str, row: models.Model, field: str, value: Any) -> None:
    """`assign` one field, which whoever sent the value knows by another name."""
    try:
        assign(row, {field: value}, (field,))
    except Problem as problem:
        raise invalid({name: problem.extra["errors"][field]}) from None


def check_version(current: int, expected: int | None) -> None:
    if expected is not None and expected != current:
        raise Problem("conflict", "Someone else changed this after you opened it. Review it, then save again.")


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Both sides, cut down to the fields that changed."""
    changed = [name for name in after if before[name] != after[name]]
    return {name: before[name] for name in changed}, {name: after[name] for name in changed}
