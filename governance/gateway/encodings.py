"""Compressed request bodies. None is expanded further than its limit."""

import zlib
from collections.abc import Callable
from compression import zstd
from contextlib import suppress
from functools import partial
from typing import Any

from tenants.errors import Problem

MOST_FRAMES = 64  # Clients send one. A megabyte of empty ones would take seconds.

_gzip_or_zlib = partial(zlib.decompressobj, zlib.MAX_WBITS | 32)
EXPANDERS: dict[str, Callable[[], Any]] = {
    "gzip": _gzip_or_zlib,
    "deflate": _gzip_or_zlib,
    "zstd": zstd.ZstdDecompressor,
}


def named_by(header: bytes | None) -> str | None:
    """None for a body that is not compressed."""
    name = (header or b"identity").decode("latin-1").lower()
    if name != "identity" and name not in EXPANDERS:
        raise Problem("invalid", f"`Content-Encoding` must be one of {', '.join(EXPANDERS)}, or left out.")
    return name if name in EXPANDERS else None


def expand(data: bytes, encoding: str, limit: int) -> bytes:
    expanded = b""
    for _ in range(MOST_FRAMES):
        frame = EXPANDERS[encoding]()
        with suppress(zlib.error, zstd.ZstdError):
            expanded += frame.decompress(data, limit + 1 - len(expanded))
        if len(expanded) > limit:
            raise Problem("too_large", f"The request's body expands to over the limit of {limit // 2**20} MiB.")
        if not frame.eof:
            raise Problem("invalid", f"The request's body is not {encoding}, as its `Content-Encoding` says.")
        if not (data := frame.unused_data):
            return expanded
    raise Problem("too_large", f"The request's body has over {MOST_FRAMES} frames of {encoding}.")
