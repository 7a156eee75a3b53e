"""What Bedrock's reply says of its cost. An event is an object with one field, as the AWS clients yield it."""

from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from governance.gateway.document import Object, inner
from governance.gateway.meters import UNREADABLE, Meter


class _Closing(Struct, rename="camel"):
    """A plain reply, or a stream's `metadata`."""

    usage: Object | None = None
    service_tier: Object | None = None
    performance_config: Object | None = None
    trace: Object | None = None
    output: Raw = Raw()
    message: str | None = None  # Only an error has one.


class _Event(Struct, rename="camel"):
    content_block_start: Object | None = None
    content_block_delta: Object | None = None
    content_block_stop: Object | None = None
    message_stop: Object | None = None
    metadata: _Closing | None = None
    exception: Object | None = None


_closing = msgspec.json.Decoder(_Closing).decode
_event = msgspec.json.Decoder(_Event).decode


class ConverseMeter(Meter):
    _thought = False

    def whole(self, body: bytes) -> None:
        with suppress(*UNREADABLE):
            reply = _closing(body)
            self._close_with(reply)
            self.reply.output, self.failed = reply.output, bool(reply.message) and not reply.usage
        self.final = True

    def _event(self, data: bytes) -> bool:
        event = _event(data)
        if event.content_block_delta is not None:
            delta = inner(event.content_block_delta, "delta")
            # Reasoning may be a summary, or redacted.
            is_reasoning = "reasoningContent" in delta
            self._thought |= is_reasoning
            text = delta.get("text") or inner(delta, "toolUse").get("input")
            text = text or inner(delta, "reasoningContent").get("text") or ""
            self.show(len(str(text).encode()), summary=is_reasoning)
        elif event.content_block_start is not None:  # A tool's input may be kept back until it is whole.
            self.hide()
        elif event.content_block_stop is not None:
            self.hidden = self._thought or self.missed
        elif event.message_stop is not None:
            self.complete = True
        elif event.metadata is not None:
            self._close_with(event.metadata)
            self.final = True
        elif event.exception is not None:
            self.fail()
        self.ended = self.complete and self.final
        return True

    def _close_with(self, closing: _Closing) -> None:
        self.report(closing.usage)
        self.reply.model = inner(closing.trace or {}, "promptRouter").get("invokedModelId")
        # Low latency is dearer, so it counts as a tier.
        latency, tier = (closing.performance_config or {}).get("latency"), (closing.service_tier or {}).get("type")
        self.reply.service_tier = tier if latency in (None, "standard") else latency
