"""What Anthropic's stream says of its cost."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from governance.gateway.conversation import asked_for
from governance.gateway.document import Object
from governance.gateway.meters import UNREADABLE, Meter, Summary, Typed
from governance.gateway.protocols.anthropic.conversation import in_messages


class _MessageEvent(Struct):
    type: str = ""
    delta: Object | None = None
    content_block: Typed | None = None
    message: Summary | None = None
    usage: Object | None = None


_message_event = msgspec.json.Decoder(_MessageEvent).decode


class MessagesMeter(Meter):
    _thought = False

    def _event(self, data: bytes) -> bool:
        event = _message_event(data)
        match event.type:
            case "content_block_delta" if event.delta:
                self.visible_bytes += len(
                    str(event.delta.get("text") or event.delta.get("partial_json") or "").encode()
                )
            case "content_block_start" if event.content_block:
                # Thinking is summarised, and a tool's input is kept back until each of its values is whole.
                self._thought |= event.content_block.type not in ("text", "tool_use")
                self.hidden |= event.content_block.type != "text"
                self._count_tools(event.content_block.type == "server_tool_use")
            case "content_block_stop":
                self.hidden = self._thought
            case "message_start" if event.message:
                self.reply = event.message
                self._count_tools(0)
            case "message_delta" if event.usage:
                so_far = self.reply.usage if type(self.reply.usage) is dict else {}
                self.reply.usage = so_far | {name: value for name, value in event.usage.items() if value is not None}
                self.final = True
            case "message_stop":
                self.complete = self.ended = True
            case "error":
                self._fail()
        return True

    def calls(self) -> dict[str, tuple[str, str]]:
        with suppress(*UNREADABLE):
            return asked_for(in_messages({"content": msgspec.json.decode(self.reply.content)}))
        return {}
