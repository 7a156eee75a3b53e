"""Processes for work that would hold up the event loop. A thread would not do: reading JSON keeps Python's one lock.

They start when first needed, and import this module before Django is set up.
"""

import asyncio
import multiprocessing
import os
from collections.abc import Callable, Hashable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, NamedTuple, TypeVar

import django

from governance.shares import Turns
from tenants.errors import Problem, unavailable

T = TypeVar("T")
PROCESSES = 2  # One share takes one at most, so the other is free for its neighbours.
NICENESS = 5


class _Refused(NamedTuple):
    """A Problem, in a form that `pickle` can carry."""

    code: str
    detail: str
    extra: dict[str, Any]


class Offload:
    def __init__(self) -> None:
        self._turns = Turns(per_share=1, most=1024, in_all=PROCESSES)
        self._pool: ProcessPoolExecutor | None = None

    async def run(self, share: Hashable, job: Callable[[], T]) -> T:
        """The job, and what it returns, must be fit for `pickle`."""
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
            raise Problem(outcome.code, outcome.detail, **outcome.extra)
        return outcome

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _do(job: Callable[[], T]) -> T | _Refused:
    try:
        return job()
    except Problem as problem:
        return _Refused(problem.code, problem.detail, problem.extra)


def _set_up() -> None:
    os.nice(NICENESS)
    django.setup()
