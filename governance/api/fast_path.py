"""The fast path: agents' endpoints on the event loop, through the process's writer."""

import functools
import re
from collections import defaultdict
from collections.abc import Hashable
from typing import Any
from urllib.parse import parse_qsl

from governance import transport
from governance.api import json_codec, problems, uploads, urls
from governance.api.actions import Action, AgentRequest, Reply
from governance.api.threads import Threads
from governance.ledger.access.callers import API_ROLES, Identify
from governance.ledger.access.credentials import read_authorization
from governance.ledger.commands.runs import RunView
from governance.ledger.engine.command import Command
from governance.ledger.engine.watcher import Watcher
from governance.ledger.engine.writer import MAX_BATCH, Writer
from governance.offload import Offload
from governance.shares import Pacer, SharedReads, Turns
from tenants.errors import Problem

AT_ONCE_BYTES = 2048  # Read in well under a millisecond, whatever is in it.
MAX_QUERY_FIELDS = 100
MAX_WAIT_S = 60
MAX_LONG_POLLS = 5000  # Of one share.


def match(scope: transport.Scope) -> tuple[Action, dict[str, str]] | None:
    path = scope["path"][1:]
    if not path.startswith(("api/", "ofrep/")):
        return None
    for pattern, action in _routes().get("GET" if scope["method"] == "HEAD" else scope["method"], ()):
        if found := pattern.match(path):
            return action, found.groupdict()
    return None


@functools.cache
def _routes() -> dict[str, list[tuple[re.Pattern[str], Action]]]:
    routes = defaultdict(list)
    for route in urls.urlpatterns:
        for method in ("GET", "POST", "PUT"):
            handler = getattr(getattr(route.callback, "cls", None), method.lower(), None)
            if action := getattr(handler, "action", None):
                routes[method].append((route.pattern.regex, action))
    return routes


def _query(scope: transport.Scope) -> dict[str, str]:
    try:
        return dict(parse_qsl(scope["query_string"].decode(errors="replace"), max_num_fields=MAX_QUERY_FIELDS))
    except ValueError:
        raise Problem("invalid", "The query has too many parameters.") from None


class FastPath:
    def __init__(self, writer: Writer, watcher: Watcher, threads: Threads, offload: Offload) -> None:
        self._writer, self._watcher, self._threads, self._offload = writer, watcher, threads, offload
        self._uploads, self._pacer, self._reads = uploads.Uploads(), Pacer(), SharedReads[dict[str, Any]]()
        self._long_polls = Turns(per_share=MAX_LONG_POLLS, most=MAX_LONG_POLLS)
        self._poll_reads = Turns(per_share=MAX_BATCH, most=MAX_LONG_POLLS)

    async def serve(
        self,
        action: Action,
        path: dict[str, str],
        scope: transport.Scope,
        receive: transport.Receive,
        send: transport.Send,
    ) -> None:
        try:
            reply = await self._answer(action, path, scope, receive)
        except Problem as problem:
            if (own := action.failure(path, problem)) is None:
                return await problems.send(send, problem)
            reply = own
        body = b"" if reply.body is None else json_codec.encode(reply.body)
        headers = transport.encoded(reply.headers) if reply.headers else ()
        return await transport.respond(send, reply.status, body, b"application/json", headers)

    async def _answer(
        self, action: Action, path: dict[str, str], scope: transport.Scope, receive: transport.Receive
    ) -> Reply:
        headers = dict(scope["headers"])
        call = AgentRequest(read_authorization(headers.get(b"authorization", b"").decode("latin-1")), path, headers)
        if uploads.is_larger(headers):
            await self._writer.submit(Identify(bearer=call.bearer, roles=API_ROLES, live=action.for_live_runs))
        try:
            call, command = await self._read(action, call, scope, receive)
        except Problem:
            await self._writer.submit(Identify(bearer=call.bearer, roles=API_ROLES))  # A stranger hears only that.
            raise
        result = await (self._long_poll(action, call) if call.values.get("wait") else self._writer.submit(command))
        reply = action.reply(call, result)
        if reply.complete:
            try:
                reply.body = (reply.body or {}) | await self._complete(reply, self._writer.shares.of_command(command))
            except Problem:
                self._writer.take_back(command)
                raise
        return reply

    async def _read(
        self, action: Action, call: AgentRequest, scope: transport.Scope, receive: transport.Receive
    ) -> tuple[AgentRequest, Command[Any]]:
        if scope["method"] in ("GET", "HEAD"):
            return action.prepare(call, _query(scope))
        if not uploads.is_larger(call.headers, AT_ONCE_BYTES):
            return action.prepare(call, await transport.read_body(receive, None, AT_ONCE_BYTES))
        share = self._writer.shares.of(call.bearer)
        async with self._uploads.body(share, call.headers, receive, action.body_limit) as body:
            if len(body) > uploads.LARGE_BYTES:
                await self._pacer.run(share, functools.partial(action.check_size, body))
            return await self._offload.read(share, body, functools.partial(action.prepare, call, body))

    async def _long_poll(self, action: Action, call: AgentRequest) -> RunView:
        """Thousands may wake together, so they are read in turn and never crowd the writer's queue."""
        share = self._writer.shares.of(call.bearer)

        async def read() -> RunView:
            async with self._poll_reads.turn(share):
                view: RunView = await self._writer.submit(action.command(call))
                return view

        async with self._long_polls.turn(share):
            view = await read()
            run = view.run
            if run.ended_at or call.values.get("state", run.state) != run.state:
                return view
            await self._watcher.changed(run.id, run.state, run.generation, min(call.values["wait"], MAX_WAIT_S))
            return await read()

    async def _complete(self, reply: Reply, share: Hashable) -> dict[str, Any]:
        assert reply.complete
        job = functools.partial(self._threads.call, share, reply.complete)
        if reply.reads is None:
            return await job()
        rest = await self._reads.get(reply.reads, job)
        return await self._pacer.run(share, lambda: rest)  # One at a time, since each may carry a mebibyte.
