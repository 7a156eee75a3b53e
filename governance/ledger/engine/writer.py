"""Group commit: one task per process takes every waiting command and commits them together."""

import asyncio
import contextlib
import logging
from collections import deque
from typing import Any, NamedTuple, TypeVar

import psycopg

from governance.ledger.engine.batch import Batch
from governance.ledger.engine.command import Command
from governance.ledger.engine.connection import LedgerConnection
from governance.pricing.catalog import Catalog
from tenants.errors import OVERLOADED, Problem, internal, unavailable

T = TypeVar("T")
logger = logging.getLogger(__name__)

DEADLINE_S = 2.5
RECONNECT_S = 0.1
MAX_BATCH = 64  # More saves nothing, and a kill waits behind a batch of each process.
MAX_WAITING_EXPENDABLE = 1024  # Past this, reserves are shed and settles still get in.
MAX_WAITING = 8192
# Clients that retry at once would otherwise take all the processor for their own refusals.
SHED_PAUSE_S = 1


class Ticket(NamedTuple):
    command: Command[Any]
    answer: asyncio.Future[Any]
    deadline: asyncio.TimerHandle


class Writer:
    def __init__(self) -> None:
        self.waiting: deque[Ticket] = deque()
        self._loop = asyncio.get_running_loop()
        self._catalog = Catalog()
        self._connection: LedgerConnection | None = None
        self._task: asyncio.Task[None] | None = None
        self._away = False

    def submit(self, command: Command[T]) -> asyncio.Future[T]:
        """Resolves after the commit, or with a Problem. Cancelling it does not cancel the command."""
        answer = self._loop.create_future()
        if len(self.waiting) >= (MAX_WAITING_EXPENDABLE if command.expendable else MAX_WAITING):
            self._loop.call_later(SHED_PAUSE_S, _give_up, command, answer, OVERLOADED)
            return answer
        self._enqueue(command, answer)
        return answer

    def take_back(self, command: Command[Any]) -> None:
        """For a command that succeeded, when its caller will never hear of that."""
        if command.needs_undoing():
            command.in_doubt = command.abandoned = True
            nobody = self._loop.create_future()
            nobody.cancel()
            self._enqueue(command, nobody)

    def _enqueue(self, command: Command[Any], answer: asyncio.Future[Any]) -> None:
        self.waiting.append(Ticket(command, answer, self._loop.call_later(DEADLINE_S, _give_up, command, answer)))
        if self._task is None:
            self._task = self._loop.create_task(self._drain())

    async def close(self) -> None:
        if self._task:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._task, DEADLINE_S)
        await self._disconnect()

    async def _drain(self) -> None:
        try:
            under_load = len(self.waiting) > 1
            while self.waiting:
                await self._commit(self._take(MAX_BATCH), under_load=under_load)
                under_load = True
        finally:
            self._task = None

    def _take(self, most: int) -> list[Ticket]:
        return [self.waiting.popleft() for _ in range(min(len(self.waiting), most))]

    async def _commit(self, tickets: list[Ticket], *, under_load: bool = False) -> None:
        if self._connection is None and not await self._connect(tickets):
            return
        assert self._connection
        try:
            # Under load another process has the lock, and what arrives during that wait can join this batch.
            locked = under_load and any(ticket.command.needs_lock for ticket in tickets)
            if locked:
                await self._connection.lock()
                tickets += self._take(MAX_BATCH - len(tickets))
            batch = Batch([ticket.command for ticket in tickets], self._catalog)
            await self._connection.run(batch, locked=locked)
        except Exception as error:
            lost = self._connection.lost
            await self._disconnect()
            await (self._retry(tickets, error) if lost else self._isolate(tickets, error))
            return
        for ticket, outcome in zip(tickets, batch.outcomes, strict=True):
            self._answer(ticket, outcome)

    def _answer(self, ticket: Ticket, outcome: object) -> None:
        command, answer, deadline = ticket
        deadline.cancel()
        if isinstance(outcome, Problem):
            if not answer.done():
                answer.set_exception(outcome)
        elif not answer.done():
            answer.set_result(outcome)
        else:
            self.take_back(command)

    async def _retry(self, tickets: list[Ticket], error: Exception) -> None:
        logger.warning("Lost the ledger's connection: %s", error)
        for ticket in tickets:
            ticket.command.in_doubt = True
        self.waiting.extendleft(reversed(tickets))

    async def _isolate(self, tickets: list[Ticket], error: Exception) -> None:
        """The batch failed on its data, which must not cost the other commands their turn."""
        if len(tickets) > 1:
            for ticket in tickets:
                await self._commit([ticket])
            return
        logger.error("%s failed", type(tickets[0].command).__name__, exc_info=error)
        # A full disk or a standby is the database's trouble, not the command's.
        outage = isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction)
        self._answer(tickets[0], unavailable() if outage else internal())

    async def _connect(self, tickets: list[Ticket]) -> bool:
        try:
            self._connection = await LedgerConnection.open()
        except psycopg.Error as error:
            if not self._away:
                logger.warning("Cannot reach the database: %s", error)
            self._away = True
            # Everyone hears now. What must not be lost stays, for when the database is back.
            everyone = [*tickets, *self.waiting]
            for ticket in everyone:
                _give_up(ticket.command, ticket.answer)
            self.waiting = deque(t for t in everyone if t.command.in_doubt or not t.command.expendable)
            await asyncio.sleep(RECONNECT_S)
            return False
        self._away = False
        return True

    async def _disconnect(self) -> None:
        if self._connection:
            connection, self._connection = self._connection, None
            await connection.close()


def _give_up(command: Command[Any], answer: asyncio.Future[Any], *cause: str) -> None:
    command.abandoned = True
    if not answer.done():
        answer.set_exception(unavailable(*cause))
