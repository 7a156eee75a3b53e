"""The writer's own connection: several prepared statements to a round trip.

It talks to psycopg's libpq layer, since a cursor adds some 60 µs to each round trip, while the lock is held.
"""

import asyncio
import os
from typing import Any, Self

import psycopg
from django.db import connections
from psycopg import pq

from governance.database import sessions
from governance.ledger.engine.batch import Batch, Step
from governance.ledger.engine.statements import SQL
from tenants.lock import TAKE_LOCK

SILENCE_LIMIT_S = 15

SESSION = {
    **sessions.SETTINGS,
    "application_name": "spendbrake-writer",
    "timezone": "UTC",
    "plan_cache_mode": "force_generic_plan",
    # Every statement looks rows up by key, whatever the statistics of a young table say.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_sort": "off",  # So an ORDER BY names the index to use.
    "enable_incremental_sort": "off",
}
_BEGIN = [b"BEGIN", b"EXECUTE lock"]


class LedgerConnection:
    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self.lost = False  # As opposed to a statement that failed.
        self._not_replicated = False
        self._connection, self._libpq = connection, connection.pgconn
        self._literal = pq.Escaping(connection.pgconn).escape_literal
        self._loop = asyncio.get_running_loop()
        # A socket of our own: libpq closes its one on an error, and the loop must not be left watching that number.
        self._socket = os.dup(connection.fileno())
        self._woken: asyncio.Future[None] | None = None
        self._loop.add_reader(self._socket, self._readable)
        connection.add_notice_handler(self._notice)

    @classmethod
    async def open(cls) -> Self:
        parameters = connections["default"].get_connection_params()
        for django_only in ("cursor_factory", "context"):
            parameters.pop(django_only, None)
        opened = cls(await psycopg.AsyncConnection.connect(**parameters, autocommit=True))
        setup = sessions.statements(SESSION)
        setup += [f"PREPARE lock AS {TAKE_LOCK}", *(f"PREPARE {name} (json) AS {sql}" for name, sql in SQL.items())]
        try:
            await opened._send([statement.encode() for statement in setup])
        except BaseException:
            await opened.close()
            raise
        return opened

    async def lock(self) -> None:
        await self._send(_BEGIN)

    async def run(self, batch: Batch, *, locked: bool) -> None:
        """Returns once the batch has been committed."""
        before = _BEGIN if batch.writes and not locked else []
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
        self._loop.remove_reader(self._socket)
        self._loop.remove_writer(self._socket)
        os.close(self._socket)
        await self._connection.close()

    def _statements(self, step: Step) -> list[bytes]:
        return [b"EXECUTE %b(%b)" % (name.encode(), self._literal(argument)) for name, argument in step]

    async def _send(self, statements: list[bytes]) -> list[bytes]:
        """The first value that each statement returns."""
        watchdog = self._loop.call_later(SILENCE_LIMIT_S, self._lose)
        try:
            results = await self._exchange(b";".join(statements))
        except psycopg.OperationalError:
            self._lose()
            raise
        finally:
            watchdog.cancel()
        if self._not_replicated:
            self._lose()
            raise psycopg.OperationalError(sessions.NOT_REPLICATED)
        if results[-1].status == pq.ExecStatus.FATAL_ERROR:
            self.lost = self._libpq.status != pq.ConnStatus.OK
            raise psycopg.errors.error_from_result(results[-1])
        return [(result.get_value(0, 0) or b"") if result.ntuples else b"" for result in results]

    async def _exchange(self, query: bytes) -> list[pq.abc.PGresult]:
        self._libpq.send_query(query)
        while self._libpq.flush():
            self._loop.add_writer(self._socket, self._wake)
            await self._sleep()
            self._loop.remove_writer(self._socket)
        results: list[pq.abc.PGresult] = []
        while True:
            while self._libpq.is_busy():
                await self._sleep()
            if (result := self._libpq.get_result()) is None:
                return results
            results.append(result)

    async def _sleep(self) -> None:
        if not self.lost:
            self._woken = self._loop.create_future()
            await self._woken
        if self.lost:
            raise psycopg.OperationalError("the server closed the connection, or went silent")

    def _readable(self) -> None:
        try:
            self._libpq.consume_input()
        except psycopg.OperationalError:
            self._lose()
        self._wake()

    def _notice(self, notice: psycopg.errors.Diagnostic) -> None:
        self._not_replicated |= sessions.says_not_replicated(notice)

    def _lose(self) -> None:
        self.lost = True
        self._loop.remove_reader(self._socket)
        self._wake()

    def _wake(self) -> None:
        if self._woken and not self._woken.done():
            self._woken.set_result(None)
