"""What OpenAI's streams say of their cost."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from governance.gateway.conversation import asked_for
from governance.gateway.document import Object, inner, objects
from governance.gateway.meters import UNREADABLE, Meter, Summary
from governance.gateway.protocols.openai.conversation import in_responses

SHOWN_AS_MADE = ("message", "function_call", "custom_tool_call")
# Any other item of a response may be a tool that the provider runs.
NO_FURTHER_PASS = (*SHOWN_AS_MADE, "reasoning", "apply_patch_call", "computer_call", "local_shell_call", "shell_call")
NOT_OUTPUT = frozenset(
    {"role", "type", "id", "channel", "format", "signature", "annotations", "extra_content", "executed_tools"}
)
LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done")
FREE_WEB_ACTIONS = ("open_page", "find", "find_in_page")


class _Choice(Struct):
    delta: Object | None = None
    message: Any = None  # In place of `delta`, in a whole reply.
    finish_reason: Any = None
    index: Any = None
    usage: Any = None  # Moonshot
    error: Any = None  # OpenRouter


class _Chunk(Struct):
    """A whole chat reply, or a piece of one, with the other places where services put its usage or an error."""

    choices: list[_Choice] | None = None
    model: Any = None
    service_tier: Any = None
    usage: Any = None
    error: Any = None
    object: Any = None
    x_groq: Any = None
    result: Any = None  # Cloudflare
    prompt_eval_count: Any = None  # Ollama
    eval_count: Any = None
    cursor_usage: Any = field(name="tokenUsage", default=None)
    meta: Any = None  # Cohere
    timings: Any = None  # llama.cpp
    gemini_usage: Any = field(name="usageMetadata", default=None)
    bedrock_usage: Any = field(name="amazon-bedrock-invocationMetrics", default=None)
    base_resp: Any = None  # MiniMax

    def usage_elsewhere(self) -> Any:
        if type(self.x_groq) is dict:
            return self.x_groq.get("usage")
        if type(self.meta) is dict and "billed_units" in self.meta:
            return self.meta
        if type(self.result) is dict:
            return self.result.get("usage")
        if self.prompt_eval_count:
            return {"prompt_eval_count": self.prompt_eval_count, "eval_count": self.eval_count}
        of_choice = self.choices[-1].usage if self.choices else None
        return of_choice or self.timings or self.gemini_usage or self.bedrock_usage or self.cursor_usage

    def has_error(self) -> bool:
        return bool(
            self.error
            or self.object == "error"
            or (self.choices and self.choices[-1].error)
            or (type(self.x_groq) is dict and self.x_groq.get("error"))
            or (type(self.base_resp) is dict and self.base_resp.get("status_code"))
        )


_chunk = msgspec.json.Decoder(_Chunk).decode


class ChatMeter(Meter):
    def whole(self, body: bytes) -> None:
        super().whole(body)
        if not self.reply.usage:
            with suppress(*UNREADABLE):
                reply = _chunk(body)
                self.reply.usage, self.failed = reply.usage_elsewhere(), self.failed or reply.has_error()
                if not any(_text_bytes(choice.message) for choice in reply.choices or ()):
                    self.reply.choices = Raw()  # A choice that holds only an error is no output.

    def _event(self, data: bytes) -> bool:
        if data.startswith(b"[DONE]"):
            self.final = self.complete = self.ended = True
            return True
        chunk, reply = _chunk(data), self.reply
        reply.model, reply.service_tier = chunk.model or reply.model, chunk.service_tier or reply.service_tier
        for choice in chunk.choices or ():
            if choice.delta and (size := _delta_bytes(choice.delta)):
                self.show(size, summary=bool(choice.delta.get("reasoning_details")))
                self.final = False
            if choice.finish_reason:
                self.finished_choices.add(str(choice.index))
                self.complete |= len(self.finished_choices) >= self.choices
        if chunk.has_error():
            self.fail()
        if usage := chunk.usage or chunk.usage_elsewhere():
            self.report(usage)
            self.final = self.complete or not chunk.choices  # Some services put a running total on every chunk.
        return not (self.withholds_usage and chunk.usage and not (chunk.choices or chunk.error))

    def searches(self) -> int:
        return 1


def _delta_bytes(delta: Object) -> int:
    if len(delta) == 1 and type(text := delta.get("content")) is str:
        return len(text.encode())
    return _text_bytes(delta)


def _text_bytes(value: Any) -> int:
    if type(value) is str:
        return len(value.encode())
    if type(value) is dict:
        return sum(_text_bytes(part) for name, part in value.items() if name not in NOT_OUTPUT)
    return sum(map(_text_bytes, value)) if type(value) is list else 0


class _ResponseEvent(Struct):
    type: str = ""
    delta: Any = None
    item: Object | None = None
    response: Summary | None = None
    error: Any = None


_response_event = msgspec.json.Decoder(_ResponseEvent).decode


class ResponsesMeter(Meter):
    _tools_done: list[Object] | None = None  # Some services leave the output out of their last event.

    def _event(self, data: bytes) -> bool:
        event = _response_event(data)
        if type(event.delta) is str:
            self.show(len(event.delta.encode()), summary="reasoning_summary" in event.type)
        elif event.item:
            self._read_item(event.type, event.item)
        elif event.response and event.type in LAST_EVENTS:
            self.report(event.response.usage)
            self.final, event.response.usage = bool(event.response.usage), self.reply.usage
            self.reply, self.failed = event.response, self.failed or event.type == "response.failed"
            self.complete = self.ended = True
        elif event.error or event.type == "error":
            self.fail()
        elif event.response:
            self.report(event.response.usage)
            self._count_tools(0)
        return True

    def _read_item(self, event_type: str, item: Object) -> None:
        kind = item.get("type")
        if kind not in SHOWN_AS_MADE:
            self.hide()
        is_hosted = kind not in NO_FURTHER_PASS
        self._count_tools(is_hosted and event_type == "response.output_item.added")
        if is_hosted and event_type == "response.output_item.done":
            self._tools_done = self._tools_done or []
            self._tools_done.append({"type": kind, "action": {"type": inner(item, "action").get("type")}})

    def _output(self) -> list[Object]:
        with suppress(*UNREADABLE):
            return objects(msgspec.json.decode(self.reply.output))
        return []

    def calls(self) -> dict[str, tuple[str, str]]:
        with suppress(RecursionError):
            return asked_for(in_responses(self._output()))
        return {}

    def _items(self, *kinds: str) -> list[Object]:
        return [item for item in self._output() or self._tools_done or () if item.get("type") in kinds]

    def searches(self) -> int:
        return sum(inner(item, "action").get("type") not in FREE_WEB_ACTIONS for item in self._items("web_search_call"))

    def file_searches(self) -> int:
        return len(self._items("file_search_call"))

    def images(self) -> int:
        return len(self._items("image_generation_call"))

    def may_omit_a_fee(self) -> bool:
        return self.missed or bool(self._items("code_interpreter_call", "shell_call_output"))
