"""Anthropic's messages."""

from collections.abc import Iterator
from typing import Any

from governance.demo.provider.prompt import Memory, blocks_of, count_tokens
from governance.demo.provider.reply import ERROR_MESSAGE, Output, Reply, as_text, generate, named_event, new_id, pieces
from governance.demo.provider.script import Json, Script

PROMPT = ("tools", "system", "messages")
ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
ONLY_AT_START = ("cache_creation", "service_tier", "speed", "inference_geo")
ONLY_AT_END = ("server_tool_use", "iterations", "output_tokens_details")


def error(status: int, message: str) -> Json:
    kind = ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def count(request: Json, script: Script, memory: Memory) -> Reply:
    return Reply({"input_tokens": count_tokens(*blocks_of(request, *PROMPT))})


def message(request: Json, script: Script, memory: Memory) -> Reply:
    thinks = (request.get("thinking") or {}).get("type") not in (None, "disabled")
    output = generate(script, cap=request["max_tokens"], thinks=thinks)
    usage = script.usage or _usage(request, output, memory)
    if script.service_tier:
        usage = usage | {"service_tier": script.service_tier}
    body: Json = {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": script.model or request["model"],
        "content": list(_content(output)),
        "stop_reason": "max_tokens" if output.cut_short else "tool_use" if output.tool_calls else "end_turn",
        "stop_sequence": None,
        **({} if script.no_usage else {"usage": usage}),
        **script.extra,
    }
    failure = error(529, ERROR_MESSAGE)["error"]
    return Reply(body, usage, lambda: _events(body, script.chunks), lambda _: named_event("error", error=failure))


def _usage(request: Json, output: Output, memory: Memory) -> Json:
    blocks = blocks_of(request, *PROMPT)
    marks: list[tuple[int, Any]]
    marks = [(end, block.get("cache_control")) for end, block in enumerate(blocks, 1) if isinstance(block, dict)]
    marks = [(end, mark) for end, mark in (*marks, (len(blocks), request.get("cache_control"))) if mark]
    read, written = memory.cache(request["model"], blocks[: marks[-1][0]]) if marks else (0, 0)
    hour_end = max((end for end, mark in marks if mark.get("ttl") == "1h"), default=0)
    for_an_hour = max(0, count_tokens(*blocks[:hour_end]) - read)
    return {
        "input_tokens": count_tokens(*blocks) - read - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "cache_creation": {
            "ephemeral_5m_input_tokens": written - for_an_hour,
            "ephemeral_1h_input_tokens": for_an_hour,
        },
        "output_tokens": output.tokens,
        "service_tier": "standard",
        **{name: request[name] for name in ("speed", "inference_geo") if name in request},
    }


def _content(output: Output) -> Iterator[Json]:
    if output.thinking_tokens:
        yield {"type": "thinking", "thinking": "hmm " * output.thinking_tokens, "signature": "c2ltdWxhdGVk"}
    if output.text:
        yield {"type": "text", "text": output.text}
    for call in output.tool_calls:
        yield {"type": "tool_use", "id": new_id("toolu_"), "name": call.name, "input": call.arguments}


def _events(body: Json, chunks: int) -> Iterator[bytes]:
    begun: Json = body | {"content": [], "stop_reason": None}
    closing: dict[str, Any] = {"delta": {"stop_reason": body["stop_reason"], "stop_sequence": None}}
    if usage := body.get("usage"):
        begun["usage"] = {name: value for name, value in usage.items() if name not in ONLY_AT_END}
        begun["usage"]["output_tokens"] = 1
        closing["usage"] = {name: value for name, value in usage.items() if name not in ONLY_AT_START}
    yield named_event("message_start", message=begun)
    for index, block in enumerate(body["content"]):
        empty = {name: type(block[name])() for name in ("text", "thinking", "signature", "input") if name in block}
        yield named_event("content_block_start", index=index, content_block=block | empty)
        for delta in _deltas(block, chunks):
            yield named_event("content_block_delta", index=index, delta=delta)
        yield named_event("content_block_stop", index=index)
    yield named_event("message_delta", **closing)
    yield named_event("message_stop")


def _deltas(block: Json, chunks: int) -> Iterator[Json]:
    if block["type"] == "text":
        yield from ({"type": "text_delta", "text": piece} for piece in pieces(block["text"], chunks))
    elif block["type"] == "thinking":
        yield {"type": "thinking_delta", "thinking": block["thinking"]}
        yield {"type": "signature_delta", "signature": block["signature"]}
    else:
        yield from ({"type": "input_json_delta", "partial_json": piece} for piece in pieces(as_text(block["input"]), 2))
