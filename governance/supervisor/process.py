"""The supervisor's process. Several may run at once: none leads, and the ledger rechecks what each one finds."""

import asyncio
import logging
import signal
import time
from collections.abc import Awaitable, Callable
from functools import partial

from django.conf import settings
from django.db import InterfaceError, OperationalError, close_old_connections

from governance.ledger.engine.writer import Writer
from governance.ledger.integrity.pruning import prune
from governance.supervisor import learning, passes

logger = logging.getLogger(__name__)

PASS_INTERVAL_S = 0.25
LEARN_INTERVAL_S = 1
PRUNE_INTERVAL_S = 3600


async def supervise() -> None:
    """Until SIGTERM or SIGINT."""
    writer, stopping = Writer(), asyncio.Event()
    for signum in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signum, stopping.set)

    async def one_pass() -> bool:
        commands = await _in_thread(passes.due_commands)
        outcomes = await asyncio.gather(*map(writer.submit, commands), return_exceptions=True)
        return len(commands) >= passes.MAX_PER_PASS and not any(outcomes)

    def prune_old(keep_days: int) -> None:
        prune(actor="supervisor", keep_days=keep_days, go_on=lambda: not stopping.is_set())

    # Each on a thread of its own, so that learning and pruning never delay a pass.
    jobs = [_repeat(one_pass, PASS_INTERVAL_S), _repeat(lambda: _in_thread(learning.learn_due), LEARN_INTERVAL_S)]
    if keep_days := settings.KEEP_DETAIL_DAYS:
        jobs.append(_repeat(partial(_in_thread, partial(prune_old, keep_days)), PRUNE_INTERVAL_S))
    tasks = [asyncio.create_task(job) for job in jobs]
    await stopping.wait()
    for task in tasks:
        task.cancel()
    await writer.close()


async def _repeat(job: Callable[[], Awaitable[bool | None]], interval_s: float) -> None:
    """A job that returns true has more to do, and goes again at once."""
    away = False
    while True:
        started, more = time.monotonic(), None
        try:
            more, away = await job(), False
        except (OperationalError, InterfaceError) as error:
            if not away:
                logger.warning("The supervisor cannot reach the database: %s", error)
            away = True
        except Exception:
            logger.exception("A round of the supervisor failed")
        await asyncio.sleep(0 if more else max(interval_s - (time.monotonic() - started), 0))


async def _in_thread[T](job: Callable[[], T]) -> T:
    def run() -> T:
        try:
            return job()
        finally:
            close_old_connections()

    return await asyncio.to_thread(run)
