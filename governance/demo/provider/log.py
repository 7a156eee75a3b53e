"""The calls that the simulated provider has seen."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import msgspec

from governance.demo.provider.script import Json

MAX_CALLS = 1000
MAX_BYTES = 64 * 2**20


class LoggedCall(msgspec.Struct):
    scope: Mapping[str, Any]
    body: bytes
    status: int | None = None
    usage: Json | None = None
    open: bool = True
    closed_early: bool = False


class Log:
    def __init__(self) -> None:
        self.total = self.open = self.closed_early = 0
        self._calls: deque[LoggedCall] = deque()
        self._bytes = 0

    def begin(self, call: LoggedCall) -> None:
        self.total += 1
        self.open += 1
        self._calls.append(call)
        self._bytes += len(call.body)
        while len(self._calls) > MAX_CALLS or (self._bytes > MAX_BYTES and len(self._calls) > 1):
            self._bytes -= len(self._calls.popleft().body)

    def end(self, call: LoggedCall) -> None:
        call.open = False
        self.open -= 1
        self.closed_early += call.closed_early

    def report(self, limit: int) -> Json:
        calls = list(self._calls)[-limit:] if limit else []
        counts = {"total": self.total, "open": self.open, "closed_early": self.closed_early}
        return counts | {"calls": [_shown(call) for call in calls]}


def _shown(call: LoggedCall) -> Json:
    try:
        body = msgspec.json.decode(call.body)
    except ValueError:
        body = call.body.decode(errors="replace")
    return {
        "method": call.scope["method"],
        "path": call.scope["path"],
        "raw_path": call.scope["raw_path"].decode("latin-1"),
        "query": call.scope["query_string"].decode("latin-1"),
        "headers": {name.decode(): value.decode("latin-1") for name, value in call.scope["headers"]},
        "body": body,
        **{name: getattr(call, name) for name in ("status", "usage", "open", "closed_early")},
    }
