"""Reading a request's JSON without holding up the event loop: at once, in turn, or in another process.

A thread would not do, since a JSON reader keeps Python's one lock. The processes start when they are first needed, and
import this module before Django is set up.
"""

import asyncio
import multiprocessing
import os
from collections.abc import Callable, Hashable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, NamedTuple

import django

from governance.shares import Pacer, Turns
from tenants.errors import Problem, unavailable

PROCESSES = 2  # One share takes one at most, so the other is free for its neighbours.
NICENESS = 5
# A body's weight is its number of values, and its size counts too. A unit takes a microsecond or two.
BYTES_PER_VALUE = 256
AT_ONCE_WEIGHT, ON_THE_LOOP_WEIGHT = 500, 20_000


class _Refused(NamedTuple):
    """A Problem, taken apart. `pickle` would call its constructor, and each kind has another."""

    kind: type[Problem]
    fields: dict[str, Any]

    def problem(self) -> Problem:
        problem = self.kind.__new__(self.kind, self.fields["detail"])
        vars(problem).update(self.fields)
        return problem


class Offload:
    def __init__(self) -> None:
        self._turns = Turns(per_share=1, most=1024, in_all=PROCESSES)
        self._pacer = Pacer()
        self._pool: ProcessPoolExecutor | None = None

    async def read[T](self, share: Hashable, body: bytes, job: Callable[[], T]) -> T:
        """Runs a job that reads the body. The job, and what it returns, must be fit for `pickle`."""
        weight = len(body) // BYTES_PER_VALUE
        if weight <= ON_THE_LOOP_WEIGHT:
            weight += len(body) - len(body.translate(None, b",[{"))
        if weight <= AT_ONCE_WEIGHT:
            return job()
        return await (self._pacer.run if weight <= ON_THE_LOOP_WEIGHT else self._in_a_process)(share, job)

    async def _in_a_process[T](self, share: Hashable, job: Callable[[], T]) -> T:
        async with self._turns.turn(share):
            pool = self._pool = self._pool or ProcessPoolExecutor(
                PROCESSES, multiprocessing.get_context("spawn"), _set_up
            )
            try:
                outcome = await asyncio.get_running_loop().run_in_executor(pool, _do, job)
            except BrokenProcessPool:
                if pool is self._pool:
                    self._pool = None
                raise unavailable("The process that reads large requests has ended") from None
        if isinstance(outcome, _Refused):
            raise outcome.problem()
        return outcome

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _do[T](job: Callable[[], T]) -> T | _Refused:
    try:
        return job()
    except Problem as problem:
        return _Refused(type(problem), vars(problem))


def _set_up() -> None:
    os.nice(NICENESS)
    django.setup()
