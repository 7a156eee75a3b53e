"""Bedrock's Converse API. The model, and whether to stream, come from the path, and are added to the request."""

from collections.abc import Iterator

import msgspec

from governance import aws_frames
from governance.demo.provider.prompt import Memory, blocks_of, count_tokens
from governance.demo.provider.reply import ERROR_MESSAGE, Output, Refusal, Reply, as_text, generate, new_id, pieces
from governance.demo.provider.script import Json, Script

ERROR_NAMES = {
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    500: "InternalServerException",
    503: "ServiceUnavailableException",
}


def error(status: int, message: str) -> Reply:
    return Reply({"message": message}, headers={"x-amzn-errortype": ERROR_NAMES.get(status, "ValidationException")})


def count(request: Json, script: Script, memory: Memory) -> Reply:
    return Reply({"inputTokens": count_tokens(*_blocks(request["input"]["converse"]))})


def converse(request: Json, script: Script, memory: Memory) -> Reply:
    cap = (request.get("inferenceConfig") or {}).get("maxTokens")
    thinking = (request.get("additionalModelRequestFields") or {}).get("thinking") or {}
    if cap is not None and thinking.get("budget_tokens", 0) >= cap:
        raise Refusal(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
    output = generate(script, cap=cap, thinks=thinking.get("type") not in (None, "disabled"))
    usage = script.usage or _usage(request, output, memory)
    closing: Json = {
        "metrics": {"latencyMs": 1},
        **({} if script.no_usage else {"usage": usage}),
        **{name: request[name] for name in ("serviceTier", "performanceConfig") if name in request},
        **({"serviceTier": {"type": script.service_tier}} if script.service_tier else {}),
        **({"trace": {"promptRouter": {"invokedModelId": script.model}}} if script.model else {}),
        **script.extra,
    }
    content = list(_content(output))
    stop_reason = "max_tokens" if output.cut_short else "tool_use" if output.tool_calls else "end_turn"
    return Reply(
        {"output": {"message": {"content": content, "role": "assistant"}}, "stopReason": stop_reason, **closing},
        usage,
        lambda: _events(content, stop_reason, closing, script.chunks),
        lambda _: aws_frames.frame(
            "exception", "modelStreamErrorException", b'{"message":"%b"}' % ERROR_MESSAGE.encode()
        ),
        stream_type=aws_frames.CONTENT_TYPE,
    )


def _blocks(request: Json) -> list[Json]:
    return [*(request.get("toolConfig") or {}).get("tools", []), *blocks_of(request, "system", "messages")]


def _usage(request: Json, output: Output, memory: Memory) -> Json:
    blocks = _blocks(request)
    total = count_tokens(*blocks)
    usage: Json = {"inputTokens": total, "outputTokens": output.tokens, "totalTokens": total + output.tokens}
    if marks := [position for position, block in enumerate(blocks) if "cachePoint" in block]:
        cached = [block for block in blocks[: marks[-1]] if "cachePoint" not in block]
        read, written = memory.cache(request["model"], cached)
        usage |= {"inputTokens": total - read - written, "cacheReadInputTokens": read, "cacheWriteInputTokens": written}
        if written:
            usage["cacheDetails"] = [{"inputTokens": written, "ttl": blocks[marks[-1]]["cachePoint"].get("ttl", "5m")}]
    return usage | {"serverToolUsage": {}}


def _content(output: Output) -> Iterator[Json]:
    if output.thinking_tokens:
        thought = {"text": "hmm " * output.thinking_tokens, "signature": "c2ltdWxhdGVk"}
        yield {"reasoningContent": {"reasoningText": thought}}
    if output.text:
        yield {"text": output.text}
    for call in output.tool_calls:
        yield {"toolUse": {"input": call.arguments, "name": call.name, "toolUseId": new_id("tooluse_")}}


def _events(content: list[Json], stop_reason: str, closing: Json, chunks: int) -> Iterator[bytes]:
    yield _event("messageStart", role="assistant")
    for index, block in enumerate(content):
        deltas: list[Json]
        if use := block.get("toolUse"):  # Only a tool's block has a start.
            start = {"toolUse": {"name": use["name"], "toolUseId": use["toolUseId"]}}
            yield _event("contentBlockStart", contentBlockIndex=index, start=start)
            deltas = [{"toolUse": {"input": piece}} for piece in pieces(as_text(use["input"]), 2)]
        elif reasoning := block.get("reasoningContent"):
            deltas = [{"reasoningContent": {name: text}} for name, text in reasoning["reasoningText"].items()]
        else:
            deltas = [{"text": piece} for piece in pieces(block["text"], chunks)]
        yield from (_event("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas)
        yield _event("contentBlockStop", contentBlockIndex=index)
    yield _event("messageStop", stopReason=stop_reason)
    yield _event("metadata", **closing)


def _event(name: str, **fields: object) -> bytes:
    return aws_frames.frame("event", name, msgspec.json.encode({**fields, "p": "abcdefgh"}))  # Bedrock pads each.
