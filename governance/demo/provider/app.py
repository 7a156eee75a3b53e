"""The ASGI application: routes a call, picks its script and plays the reply."""

import asyncio
import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any
from urllib.parse import parse_qs

import msgspec

from governance.demo.provider import anthropic_api, openai_api, responses_api
from governance.demo.provider.log import MAX_CALLS, Log, LoggedCall
from governance.demo.provider.prompt import Memory
from governance.demo.provider.reply import ERROR_MESSAGE, Refusal, Reply, new_id
from governance.demo.provider.script import MARKER, Json, Script, marked_script

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

MODELS = ("gpt-6.3-astra", "gpt-6-luna", "claude-sonnet-5-6", "claude-haiku-5-5")
PAID = {
    "/v1/chat/completions": openai_api.chat,
    "/v1/embeddings": openai_api.embeddings,
    "/v1/responses": responses_api.respond,
    "/v1/messages": anthropic_api.message,
}
FREE = {"/v1/responses/input_tokens": responses_api.input_tokens, "/v1/messages/count_tokens": anthropic_api.count}
UNSCRIPTED = Script()
# What reading a request of the wrong shape raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Control(msgspec.Struct, forbid_unknown_fields=True):
    default: Script | None = None
    queue: list[Script] = []


class Provider:
    def __init__(self) -> None:
        self._reset(Control())

    def _reset(self, control: Control) -> None:
        self._default, self._queue = control.default or UNSCRIPTED, deque(control.queue)
        self._log, self._memory = Log(), Memory()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        parts, more = [], True
        while more:
            message = await receive()
            if message["type"] != "http.request":
                return
            parts.append(message["body"])
            more = message.get("more_body", False)
        call = LoggedCall(scope, b"".join(parts))
        if scope["path"] in ("/_control", "/_calls"):
            await _send_json(send, *self._administer(call), UNSCRIPTED)
            return
        log = self._log
        log.begin(call)
        try:
            script, reply, status = self._prepare(call)
            playing = _play(call, script, reply, status, send)
            if script.hang or script.delay_s or script.chunk_delay_s or script.hang_after is not None:
                call.closed_early = not await _unless_peer_leaves(playing, receive)
            else:
                await playing
        finally:
            log.end(call)

    def _administer(self, call: LoggedCall) -> tuple[int, Json]:
        try:
            if call.scope["path"] == "/_calls":
                limit = parse_qs(call.scope["query_string"]).get(b"limit", [MAX_CALLS])[0]
                return 200, self._log.report(int(limit))
            self._reset(msgspec.json.decode(call.body, type=Control))
        except ValueError as error:
            return 400, openai_api.error(400, str(error))
        return 200, {}

    def _prepare(self, call: LoggedCall) -> tuple[Script, Reply, int]:
        path, headers = call.scope["path"], dict(call.scope["headers"])
        script = UNSCRIPTED
        try:
            if given := headers.get(b"x-simulate"):
                script = msgspec.json.decode(given, type=Script)
            handler = (PAID.get(path) or FREE.get(path)) if call.scope["method"] == "POST" else None
            request = msgspec.json.decode(call.body, type=Json) if handler else {}
            if not given and path in PAID:
                marked = marked_script(request) if MARKER.encode() in call.body else None
                script = marked or (self._queue.popleft() if self._queue else self._default)
            if script.status != 200:
                raise Refusal(script.status, ERROR_MESSAGE)
            reply = handler(request, script, self._memory) if handler else _models(path)
        except Refusal as refusal:
            status, message = refusal.status, str(refusal)
        except MALFORMED as error:
            status, message = 400, f"The request is malformed: {error!r}"
        else:
            if not request.get("stream"):
                reply.events = None
            return script, reply, 200
        protocol = anthropic_api if path.startswith("/v1/messages") or b"anthropic-version" in headers else openai_api
        return script, Reply(protocol.error(status, message)), status


def _models(path: str) -> Reply:
    """Each entry has the fields of both protocols."""
    common = {"object": "model", "created": 0, "owned_by": "simulation", "type": "model", "lifecycle": "active"}
    models = [{"id": name, "display_name": name, "created_at": "1970-01-01T00:00:00Z", **common} for name in MODELS]
    if path == "/v1/models":
        return Reply(
            {"object": "list", "data": models, "has_more": False, "first_id": MODELS[0], "last_id": MODELS[-1]}
        )
    for model in models:
        if path == f"/v1/models/{model['id']}":
            return Reply(model)
    raise Refusal(404, f"Nothing is served at {path}.")


async def _unless_peer_leaves(playing: Coroutine[Any, Any, None], receive: Receive) -> bool:
    """Whether the reply was played out. uvicorn's `send` does not fail once the peer has gone."""
    player, watcher = asyncio.ensure_future(playing), asyncio.ensure_future(receive())
    try:
        await asyncio.wait((player, watcher), return_when=asyncio.FIRST_COMPLETED)
        if player.done():
            player.result()
        return player.done()
    finally:
        player.cancel()
        watcher.cancel()


async def _play(call: LoggedCall, script: Script, reply: Reply, status: int, send: Send) -> None:
    """Returning before the body's end makes uvicorn drop the connection."""
    call.usage = reply.usage
    if script.hang:
        await asyncio.Future()
    if script.delay_s:
        await asyncio.sleep(script.delay_s)
    call.status = status
    if reply.events is None:
        await _send_json(send, status, reply.body, script)
        return
    await send(_start(status, script, (b"content-type", b"text/event-stream; charset=utf-8")))
    breaks = [after for after in (script.error_after, script.drop_after, script.hang_after) if after is not None]
    events = reply.events()
    if breaks:
        events = list(itertools.islice(events, min(breaks) + 1))[:-1]
        if min(breaks) == script.error_after and reply.failure:
            events.append(reply.failure(len(events)))
    for number, event in enumerate(events):
        if number and script.chunk_delay_s:
            await asyncio.sleep(script.chunk_delay_s)
        await send({"type": "http.response.body", "body": event, "more_body": True})
    if breaks and min(breaks) == script.hang_after:
        await asyncio.Future()
    if not breaks or min(breaks) == script.error_after:
        await send({"type": "http.response.body"})


async def _send_json(send: Send, status: int, content: Json, script: Script) -> None:
    body, whole = msgspec.json.encode(content), script.drop_after is None
    await send(_start(status, script, (b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))))
    await send(
        {"type": "http.response.body", "body": body if whole else body[: len(body) // 2], "more_body": not whole}
    )


def _start(status: int, script: Script, *headers: tuple[bytes, bytes]) -> Message:
    request_id = new_id("req_").encode()
    scripted = {name.lower().encode(): value.encode() for name, value in script.headers.items()}
    merged = {**dict(headers), b"x-request-id": request_id, b"request-id": request_id, **scripted}
    return {"type": "http.response.start", "status": status, "headers": list(merged.items())}
