"""Compressed request bodies. None is expanded further than its limit."""

import io
import zlib
from compression import zstd

from tenants.errors import Problem

GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def _zlib(data: bytes, most: int) -> bytes:
    return zlib.decompressobj(GZIP_OR_ZLIB).decompress(data, most)


def _zstd(data: bytes, most: int) -> bytes:
    with zstd.ZstdFile(io.BytesIO(data)) as reader:
        return reader.read(most)


EXPANDERS = {"gzip": _zlib, "deflate": _zlib, "zstd": _zstd}


def named_by(header: bytes | None) -> str | None:
    """None for a body that is not compressed."""
    name = (header or b"identity").decode("latin-1").lower()
    if name != "identity" and name not in EXPANDERS:
        raise Problem("invalid", f"`Content-Encoding` must be one of {', '.join(EXPANDERS)}, or left out.")
    return name if name in EXPANDERS else None


def expand(data: bytes, encoding: str, limit: int) -> bytes:
    try:
        expanded = EXPANDERS[encoding](data, limit + 1)
    except zlib.error, zstd.ZstdError, EOFError:
        raise Problem("invalid", f"The request's body is not {encoding}, as its `Content-Encoding` says.") from None
    if len(expanded) > limit:
        raise Problem("too_large", f"The request's body expands to over the limit of {limit // 2**20} MiB.")
    return expanded
