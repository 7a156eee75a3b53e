"""Any Python value as JSON's values, or as a digest. Neither may fail, since a settle depends on them."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any


def unfold(value: Any) -> Any:
    """One step from an object towards JSON's values."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, type):
        return repr(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(warnings=False)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays, whose repr leaves some out.
        return value.tolist()
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return fields | getattr(value, "__dict__", {})
    text = repr(value)
    return getattr(value, "__dict__", text) if text == object.__repr__(value) else text  # That one is only an address.


def plain(value: Any) -> Any:
    return _decoder.decode(_encoder.encode(value))


def as_text(value: Any) -> str:
    """Equal for equal values, whatever the order of their keys or the spelling of their numbers."""
    try:
        return json.dumps(plain(value), sort_keys=True)
    except Exception:  # A cycle, a tuple as a key, or whatever an object's own methods raise.
        try:
            return ascii(value)
        except Exception:
            return os.urandom(16).hex()


def digest(value: Any) -> str:
    return hashlib.sha256(as_text(value).encode()).hexdigest()[:32]


def arguments_digest(arguments: Any) -> str:
    """Models write a tool's arguments as JSON text, whose spacing and order must not matter."""
    if isinstance(arguments, str):
        try:
            return digest(_decoder.decode(arguments))
        except ValueError, RecursionError:
            pass
    return digest(arguments)


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_encoder = json.JSONEncoder(default=unfold)
_decoder = json.JSONDecoder(parse_float=_number)
