"""Asking the provider how many tokens an input is."""

import json
from typing import Any

from spendbrake._api import Json, encode, log
from spendbrake.guards._blocks import inner
from spendbrake.guards._http.ports import Port
from spendbrake.guards._http.requests import PaidRequest
from spendbrake.guards._prompt import FRAMING_TOKENS
from spendbrake.guards._tools import kind_of

COUNT_WITHIN_S, COUNT_AFTER_CUT_WITHIN_S = 15, 5
# What the counting endpoints take. They refuse any other field.
IN_RESPONSES = ("model", "input", "instructions", "previous_response_id", "tools", "tool_choice", "reasoning", "text")
IN_MESSAGES = ("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config", "context_management")


async def count_input(port: Port, request: Any, paid: PaidRequest, within_s: float = COUNT_WITHIN_S) -> int | None:
    """None if the provider cannot say."""
    prompt, base = paid.ask.prompt, request.url.path.removesuffix(paid.endpoint)
    if prompt.unseen or paid.is_signed or (prompt.follows and paid.endpoint == "/messages"):
        return None
    path, more_tokens = f"{base}/responses/input_tokens", 0
    if paid.endpoint == "/messages":
        path, body = f"{base}/messages/count_tokens", _only(paid.body, IN_MESSAGES)
    elif paid.endpoint == "/responses":
        body = _only(paid.body, IN_RESPONSES)
    elif paid.endpoint == "/chat/completions" and all(
        kind_of(block) in ("image_url", "file") for block in prompt.media
    ):
        body, more_tokens = _chat_as_text(paid), FRAMING_TOKENS + prompt.pieces[0].more_tokens
    else:
        return None
    counting = port.request_like(request, encode(body), within_s, request.url.copy_with(path=path))
    try:
        response = await port.send(counting)
        try:
            tokens = json.loads(await port.read(response))["input_tokens"]
        finally:
            await port.close(response)
    except (port.library.HTTPError, ValueError, LookupError, TypeError) as error:
        log.info("%s did not count a prompt: %r", request.url.host, error)
        return None
    return tokens + more_tokens if isinstance(tokens, int) and tokens > 0 else None


def _only(body: Json, fields: tuple[str, ...]) -> Json:
    return {name: body[name] for name in fields if name in body}


def _chat_as_text(paid: PaidRequest) -> Json:
    """Chat has no counting endpoint. Its messages as JSON text are more tokens than they are as a prompt."""
    prompt = paid.ask.prompt
    content: list[Json] = [{"type": "input_text", "text": "".join(piece.text for piece in prompt.pieces)}]
    for block in prompt.media:
        if image := inner(block, "image_url"):
            content.append(
                {"type": "input_image", "image_url": image.get("url"), "detail": image.get("detail", "auto")}
            )
        else:
            content.append({**inner(block, "file"), "type": "input_file"})
    return {"model": prompt.model, "input": [{"role": "user", "content": content}]}
