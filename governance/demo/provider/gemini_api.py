"""Gemini's own API. The model, and whether to stream, come from the path, and are added to the request."""

from collections.abc import Iterator
from typing import Any

import msgspec

from governance.demo.provider.prompt import Memory, count_tokens
from governance.demo.provider.reply import ERROR_MESSAGE, Output, Refusal, Reply, generate, new_id, pieces
from governance.demo.provider.script import Json, Script

MODELS = ("gemini-3-flash-preview", "gemini-2.5-pro")
STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
SEARCH_RESULT_TOKENS = 100


def error(status: int, message: str) -> Json:
    return {"error": {"code": status, "message": message, "status": STATUSES.get(status, "INVALID_ARGUMENT")}}


def models(request: Json, script: Script, memory: Memory) -> Reply:
    listed = {name: {"name": f"models/{name}", "displayName": name} for name in MODELS}
    if request.get("model") is None:
        return Reply({"models": list(listed.values())})
    if request["model"] not in listed:
        raise Refusal(404, f"models/{request['model']} is not found.")
    return Reply(listed[request["model"]])


def count(request: Json, script: Script, memory: Memory) -> Reply:
    whole = _field(request, "generateContentRequest")
    if whole and not whole["model"].startswith("models/"):
        raise Refusal(400, "GenerateContentRequest.model: unexpected model name format")
    return Reply({"totalTokens": _input_tokens(whole or {"contents": request["contents"]})})


def embed(request: Json, script: Script, memory: Memory) -> Reply:
    batch = request.get("requests")
    usage = script.usage or {"promptTokenCount": count_tokens(*(each["content"] for each in batch or [request]))}
    vector = {"values": [0.25, -0.5, 0.75]}
    body = {"embeddings": [vector] * len(batch)} if batch else {"embedding": vector}
    return Reply({**body, **({} if script.no_usage else {"usageMetadata": usage})}, usage)


def generate_content(request: Json, script: Script, memory: Memory) -> Reply:
    config = _field(request, "generationConfig") or {}
    thinking = _field(config, "thinkingConfig") or {}
    thinks = bool(thinking) and _field(thinking, "thinkingBudget") != 0
    output = generate(script, cap=_field(config, "maxOutputTokens"), thinks=thinks)
    choices = _field(config, "candidateCount") or 1
    tools = request.get("tools") or []
    searched = any(_field(tool, "googleSearch") is not None for tool in (tools if isinstance(tools, list) else [tools]))
    usage = script.usage or _usage(_input_tokens(request), output, choices, searched)
    if script.service_tier:
        usage = usage | {"serviceTier": script.service_tier}
    candidate: Json = {
        "content": {"parts": list(_parts(output, bool(_field(thinking, "includeThoughts")))), "role": "model"},
        "finishReason": "MAX_TOKENS" if output.cut_short else "STOP",
        **({"groundingMetadata": {"webSearchQueries": ["a first query", "a second"]}} if searched else {}),
    }
    body: Json = {
        "candidates": [candidate | {"index": index} for index in range(choices)],
        **({} if script.no_usage else {"usageMetadata": usage}),
        "modelVersion": script.model or request["model"],
        "responseId": new_id(""),
        **script.extra,
    }
    return Reply(body, usage, lambda: _events(body, script.chunks), lambda _: _event(error(503, ERROR_MESSAGE)))


def _field(parent: Json, name: str) -> Any:
    """Google takes a name in snake case too, but not in both."""
    snake = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)
    if name in parent and snake in parent:
        raise Refusal(400, f"Invalid JSON payload received. The field {name} is set twice.")
    return parent.get(name, parent.get(snake))


def _input_tokens(request: Json) -> int:
    return count_tokens(request["contents"], _field(request, "systemInstruction"), request.get("tools"))


def _usage(input_tokens: int, output: Output, choices: int, searched: bool) -> Json:
    counts = {
        "promptTokenCount": input_tokens,
        "candidatesTokenCount": (output.tokens - output.thinking_tokens) * choices,
        "toolUsePromptTokenCount": SEARCH_RESULT_TOKENS * searched,
        "thoughtsTokenCount": output.thinking_tokens * choices,
    }
    return {name: tokens for name, tokens in counts.items() if tokens} | {
        "totalTokenCount": sum(counts.values()),
        "promptTokensDetails": [{"modality": "TEXT", "tokenCount": input_tokens}],
    }


def _parts(output: Output, shows_thoughts: bool) -> Iterator[Json]:
    if output.thinking_tokens and shows_thoughts:
        yield {"text": "A summary of my thoughts.", "thought": True}
    if output.text or not output.tool_calls:
        yield {"text": output.text}
    for call in output.tool_calls:  # Most have no id.
        yield {"functionCall": {"name": call.name, "args": call.arguments}, "thoughtSignature": "c2ltdWxhdGVk"}


def _events(body: Json, chunks: int) -> Iterator[bytes]:
    """Each is a whole reply, with the usage so far. The last has the finish reason, and nothing follows it."""
    candidates, usage = body["candidates"], body.get("usageMetadata")
    parts = [
        part | piece
        for part in candidates[0]["content"]["parts"]
        for piece in [{"text": text} for text in pieces(part.get("text", ""), chunks)] or [{}]
    ]
    for sent, part in enumerate(parts, 1):
        content = {"content": {"parts": [part], "role": "model"}}
        if sent == len(parts):
            yield _event(body | {"candidates": [candidate | content for candidate in candidates]})
            return
        chunk = body | {"candidates": [content | {"index": candidate["index"]} for candidate in candidates]}
        if usage:
            to_come = usage.get("candidatesTokenCount", 0) * (len(parts) - sent) // len(parts)
            running = ("candidatesTokenCount", "totalTokenCount")
            chunk["usageMetadata"] = usage | {name: usage[name] - to_come for name in running if name in usage}
        yield _event(chunk)


def _event(data: Json) -> bytes:
    return b"data: %b\r\n\r\n" % msgspec.json.encode(data)
