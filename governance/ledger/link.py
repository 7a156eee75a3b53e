"""The writer's own connection: several prepared statements to a round trip."""

import asyncio
import contextlib
import os
import socket
from typing import Any, Self

import psycopg
from django.db import connections
from psycopg import pq

from governance.ledger.batch import Batch, Step
from governance.ledger.statements import SQL
from tenants.lock import TAKE_LOCK

SILENCE_LIMIT_S = 15

_SESSION = {
    "application_name": "spendbrake-writer",
    "timezone": "UTC",
    "synchronous_commit": "on",
    "default_transaction_isolation": "read committed",
    "plan_cache_mode": "force_generic_plan",
    # Every statement looks rows up by key, whatever the statistics of a young table say.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "jit": "off",
}
_BEGIN = [b"BEGIN", b"EXECUTE lock"]


class Link:
    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self.connection = connection
        self.cursor = connection.cursor()
        self.literal = pq.Escaping(connection.pgconn).escape_literal

    @classmethod
    async def open(cls) -> Self:
        parameters = connections["default"].get_connection_params()
        for django_only in ("cursor_factory", "context"):
            parameters.pop(django_only, None)
        link = cls(await psycopg.AsyncConnection.connect(**parameters, autocommit=True))
        setup = [f"SET {name} = '{value}'" for name, value in _SESSION.items()]
        setup += [f"PREPARE lock AS {TAKE_LOCK}", *(f"PREPARE {name} (json) AS {sql}" for name, sql in SQL.items())]
        try:
            await link._send([statement.encode() for statement in setup])
        except BaseException:
            await link.close()
            raise
        return link

    async def run(self, batch: Batch) -> None:
        """Returns once the batch has been committed."""
        before = _BEGIN if batch.writes else []
        deciding = batch.decide()
        step = next(deciding)
        try:
            while True:
                answers = await self._send(before + self._statements(step))
                step, before = deciding.send(answers[len(before) :]), []
        except StopIteration:
            pass
        if batch.writes:
            await self._send([*self._statements(batch.stores()), b"COMMIT"])

    async def close(self) -> None:
        await self.connection.close()

    def _statements(self, step: Step) -> list[bytes]:
        return [b"EXECUTE %b(%b)" % (name.encode(), self.literal(argument)) for name, argument in step]

    async def _send(self, statements: list[bytes]) -> list[bytes]:
        """The first value that each statement returns."""
        watchdog = asyncio.get_running_loop().call_later(SILENCE_LIMIT_S, self._hang_up)
        try:
            await self.cursor.execute(b";".join(statements), prepare=False)
        finally:
            watchdog.cancel()
        answers = []
        while result := self.cursor.pgresult:
            answers.append((result.get_value(0, 0) or b"") if result.ntuples else b"")
            if not self.cursor.nextset():
                break
        return answers

    def _hang_up(self) -> None:
        # Cancelling the query would wait on the same silent server.
        with contextlib.suppress(OSError), socket.socket(fileno=os.dup(self.connection.fileno())) as line:
            line.shutdown(socket.SHUT_RDWR)
