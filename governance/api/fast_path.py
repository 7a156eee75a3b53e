"""The fast path: agents' endpoints on the event loop, through the process's writer."""

import re
from collections import defaultdict
from urllib.parse import parse_qsl

from rest_framework.exceptions import ValidationError

from governance import transport
from governance.api import json_codec, problems, urls
from governance.api.actions import Action, AgentRequest, Reply
from governance.api.threads import ThreadLane
from governance.ledger.access.callers import Identify
from governance.ledger.access.credentials import read_authorization
from governance.ledger.commands.runs import RunView
from governance.ledger.engine.watcher import Watcher
from governance.ledger.engine.writer import Writer
from tenants.errors import Problem

BODY_LIMIT = 2 * 2**20
MAX_WAIT_S = 60


class FastPath:
    def __init__(self, writer: Writer, watcher: Watcher, threads: ThreadLane) -> None:
        self.writer, self.watcher, self.threads = writer, watcher, threads
        self.routes: defaultdict[str, list[tuple[re.Pattern[str], Action]]] = defaultdict(list)
        for route in urls.urlpatterns:
            for method in ("GET", "POST"):
                handler = getattr(getattr(route.callback, "cls", None), method.lower(), None)
                if action := getattr(handler, "action", None):
                    self.routes[method].append((route.pattern.regex, action))

    def match(self, scope: transport.Scope) -> tuple[Action, dict[str, str]] | None:
        path = scope["path"][1:]
        if not path.startswith(("api/", "ofrep/")):
            return None
        for pattern, action in self.routes.get(scope["method"], ()):
            if found := pattern.match(path):
                return action, found.groupdict()
        return None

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
        body, query = None, {}
        if scope["method"] == "POST":
            body = await transport.read_body(receive, headers.get(b"content-length"), BODY_LIMIT)
        else:
            query = dict(parse_qsl(scope["query_string"].decode(errors="replace")))
        try:
            command = action.prepare(call, body, query)
        except (Problem, ValidationError) as error:
            await self.writer.submit(Identify(bearer=call.bearer))  # A stranger hears only that.
            raise problems.as_problem(error) or error from None
        result = await self.writer.submit(command)
        if (wait_s := call.values.get("wait")) and isinstance(result, RunView):
            run = result.run
            if run.ended_at is None and call.values.get("state", run.state) == run.state:
                await self.watcher.changed(run.id, run.state, run.generation, min(wait_s, MAX_WAIT_S))
                result = await self.writer.submit(action.command(call))
        reply = action.reply(call, result)
        if reply.complete and reply.body:
            try:
                reply.body |= await self.threads.call(reply.complete)
            except Problem:
                self.writer.take_back(command)
                raise
        return reply
