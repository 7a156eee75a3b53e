"""JSON in and out."""

import json
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import IO, Any

import msgspec
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from tenants.errors import Problem

MAX_DEPTH = 100

# The standard library's reader takes NUL and unpaired surrogates, so odd text cannot lose a settle.
_decode = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal).decode
encode = msgspec.json.Encoder(enc_hook=str).encode


def parse(body: bytes) -> Any:
    """Fractions come back as Decimal. No body is an empty object."""
    try:
        value = _decode(body.decode(errors="replace")) if body else {}
    except RecursionError:
        raise _too_deep() from None
    except (ValueError, ArithmeticError) as error:
        cause = error if isinstance(error, json.JSONDecodeError) else "a number is out of range"
        raise Problem("invalid", f"The body is not valid JSON: {cause}.") from None
    if len(body) > 2 * MAX_DEPTH and body.count(b"[") + body.count(b"{") > MAX_DEPTH:
        _check_depth(value)
    return value


def least_size(body: bytes) -> int:
    """A lower bound on its size as compact UTF-8, found without reading it. An escape stands for a byte at least."""
    return len(body.translate(None, b" \t\r\n\\")) - 4 * body.count(b"\\u")


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        inside = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        level = [item for item in inside if isinstance(item, dict | list)]
    if level:
        raise _too_deep()


def _too_deep() -> Problem:
    return Problem("invalid", f"The JSON is nested more than {MAX_DEPTH} levels deep.")


class Parser(BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        return parse(stream.read())


class Renderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        return b"" if data is None else encode(data)


class Negotiation(BaseContentNegotiation):
    """Everything is JSON, whatever the headers say: `curl -d` calls it a form."""

    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
