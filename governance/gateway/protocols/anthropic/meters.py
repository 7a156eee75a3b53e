"""What Anthropic's stream says of its cost."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from governance.gateway.conversation import asked_for
from governance.gateway.document import Object
from governance.gateway.meters import UNREADABLE, Meter, Summary, Typed
from governance.gateway.protocols.anthropic.conversation import in_messages

FURTHER_PASS = ("server_tool_use", "mcp_tool_use", "fallback")
CODE_RESULT = "code_execution_tool_result"  # Ends the type of each kind of block with a container's output.


class _MessageEvent(Struct):
    type: str = ""
    delta: Object | None = None
    content_block: Typed | None = None
    message: Summary | None = None
    usage: Object | None = None


_message_event = msgspec.json.Decoder(_MessageEvent).decode


class MessagesMeter(Meter):
    _thought = False
    _ran_code = False

    def _event(self, data: bytes) -> bool:
        event = _message_event(data)
        match event.type:
            case "content_block_delta" if event.delta:
                delta, thought = event.delta, event.delta.get("thinking")
                text = thought or delta.get("text") or delta.get("partial_json") or ""
                self.show(len(str(text).encode()), summary=bool(thought))
            case "content_block_start" if event.content_block:
                # Thinking is summarised, and a tool's input is kept back until each of its values is whole.
                self._thought |= event.content_block.type not in ("text", "tool_use")
                if event.content_block.type != "text":
                    self.hide()
                self._count_tools(event.content_block.type in FURTHER_PASS)
                self._ran_code |= CODE_RESULT in str(event.content_block.type)
            case "content_block_stop":
                self.hidden = self._thought
            case "message_start" if event.message:
                self.reply = event.message
                self._count_tools(0)
            case "message_delta" if event.usage:
                self.report(event.usage)
                self.final = True
            case "message_stop":
                self.report(event.usage)  # Some services that copy the protocol count only here.
                self.final |= bool(event.usage)
                self.complete = self.ended = True
            case "error":
                self.fail()
        return True

    def calls(self) -> dict[str, tuple[str, str]]:
        with suppress(*UNREADABLE):
            return asked_for(in_messages({"content": msgspec.json.decode(self.reply.content)}))
        return {}

    def may_omit_a_fee(self) -> bool:
        return self._ran_code or self.missed or f'{CODE_RESULT}"'.encode() in bytes(self.reply.content)
