"""The installation's configuration as a file. A secret is only named."""

import re
from itertools import count
from typing import Any

from django.db import connection, transaction

from governance.manifest import document
from governance.manifest.sections import SECTIONS
from governance.manifest.sections.base import Section, Values


def export() -> str:
    taken: set[str] = set()
    whole: dict[str, Any] = {}
    is_outermost = not connection.in_atomic_block
    with transaction.atomic(), connection.cursor() as cursor:
        if is_outermost:  # One snapshot, or a budget could name a tenant that the file lacks.
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        for section in SECTIONS:
            shown = filter(None, (section.exported(stored.values) for stored in section.stored()))
            entries = [_with_secrets_named(section, values, taken) for values in shown]
            whole[section.name] = entries if section.is_list else entries[0]
    return document.write(whole)


def _with_secrets_named(section: Section, values: Values, taken: set[str]) -> Values:
    for secret in section.secrets:
        if values.pop(secret, None):
            words = f"{section.name.removesuffix('s')} {section.label(values)} {secret}"
            name = re.sub(r"[^A-Z0-9]+", "_", words.upper())
            # `a-b` and `a_b` must not share a variable, or one would be given the other's secret.
            variable = next(each for n in count(1) if (each := f"{name}_{n}" if n > 1 else name) not in taken)
            taken.add(variable)
            values[f"{secret}_env"] = variable
    return values
