"""From the file's text to each section's entries, with the types that the services take."""

import difflib
import os
import re
from collections.abc import Collection, Hashable
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models

from governance.manifest.document import Fields, Mistake
from governance.manifest.sections import SECTIONS
from governance.manifest.sections.base import Entry, Section, blamed_on
from tenants.editing import check_text

VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]{0,199}")
TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def by_section(document: Fields) -> dict[Section, list[Entry]]:
    """Only the sections that the file has."""
    _check_names(document, [section.name for section in SECTIONS], "section")
    return {section: _entries(section, document) for section in SECTIONS if section.name in document}


def _entries(section: Section, document: Fields) -> list[Entry]:
    given = document[section.name]
    sources = [] if given is None else given if section.is_list else [given]
    if not (isinstance(sources, list) and all(isinstance(source, Fields) for source in sources)):
        form = f"a list of entries, each like `- {section.required[0]}: …`" if section.is_list else "a set of fields"
        raise Mistake(document.line_of(section.name), f"`{section.name}` must be {form}.")
    entries = section.in_effect([_entry(section, source) for source in sources])
    lines: dict[Hashable, Entry] = {}
    for entry in entries:
        key = section.keys(entry.values)[0]
        if key is not None and (first := lines.setdefault(key, entry)) is not entry:
            raise Mistake(entry.source.line, f"This repeats the entry on line {first.source.line}.")
    return entries


def _entry(section: Section, source: Fields) -> Entry:
    for secret in section.secrets:
        if secret in source:
            advice = f"Name an environment variable that holds it, as `{secret}_env`."
            raise Mistake(source.line_of(secret), f"`{secret}` is a secret, which has no place in this file. {advice}")
    _check_names(source, [*section.columns, *(f"{secret}_env" for secret in section.secrets)], "field")
    for name in source.blank:  # A slip, or a template's unset variable, must not come to mean no limit.
        if not _is_text(section.columns.get(name)):
            raise Mistake(source.line_of(name), f"`{name}` is empty. Give it a value, or write null for none.")
    values, unset = {}, []
    for name, column in section.columns.items():
        if name in source:
            try:
                values[name] = _typed(column, source[name])
            except ValidationError as error:
                raise Mistake(source.line_of(name), f"`{name}`: {' '.join(error.messages)}") from None
    for name in section.required:
        if values.get(name) in (None, ""):
            raise Mistake(source.line_of(name), f"`{name}` is required.")
    for secret in section.secrets:
        if (variable := source.get(field := f"{secret}_env", ...)) is None:
            values[secret] = None
        elif variable is not ...:
            if not (isinstance(variable, str) and VARIABLE.fullmatch(variable)):  # It may be the secret itself.
                raise Mistake(source.line_of(field), f"`{field}` must be the name of a variable, such as MY_SECRET.")
            if found := os.environ.get(variable, "").strip():
                values[secret] = found
            else:
                unset.append(variable)
    with blamed_on(source):
        check_text(**values)
        return Entry(section.normalised(values), source, unset)


def _typed(column: models.Field[Any, Any], given: Any) -> Any:
    if given is None:
        return "" if _is_text(column) else None
    if isinstance(column, ArrayField):
        if not (isinstance(given, list) and all(isinstance(item, str) for item in given)):
            raise ValidationError("Must be a list, such as [a, b].")
        return [_typed(column.base_field, item) for item in given]
    if isinstance(column, models.JSONField):
        if not (isinstance(given, Fields) and all(isinstance(each, str) for pair in given.items() for each in pair)):
            raise ValidationError("Must be names with their values, such as {a: b}.")
        return dict(given)
    if not isinstance(given, str):
        raise ValidationError("Must be a single value.")
    return column.to_python(
        TRUTH.get(given.lower(), given) if isinstance(column, models.BooleanField) else given.strip()
    )


def _is_text(column: models.Field[Any, Any] | None) -> bool:
    return isinstance(column, models.CharField) and not column.null


def _check_names(source: Fields, known: Collection[str], what: str) -> None:
    for name in source:
        if name not in known:
            close = difflib.get_close_matches(str(name).lower(), known, 1)
            hint = f"Did you mean `{close[0]}`?" if close else f"There are: {', '.join(known)}."
            raise Mistake(source.line_of(name), f"There is no {what} {str(name)[:80]!r}. {hint}")
