"""Reading and writing the YAML. Values stay text, so that 0.10 is exact and a tenant may be named `no` or `007`."""

import re
from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import Any

import msgspec
import yaml

from tenants.errors import Problem
from tenants.money import plain

MAX_BYTES = 32 * 2**20
TAG = "tag:yaml.org,2002:"
MERGE, NULL = f"{TAG}merge", f"{TAG}null"


class Mistake(Problem):
    def __init__(self, line: int, detail: str) -> None:
        super().__init__("invalid", f"line {line}: {detail}")
        self.line = line


class Fields(dict[Hashable, Any]):
    """A mapping that knows where it, and each of its keys, is in the file."""

    line = 1
    lines: dict[Hashable, int]
    blank: list[str]  # Keys with nothing after the colon.

    def line_of(self, key: Hashable) -> int:
        return self.lines.get(key, self.line)


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers = {}
    # Any other tag, such as !!int, is refused with its line.
    yaml_constructors = {tag: yaml.CSafeLoader.yaml_constructors[tag] for tag in (None, NULL, f"{TAG}str", f"{TAG}seq")}


def _fields(loader: _Loader, node: yaml.MappingNode) -> Iterator[Fields]:
    yield (fields := Fields())
    seen = set()
    for key, _ in node.value:
        if key.tag != MERGE and isinstance(key.value, str) and key.value in seen:
            raise Mistake(key.start_mark.line + 1, f"`{key.value}` is given twice.")
        seen.add(str(key.value))
    fields.update(loader.construct_mapping(node))
    fields.line, fields.lines = node.start_mark.line + 1, {key.value: key.start_mark.line + 1 for key, _ in node.value}
    written = {key.value: value for key, value in node.value}
    fields.blank = [name for name, value in written.items() if value.tag == NULL and not value.value]


_Loader.add_implicit_resolver(NULL, re.compile(r"(~|null|Null|NULL|)$"), ["~", "n", "N", ""])
_Loader.add_implicit_resolver(MERGE, re.compile(r"<<$"), ["<"])
_Loader.add_constructor(f"{TAG}map", _fields)


def read(data: bytes) -> Fields:
    if len(data) > MAX_BYTES:
        raise Problem("too_large", f"The file is over {MAX_BYTES >> 20} MiB.")
    try:
        document = yaml.load(data, _Loader)
    except yaml.MarkedYAMLError as error:
        assert error.problem_mark
        context = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise Mistake(
            error.problem_mark.line + 1, f"This is not valid YAML: {error.problem}{context}.{_stray_spaces(data)}"
        ) from None
    except yaml.reader.ReaderError as error:
        raise Mistake(_line_at(data, error.position), f"Save the file as UTF-8 text: {error.reason}.") from None
    if not isinstance(document, Fields):
        raise Mistake(1, "The file must have sections, such as `tenants:`. `spendbrake export` writes an example.")
    return document


def _stray_spaces(data: bytes) -> str:
    """The parser's own words do not name these, and they cannot be seen."""
    for space, name in (("\t", "a tab"), ("\N{NO-BREAK SPACE}", "a no-break space")):
        if (at := data.find(space.encode())) >= 0:
            return f" Line {_line_at(data, at)} has {name}, where YAML takes only plain spaces."
    return ""


def _line_at(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1


def write(document: dict[str, Any]) -> str:
    return yaml.dump(stored_form(document), Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=120)


def stored_form(value: Any) -> Any:
    """In YAML's own types, with money as text."""
    if isinstance(value, dict):
        return {key: stored_form(each) for key, each in value.items()}
    if isinstance(value, list):
        return [stored_form(each) for each in value]
    return plain(value) if isinstance(value, Decimal) else msgspec.to_builtins(value)
