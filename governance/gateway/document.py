"""A request's JSON, read so that the provider cannot find in it anything other than what we did."""

import re
from collections import defaultdict
from typing import Any

import jiter
import msgspec

from governance.gateway.errors import bad
from governance.pricing.names import MAX_NAME_LENGTH
from tenants.errors import Problem

Object = dict[str, Any]
# New values by field, or `REMOVED`. "a.b" is the field b of the object in the field a, and "a.0" is a's first item.
Changes = dict[str, Any]
REMOVED = ...  # Unlike `object()`, it is still itself in another process.

MAX_VALUES = 1_000_000  # Each takes some 100 bytes once decoded, and no model's context has room for more.
MAX_TOKENS = 100_000_000
TWIN_KEY = re.compile(r'Detected duplicate key "(.*)" at line', re.DOTALL)
LONE_SURROGATE = re.compile(rb"\\u(?i:d[89ab]\w\w(?!\\ud[c-f])|(?<!\\ud[89ab]\w\w\\u)d[c-f]\w\w)")

encode = msgspec.json.Encoder().encode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw]).decode


def read(body: bytes) -> Object:
    if len(body) > 2 * MAX_VALUES and sum(body.count(mark) for mark in b",[{" if mark in body) > MAX_VALUES:
        raise Problem("too_large", f"The request's body has over {MAX_VALUES:,} commas and opening brackets.")
    try:  # Parsers differ on which of two equal keys wins.
        request = jiter.from_json(body, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        raise _unreadable(body, str(error)) from None
    if type(request) is not dict:
        raise Problem("invalid", "The request's body is not a JSON object.")
    return request


def _unreadable(body: bytes, error: str) -> Problem:
    if twin := TWIN_KEY.match(error):
        return bad(twin[1][:MAX_NAME_LENGTH], "appears twice in one object")
    if error.startswith("recursion limit"):
        return Problem("invalid", "The request's body is nested too deeply: the limit is 200 levels.")
    if half := LONE_SURROGATE.search(body):
        cause = f"a lone surrogate, {half[0].decode()}, at byte {half.start():,}"
        return Problem("invalid", f"The request's JSON has {cause}. Text was probably cut in the middle of an emoji.")
    return Problem("invalid", f"The request's body is not a JSON object: {error}.")


def rewritten(body: bytes, changes: Changes) -> bytes:
    """Every other field keeps its bytes."""
    if not changes:
        return body
    fields: Any = _decode_fields(body)
    nested: defaultdict[Any, Changes] = defaultdict(dict)
    for path, value in changes.items():
        field, _, rest = path.partition(".")
        if rest:
            nested[int(field) if type(fields) is list else field][rest] = value
        elif value is REMOVED:
            fields.pop(field, None)
        else:
            fields[field] = value
    for key, within in nested.items():
        before = encode(fields[key] if type(fields) is list else fields.get(key))
        opening = b"[" if next(iter(within))[0].isdigit() else b"{"
        fields[key] = msgspec.Raw(rewritten(before if before.startswith(opening) else b"{}", within))
    return encode(fields)


def only(request: Object, fields: tuple[str, ...]) -> bytes:
    return encode({field: value for field, value in request.items() if field in fields})


def objects(value: Any) -> list[Object]:
    if type(value) is list:
        return [item for item in value if type(item) is dict]
    return [value] if type(value) is dict else []


def located(parent: Object, field: str, within: str = "") -> list[tuple[str, Object]]:
    """The `objects` of a field, each with its path for `Changes`."""
    value, path = parent.get(field), within + field
    if type(value) is list:
        return [(f"{path}.{index}", item) for index, item in enumerate(value) if type(item) is dict]
    return [(path, value)] if type(value) is dict else []


def inner(parent: Object, name: str) -> Object:
    value = parent.get(name)
    return value if type(value) is dict else {}


def kind_of(block: Object) -> str:
    kind = block.get("type")
    return kind[:MAX_NAME_LENGTH] if type(kind) is str else "" if kind is None else "?"


def name(parent: Object, field: str) -> str | None:
    value = parent.get(field)
    if value is None or (type(value) is str and len(value) <= MAX_NAME_LENGTH and value.isprintable()):
        return value
    raise bad(field, f"must be a string of at most {MAX_NAME_LENGTH} printable characters")


def model(parent: Object) -> str:
    if named := name(parent, "model"):
        return named
    raise bad("model", "is required")


def count(parent: Object, field: str, least: int = 1, most: int = MAX_TOKENS) -> int | None:
    """Strict, since a server may read -1, 0 or "9999" as it pleases."""
    value = parent.get(field)
    if value is None:
        return None
    if type(value) in (int, float) and least <= value <= most and value == int(value):
        return int(value)
    raise bad(field, f"must be a whole number from {least} to {most:,}")


def flag(parent: Object, field: str) -> bool:
    value = parent.get(field)
    if value is None or type(value) is bool:
        return bool(value)
    raise bad(field, "must be true or false")
