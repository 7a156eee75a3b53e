"""OpenAI's chat completions and embeddings."""

import base64
import struct
import time
from collections.abc import Iterator
from typing import Any

from governance.demo.provider.prompt import Memory, blocks_of, count_tokens
from governance.demo.provider.reply import ERROR_MESSAGE, Reply, as_text, data_event, generate, new_id, pieces
from governance.demo.provider.script import Json, Script

TIERS_SERVED = {"flex": "flex", "priority": "priority", "fast": "priority", "ultrafast": "ultrafast"}


def error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "code": None, "param": None}}


def served_tier(request: Json, script: Script) -> str:
    return script.service_tier or TIERS_SERVED.get(request.get("service_tier", ""), "default")


def cache_details(request: Json, blocks: list[Any], memory: Memory) -> Json:
    key = request.get("prompt_cache_key")
    read, written = memory.cache(f"{request['model']} {key}", blocks) if key else (0, 0)
    return {"cached_tokens": read, "cache_write_tokens": written}


def chat(request: Json, script: Script, memory: Memory) -> Reply:
    blocks, n = blocks_of(request, "tools", "messages"), request.get("n") or 1
    cap = request.get("max_completion_tokens") or request.get("max_tokens")
    output = generate(script, cap=cap, thinks=request.get("reasoning_effort") not in (None, "none"))
    input_tokens = count_tokens(*blocks)
    usage = script.usage or {
        "prompt_tokens": input_tokens,
        "completion_tokens": output.tokens * n,
        "total_tokens": input_tokens + output.tokens * n,
        "prompt_tokens_details": cache_details(request, blocks, memory),
        "completion_tokens_details": {"reasoning_tokens": output.thinking_tokens * n},
    }
    finish = "length" if output.cut_short else "tool_calls" if output.tool_calls else "stop"
    choices: list[Json] = []
    for index in range(n):
        message: Json = {"role": "assistant", "content": output.text or None, "refusal": None}
        if output.tool_calls:
            functions = ({"name": call.name, "arguments": as_text(call.arguments)} for call in output.tool_calls)
            message["tool_calls"] = [{"id": new_id("call_"), "type": "function", "function": f} for f in functions]
        choices.append({"index": index, "message": message, "finish_reason": finish, "logprobs": None})
    head = {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": script.model or request["model"],
        "service_tier": served_tier(request, script),
        **script.extra,
    }

    def events() -> Iterator[bytes]:
        with_usage = (request.get("stream_options") or {}).get("include_usage")
        chunk = head | {"object": "chat.completion.chunk"} | ({"usage": None} if with_usage else {})
        for choice in choices:
            for delta in _deltas(choice["message"], script.chunks):
                part = {"index": choice["index"], "delta": delta, "finish_reason": None if delta else finish}
                yield data_event(chunk | {"choices": [part]})
        if with_usage and not script.no_usage:
            yield data_event(chunk | {"choices": [], "usage": usage})
        yield b"data: [DONE]\n\n"

    body = head | {"choices": choices} | ({} if script.no_usage else {"usage": usage})
    return Reply(body, usage, events, lambda _: data_event(error(500, ERROR_MESSAGE)))


def _deltas(message: Json, chunks: int) -> Iterator[Json]:
    yield {"role": "assistant", "content": ""}
    for piece in pieces(message["content"] or "", chunks):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"], 2):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
    yield {}


def embeddings(request: Json, script: Script, memory: Memory) -> Reply:
    given = request["input"]
    inputs = [given] if isinstance(given, str) or isinstance(given[0], int) else given
    tokens, size = count_tokens(*inputs), request.get("dimensions") or 8
    vector: list[float] | str = [1.0] + [0.0] * (size - 1)
    if request.get("encoding_format") == "base64":
        vector = base64.b64encode(struct.pack(f"<{size}f", *vector)).decode()
    usage = script.usage or {"prompt_tokens": tokens, "total_tokens": tokens}
    data = [{"object": "embedding", "index": index, "embedding": vector} for index in range(len(inputs))]
    body = {"object": "list", "model": script.model or request["model"], "data": data, **script.extra}
    return Reply(body if script.no_usage else body | {"usage": usage}, usage)


def moderations(request: Json, script: Script, memory: Memory) -> Reply:
    return Reply({"id": new_id("modr-"), "model": "omni-moderation-latest", "results": [{"flagged": False}]})
