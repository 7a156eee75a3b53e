"""Seeing that the end of each of the gateway's holds is committed."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

from governance.ledger.engine.command import Command
from governance.ledger.engine.writer import Writer
from tenants.errors import Problem

logger = logging.getLogger(__name__)

FIRST_RETRY_S, SLOWEST_RETRY_S = 0.2, 5


class Committer:
    """Tries a command, in its tenant's share, until it is committed, whatever becomes of the call that it came from."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._tasks: set[asyncio.Task[None]] = set()

    async def commit(self, command: Command[Any], tenant: str) -> Any:
        """Its result; or None if the first try failed, and the rest go on in the background."""
        try:
            return await self._writer.submit(command, tenant)
        except Problem as problem:
            if _worth_retrying(command, problem):
                self.later(command, tenant)
            return None
        except asyncio.CancelledError:
            self.later(command, tenant)
            raise

    def later(self, command: Command[Any], tenant: str) -> None:
        self.spawn(self._persist(command, tenant))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self, within_s: float) -> None:
        if self._tasks and (left := (await asyncio.wait(self._tasks, timeout=within_s))[1]):
            logger.error("%d calls could not be settled before shutdown. Their holds will expire.", len(left))
            for task in left:
                task.cancel()

    async def _persist(self, command: Command[Any], tenant: str) -> None:
        wait_s = FIRST_RETRY_S
        while True:
            try:
                await self._writer.submit(command, tenant)
            except Problem as problem:
                if _worth_retrying(command, problem):
                    await asyncio.sleep(wait_s)
                    wait_s = min(wait_s * 2, SLOWEST_RETRY_S)
                    continue
            return


def _worth_retrying(command: Command[Any], problem: Problem) -> bool:
    if problem.code not in ("unavailable", "conflict"):  # A conflict: an admin or the run's owner got there first.
        logger.error("%s was refused: %s", type(command).__name__, problem.detail)
    return problem.code == "unavailable"
