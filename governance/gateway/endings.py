"""Ending the gateway's holds: what to charge, and seeing that it is committed."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

from governance.gateway.bound import Bound
from governance.gateway.estimates import estimate
from governance.gateway.meters import Meter
from governance.ledger.commands.settle import Settle
from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import HoldState
from governance.ledger.engine.writer import Writer
from governance.pricing.names import MAX_NAME_LENGTH
from governance.pricing.usage import Usage, read_usage
from tenants.errors import Problem
from tenants.fields import storable

logger = logging.getLogger(__name__)

FIRST_RETRY_S, SLOWEST_RETRY_S = 0.2, 5


def settlement(hold: HoldState, bound: Bound, meter: Meter, trouble: str | None) -> Settle:
    """`trouble` says why the reply ended early, if it did."""
    settle = Settle(hold_id=hold.id, run_id=hold.run_id, failed=meter.failed)
    usage = _reported(bound, meter)
    if usage and meter.final:
        settle.usage = usage
    else:
        settle.usage, settle.estimated = estimate(hold, bound, meter, usage), True
    if settle.usage:
        settle.model, settle.tier = _text(meter.reply.model), _text(meter.reply.service_tier)
    if meter.failed:
        settle.note = "The provider reported an error in its reply."
    elif settle.estimated:
        settle.note = trouble or "The provider reported no usage."
    return settle


def _reported(bound: Bound, meter: Meter) -> Usage | None:
    reply = meter.reply
    raw = (
        reply.usage | {"tool_usage": reply.tool_usage}
        if reply.tool_usage and type(reply.usage) is dict
        else reply.usage
    )
    try:
        usage = read_usage(raw)
    except Problem:
        return None
    if usage is None or not (usage.total_input_tokens or usage.total_output_tokens or meter.failed):
        return None  # Some services fill in zeros where they have not counted.
    if bound.searches and not (reply.tool_usage or usage.searches):
        usage.searches = meter.searches()
    if bound.file_searches:
        usage.file_searches = usage.file_searches or meter.file_searches()
    return usage


def _text(value: Any) -> str | None:
    return storable(value[:MAX_NAME_LENGTH]) if value and type(value) is str else None


class Committer:
    """Tries a command until it is committed, whatever becomes of the call that it came from."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._tasks: set[asyncio.Task[None]] = set()

    async def commit(self, command: Command[Any]) -> Any:
        """Its result; or None if the first try failed, and the rest go on in the background."""
        try:
            return await self._writer.submit(command)
        except Problem as problem:
            if _worth_retrying(command, problem):
                self.later(command)
            return None
        except asyncio.CancelledError:
            self.later(command)
            raise

    def later(self, command: Command[Any]) -> None:
        self.spawn(self._persist(command))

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

    async def _persist(self, command: Command[Any]) -> None:
        wait_s = FIRST_RETRY_S
        while True:
            try:
                await self._writer.submit(command)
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
