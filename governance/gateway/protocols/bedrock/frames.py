"""Bedrock's binary stream, passed on in whole frames. botocore reads them."""

import struct

from governance import aws_frames
from governance.gateway.document import encode
from governance.gateway.errors import GatewayProblem
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Scrub
from governance.gateway.protocols.bedrock.extra import botocore

# botocore copies all that it holds for each frame that it reads, and for each piece that it is given.
SLICE = 2**13


class FrameReader:
    mid_event = False

    def __init__(self, meter: Meter, scrub_error: Scrub) -> None:
        self._meter, self._scrub_error = meter, scrub_error
        self._frames = botocore("eventstream").EventStreamBuffer()
        self._pending = bytearray()  # From the start of the first frame that has not been passed on.
        self._given = 0  # How much of that botocore has.

    def feed(self, chunk: bytes) -> bytes:
        self._pending += chunk
        ready = []
        try:
            while (end := self._worth_giving()) > self._given:
                self._frames.add_data(bytes(self._pending[self._given : end]))
                self._given = end
                for message in self._frames:
                    length = message.prelude.total_length
                    ready.append(self._read(message.headers, message.payload) or self._pending[:length])
                    del self._pending[:length]
                    self._given -= length
        except botocore("eventstream").ParserError, struct.error, LookupError, UnicodeError:
            self._meter.hidden = self._meter.missed = True
            raise GatewayProblem("provider_error", "The provider's stream is damaged.") from None
        return b"".join(ready)

    def finish(self) -> bytes:
        """Part of a frame is of no use to a client, and would garble an error sent after it."""
        return b""

    def _worth_giving(self) -> int:
        """A frame begins with its length. Once botocore has checked that, the rest of a long one goes in one piece."""
        pending, given = len(self._pending), self._given
        length = int.from_bytes(self._pending[:4]) if given >= SLICE else 0
        if length > given:
            return length if length <= pending else given
        return min(pending, given + SLICE)

    def _read(self, headers: dict[str, object], payload: bytes) -> bytes | None:
        """Shows the meter the event as the AWS clients yield it. Returns a frame to send in place of this one."""
        if headers.get(":message-type") == "event":
            self._meter.event(b"{%b:%b}" % (encode(str(headers.get(":event-type"))), payload or b"{}"))
            return None
        self._meter.event(b'{"exception":{}}')
        if ":exception-type" not in headers:  # An `error` has its text in the headers.
            payload = encode({"message": str(headers.get(":error-message"))})
        name = str(headers.get(":exception-type") or headers.get(":error-code"))[:100]
        return aws_frames.frame("exception", name.encode("ascii", "replace").decode(), self._scrub_error(payload))
