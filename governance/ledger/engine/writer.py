"""Group commit: one task per process takes the waiting commands, a tenant at a time, and commits them together."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, NamedTuple

import psycopg

from governance.database import outages
from governance.ledger.access.shares import Shares
from governance.ledger.engine.batch import Batch
from governance.ledger.engine.command import Command
from governance.ledger.engine.connection import LedgerConnection
from governance.pricing.catalog import Catalog
from governance.shares import SHED_PAUSE_S, FairQueue
from tenants.errors import OVERLOADED, Problem, internal, unavailable

logger = logging.getLogger(__name__)

DEADLINE_S = 2.5
RECONNECT_S = 0.1
MAX_BATCH = 64  # More saves little, and a kill waits behind a batch of each process.
SMALL_BATCH = 32  # Most of a smaller one's cost is the same whatever its size.
MAX_WAITING_EXPENDABLE = 1024  # Past this, reserves are shed and settles still get in.
MAX_WAITING = 8192


class Ticket(NamedTuple):
    command: Command[Any]
    answer: asyncio.Future[Any]
    deadline: asyncio.TimerHandle
    share: Hashable


class Writer:
    def __init__(
        self, connect: Callable[[], Awaitable[LedgerConnection]] = LedgerConnection.open, deadline_s: float = DEADLINE_S
    ) -> None:
        self.shares = Shares()
        self._waiting = FairQueue[Ticket]()
        self._open, self._deadline_s = connect, deadline_s
        self._loop = asyncio.get_running_loop()
        self._catalog = Catalog()
        self._connection: LedgerConnection | None = None
        self._task: asyncio.Task[None] | None = None
        self._trouble: str | None = None  # Why the database last failed, until it commits again.

    def submit[T](self, command: Command[T], share: Hashable = None) -> asyncio.Future[T]:
        """Resolves after the commit, or with a Problem. Cancelling it does not cancel the command.

        The share follows from the command's credential. Name it for work that is done on a tenant's behalf.
        """
        answer, share = self._loop.create_future(), share or self.shares.of_command(command)
        if self._waiting.is_full_for(share, MAX_WAITING_EXPENDABLE if command.expendable else MAX_WAITING):
            self._loop.call_later(SHED_PAUSE_S, self._give_up, command, answer, OVERLOADED)
        else:
            self._enqueue(command, answer, share)
        return answer

    def take_back(self, command: Command[Any]) -> None:
        """For a command that succeeded, when its caller will never hear of that."""
        if command.needs_undoing():
            command.in_doubt = command.abandoned = True
            nobody = self._loop.create_future()
            nobody.cancel()
            self._enqueue(command, nobody, self.shares.of_command(command))

    def _enqueue(self, command: Command[Any], answer: asyncio.Future[Any], share: Hashable) -> None:
        deadline = self._loop.call_later(self._deadline_s, self._give_up, command, answer)
        self._waiting.add(share, Ticket(command, answer, deadline, share))
        if self._task is None:
            self._task = self._loop.create_task(self._drain())

    async def close(self) -> None:
        if self._task:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._task, DEADLINE_S)
        await self._disconnect()

    async def _drain(self) -> None:
        try:
            under_load = len(self._waiting) > 1
            while self._waiting:
                await self._commit(self._waiting.take(MAX_BATCH), under_load=under_load)
                under_load = True
        finally:
            self._task = None

    async def _commit(self, tickets: list[Ticket], *, under_load: bool = False) -> None:
        try:
            self._connection = self._connection or await self._open()
        except psycopg.Error as error:
            return await self._turn_away(tickets, error)
        try:
            # Under load another process has the lock, and what arrives during that wait can join this batch.
            # That takes one more round trip under the lock, which pays only for a small batch.
            locked = under_load and len(tickets) < SMALL_BATCH and any(ticket.command.needs_lock for ticket in tickets)
            if locked:
                await self._connection.lock()
                tickets += self._waiting.take(MAX_BATCH - len(tickets))
            batch = Batch([ticket.command for ticket in tickets], self._catalog)
            await self._connection.run(batch, locked=locked)
        except Exception as error:
            lost = self._connection.lost
            await self._disconnect()
            if lost:
                return self._retry(tickets, error)
            return await (self._turn_away if outages.known_cause(error) else self._isolate)(tickets, error)
        if batch.writes:
            self._trouble = None
        for ticket, outcome in zip(tickets, batch.outcomes, strict=True):
            if bearer := ticket.command.bearer:
                self.shares.learn(bearer, batch.working)
            self._answer(ticket, outcome)
        return None

    def _answer(self, ticket: Ticket, outcome: object) -> None:
        command, answer, deadline, _ = ticket
        deadline.cancel()
        if isinstance(outcome, Problem):
            if not answer.done():
                answer.set_exception(outcome)
        elif not answer.done():
            answer.set_result(outcome)
        else:
            self.take_back(command)

    def _retry(self, tickets: list[Ticket], error: Exception) -> None:
        logger.warning("Lost the ledger's connection: %s", error)
        for ticket in reversed(tickets):
            ticket.command.in_doubt = True
            self._waiting.add(ticket.share, ticket, first=True)

    async def _isolate(self, tickets: list[Ticket], error: Exception) -> None:
        """The batch failed on its data, which must not cost the other commands their turn."""
        if len(tickets) > 1:
            for ticket in tickets:
                await self._commit([ticket])
            return
        logger.error("%s failed", type(tickets[0].command).__name__, exc_info=error)
        self._answer(tickets[0], unavailable() if isinstance(error, psycopg.OperationalError) else internal())

    async def _turn_away(self, tickets: list[Ticket], error: Exception) -> None:
        """The database is in trouble. Everyone hears now, and what must not be lost stays for when it is back."""
        if self._trouble != (cause := outages.cause(error)):
            logger.warning("%s: %s", cause, error)
        self._trouble = cause
        for ticket in [*tickets, *self._waiting.take(len(self._waiting))]:
            command = ticket.command
            self._give_up(command, ticket.answer)
            if command.needs_lock and (command.in_doubt or not command.expendable):
                self._waiting.add(ticket.share, ticket)
        await asyncio.sleep(RECONNECT_S)

    def _give_up(self, command: Command[Any], answer: asyncio.Future[Any], cause: str | None = None) -> None:
        command.abandoned = True
        if not answer.done():
            answer.set_exception(unavailable(cause or self._trouble or outages.NOT_ANSWERING))

    async def _disconnect(self) -> None:
        if self._connection:
            connection, self._connection = self._connection, None
            await connection.close()
