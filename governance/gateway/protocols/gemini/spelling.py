"""Google takes each field's name in camel case or in snake case, so a request is read under both."""

import functools
import re
from typing import Any

from governance.gateway.document import Object
from governance.gateway.errors import bad


@functools.cache
def snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def both(*names: str) -> frozenset[str]:
    return frozenset({*names, *map(snake, names)})


def spelled(parent: Object, name: str) -> str:
    """The name as this object has it; or as given, in camel case, if it has none."""
    other = snake(name)
    if other == name or other not in parent:
        return name
    if name in parent:
        raise bad(name, f"is given twice, once as `{other}`")
    return other


def get(parent: Object, name: str) -> Any:
    return parent.get(spelled(parent, name))


def section(parent: Object, name: str) -> Object:
    """Strict, since Google would also read settings out of a list."""
    value = get(parent, name)
    if value is not None and type(value) is not dict:
        raise bad(name, "must be an object")
    return value or {}


def repeated(parent: Object, name: str) -> list[Object]:
    """A lone object stands for a list of one. Strict, since Google would also read lists within the list."""
    value = get(parent, name)
    items = value if type(value) is list else [] if value is None else [value]
    if any(type(item) is not dict for item in items):
        raise bad(name, "must be a list of objects")
    return items
