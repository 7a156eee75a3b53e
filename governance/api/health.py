"""`/healthz`: whether this node could write a reserve now. It has a share and a thread of its own."""

import asyncio
from typing import Any, ClassVar

from django.db import connection, transaction

from governance import transport
from governance.api import json_codec, problems
from governance.api.threads import Threads
from governance.ledger.engine.command import Command
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.engine.writer import DEADLINE_S, Writer
from tenants import heartbeats
from tenants.errors import Problem

SHARE = ("health",)
REUSE_S = 0.2  # It needs no key, so a flood of requests must not become a flood of commits.

# A commit still succeeds on a full disk, in a log segment that is already there. These rows do not fit in the memory
# allowed, so they go to a temporary file beside the tables.
_WRITE_TO_DISK = """
SET LOCAL work_mem = '64kB'; SET LOCAL temp_tablespaces = ''; SELECT count(*) FROM generate_series(1, 10000)
"""


class Probe(Command[None], kw_only=True):
    """Goes a reserve's way: it takes the lock, and its commit waits for the disk and for a synchronous standby."""

    expendable: ClassVar[bool] = True

    def apply(self, working: WorkingSet) -> None:
        return None


class Health:
    """A quiet supervisor or worker is shown, but is no reason to turn agents away."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._thread = writer, Threads(1, deadline_s=DEADLINE_S)
        self._latest: asyncio.Task[dict[str, Any] | Problem] | None = None
        self._stale_at = 0.0

    async def __call__(self, scope: transport.Scope, receive: transport.Receive, send: transport.Send) -> None:
        now = asyncio.get_running_loop().time()
        if self._latest is None or (self._latest.done() and now >= self._stale_at):
            self._latest, self._stale_at = asyncio.create_task(self._check()), now + REUSE_S
        found = await asyncio.shield(self._latest)
        if isinstance(found, Problem):
            return await problems.send(send, found)
        return await transport.respond(send, 200, json_codec.encode(found), b"application/json")

    async def _check(self) -> dict[str, Any] | Problem:
        try:
            _, pulses = await asyncio.gather(self._writer.submit(Probe(), SHARE), self._thread.call(SHARE, _pulses))
        except Problem as problem:
            return problem
        status = "ok" if all(pulse.ok for pulse in pulses.values()) else "degraded"
        return {"status": status, **{role: pulse._asdict() for role, pulse in pulses.items()}}


def _pulses() -> dict[str, heartbeats.Pulse]:
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(_WRITE_TO_DISK)
        return heartbeats.pulses()
