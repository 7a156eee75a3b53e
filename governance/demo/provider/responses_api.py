"""OpenAI's Responses."""

import time
from collections.abc import Iterator
from typing import Any

from governance.demo.provider.openai_api import cache_details, served_tier
from governance.demo.provider.prompt import Memory, blocks_of, count_tokens
from governance.demo.provider.reply import (
    DEFAULT_TEXT,
    ERROR_MESSAGE,
    Output,
    Refusal,
    Reply,
    as_text,
    generate,
    named_event,
    new_id,
    pieces,
)
from governance.demo.provider.script import Json, Script

PROMPT = ("tools", "instructions", "input")

Event = tuple[str, Json]


def input_tokens(request: Json, script: Script, memory: Memory) -> Reply:
    tokens = _earlier_tokens(request, memory) + count_tokens(*blocks_of(request, *PROMPT))
    return Reply({"object": "response.input_tokens", "input_tokens": tokens})


def respond(request: Json, script: Script, memory: Memory) -> Reply:
    blocks, earlier = blocks_of(request, *PROMPT), _earlier_tokens(request, memory)
    thinks = (request.get("reasoning") or {}).get("effort") not in (None, "none")
    output = generate(script, cap=request.get("max_output_tokens"), thinks=thinks)
    read = earlier + count_tokens(*blocks)
    usage = script.usage or {
        "input_tokens": read,
        "input_tokens_details": cache_details(request, blocks, memory),
        "output_tokens": output.tokens,
        "output_tokens_details": {"reasoning_tokens": output.thinking_tokens},
        "total_tokens": read + output.tokens,
    }
    status = "incomplete" if output.cut_short else "completed"
    body: Json = {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "status": status,
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if output.cut_short else None,
        "model": script.model or request["model"],
        "service_tier": served_tier(request, script),
        "previous_response_id": request.get("previous_response_id"),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "output": list(_items(output, status, _custom_tools(blocks))),
        "usage": None if script.no_usage else usage,
        **script.extra,
    }
    if request.get("store") is not False:  # Tools and instructions do not carry over.
        memory.remember(body["id"], earlier + count_tokens(*blocks_of(request, "input")) + output.tokens)

    def events() -> Iterator[bytes]:
        for number, (kind, fields) in enumerate(_events(body, script.chunks)):
            yield named_event(f"response.{kind}", sequence_number=number, **fields)

    def failure(number: int) -> bytes:
        failed = body | {"status": "failed", "output": [], "error": {"code": "server_error", "message": ERROR_MESSAGE}}
        return named_event("response.failed", sequence_number=number, response=failed)

    return Reply(body, usage, events, failure)


def compact(request: Json, script: Script, memory: Memory) -> Reply:
    reply = respond(request | {"store": False}, script, memory)
    output = [{"type": "compaction", "id": new_id("cmp_"), "encrypted_content": "c2ltdWxhdGVk"}]
    kept = {name: reply.body[name] for name in ("id", "created_at", "usage")}
    return Reply(kept | {"object": "response.compaction", "output": output}, reply.usage)


def search(request: Json, script: Script, memory: Memory) -> Reply:
    """Codex's own web search. Its reply has no usage."""
    return Reply({"output": script.text or DEFAULT_TEXT, "encrypted_output": None})


def _earlier_tokens(request: Json, memory: Memory) -> int:
    previous = request.get("previous_response_id")
    if previous and previous not in memory.tokens:
        raise Refusal(400, f"There is no stored response with the id {previous!r}.")
    return memory.tokens[previous] if previous else 0


def _custom_tools(blocks: list[Any]) -> set[str]:
    """The names of the tools that take free text, wherever the request defines them."""
    names: set[str] = set()
    for block in blocks:
        if isinstance(block, dict):
            names |= {block["name"]} if block.get("type") == "custom" else _custom_tools(block.get("tools") or [])
    return names


def _items(output: Output, status: str, custom_tools: set[str]) -> Iterator[Json]:
    if output.thinking_tokens:
        yield {"type": "reasoning", "id": new_id("rs_"), "summary": []}
    if output.text:
        content = [{"type": "output_text", "text": output.text, "annotations": []}]
        yield {"type": "message", "id": new_id("msg_"), "role": "assistant", "status": status, "content": content}
    for call in output.tool_calls:
        ids = {"id": new_id("fc_"), "call_id": new_id("call_")}
        if call.name in custom_tools:
            given = {"type": "custom_tool_call", "input": call.arguments["input"]}
        else:
            given = {"type": "function_call", "arguments": as_text(call.arguments)}
        yield {**given, **ids, "name": call.name, "status": status}


def _events(body: Json, chunks: int) -> Iterator[Event]:
    begun: Json = body | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(body["output"]):
        empty = {name: type(item[name])() for name in ("content", "arguments") if name in item}
        yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
        yield from _item_events(item, {"item_id": item["id"], "output_index": index}, chunks)
        yield "output_item.done", {"output_index": index, "item": item}
    yield body["status"], {"response": body}


def _item_events(item: Json, place: Json, chunks: int) -> Iterator[Event]:
    if item["type"] == "message":
        part, place = item["content"][0], place | {"content_index": 0}
        yield "content_part.added", place | {"part": part | {"text": ""}}
        for piece in pieces(part["text"], chunks):
            yield "output_text.delta", place | {"delta": piece, "logprobs": []}
        yield "output_text.done", place | {"text": part["text"], "logprobs": []}
        yield "content_part.done", place | {"part": part}
    elif item["type"] == "function_call":
        for piece in pieces(item["arguments"], 2):
            yield "function_call_arguments.delta", place | {"delta": piece}
        yield "function_call_arguments.done", place | {"arguments": item["arguments"]}
