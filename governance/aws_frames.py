"""Writes a frame of AWS's binary event stream. botocore reads them, but has nothing that writes one."""

import struct
from zlib import crc32

CONTENT_TYPE = "application/vnd.amazon.eventstream"
STRING = 7  # The type of a header's value.
FRAMING_BYTES = 16  # Two lengths and two checksums.


def frame(message_type: str, name: str, payload: bytes) -> bytes:
    """`message_type` is "event" or "exception", and the payload is JSON."""
    fields = {f":{message_type}-type": name, ":content-type": "application/json", ":message-type": message_type}
    headers = b"".join(
        struct.pack(f"!B{len(field)}sBH", len(field), field.encode(), STRING, len(value)) + value.encode()
        for field, value in fields.items()
    )
    lengths = struct.pack("!II", FRAMING_BYTES + len(headers) + len(payload), len(headers))
    return _with_checksum(_with_checksum(lengths) + headers + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack("!I", crc32(data))
