"""Reading a request's JSON without holding up the event loop: at once, in turn, or in another process.

A thread would not do, since a JSON reader keeps Python's one lock. The processes start when they are first needed, and
import this module before Django is set up.
"""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import Callable, Hashable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, NamedTuple

import django

from governance.shares import Pacer, Turns
from tenants.errors import Problem, unavailable

PROCESSES = 2  # One share takes one at most, so the other is free for its neighbours.
NICENESS = 5
TRIES = 2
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
        self._helpers = [_Helper() for _ in range(PROCESSES)]
        self._idle = self._helpers.copy()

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
            helper = self._idle.pop()
            try:
                outcome = await helper.run(job)
            finally:
                self._idle.append(helper)
        if isinstance(outcome, _Refused):
            raise outcome.problem()
        return outcome

    def close(self) -> None:
        for helper in self._helpers:
            helper.close()


class _Helper:
    """One process. Each is a pool of its own, since a pool that loses a process fails the jobs of all its others."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    async def run[T](self, job: Callable[[], T]) -> T | _Refused:
        """A job only reads, so it can be run again if its process has died."""
        for _ in range(TRIES):
            self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up)
            try:
                return await asyncio.get_running_loop().run_in_executor(self._pool, _do, job)
            except BrokenProcessPool:
                self._pool = None
        raise unavailable("The process that reads large requests keeps ending, perhaps for want of memory")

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
    threading.Thread(target=_end_with_parent, daemon=True).start()
    django.setup()


def _end_with_parent() -> None:
    """A pool's process would wait for work for ever after its web worker was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
