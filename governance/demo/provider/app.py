"""The ASGI application: routes a call, picks its script and plays the reply."""

import asyncio
import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any
from urllib.parse import parse_qs

import msgspec

from governance.demo.provider import openai_api, paths
from governance.demo.provider.log import MAX_CALLS, Log, LoggedCall
from governance.demo.provider.prompt import Memory
from governance.demo.provider.reply import ERROR_MESSAGE, Refusal, Reply, new_id
from governance.demo.provider.script import MARKER, Json, Script, marked_script

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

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
            status, answer = self._administer(call)
            await _send_json(send, status, Reply(answer), UNSCRIPTED)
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
            route = paths.find(call.scope["method"], path, headers)
            request = msgspec.json.decode(call.body or b"{}", type=Json) | route.fields
            if route.paid and not given:
                marked = marked_script(request) if MARKER.encode() in call.body else None
                script = marked or (self._queue.popleft() if self._queue else self._default)
            if script.status != 200:
                raise Refusal(script.status, ERROR_MESSAGE)
            reply = route.handler(request, script, self._memory)
        except Refusal as refusal:
            status, message = refusal.status, str(refusal)
        except MALFORMED as error:
            status, message = 400, f"The request is malformed: {error!r}"
        else:
            if not request.get("stream"):
                reply.events = None
            return script, reply, 200
        return script, paths.error(path, headers, status, message), status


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
        await _send_json(send, status, reply, script)
        return
    await send(_start(status, {"content-type": reply.stream_type}, script))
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


async def _send_json(send: Send, status: int, reply: Reply, script: Script) -> None:
    body, whole = msgspec.json.encode(reply.body), script.drop_after is None
    headers = {"content-type": "application/json", "content-length": str(len(body)), **reply.headers}
    await send(_start(status, headers, script))
    await send(
        {"type": "http.response.body", "body": body if whole else body[: len(body) // 2], "more_body": not whole}
    )


def _start(status: int, headers: dict[str, str], script: Script) -> Message:
    ids = dict.fromkeys(("x-request-id", "request-id", "x-amzn-requestid"), new_id("req_"))
    merged = {name.lower().encode(): value.encode() for name, value in (headers | ids | script.headers).items()}
    return {"type": "http.response.start", "status": status, "headers": list(merged.items())}
