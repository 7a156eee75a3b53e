"""Noticing, on any node, that a run has changed or a switch has been engaged.

One poll per process serves every long poll and every call in flight, so none of them holds a connection.
"""

import asyncio
from collections.abc import Callable
from typing import ClassVar

from msgspec import Struct

from governance.ledger import refusals
from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import HoldState
from governance.ledger.engine.working_set import WorkingSet
from governance.ledger.engine.writer import Writer
from governance.ledger.holds.quotes import switches_over
from governance.ledger.runs import limits, transitions
from tenants.errors import Problem

POLL_S = 0.2


class Interest(Struct, eq=False):
    """A run as it was last seen. With `hold`, a switch that covers that call counts as a change too."""

    run_id: str | None  # None for a call that has no run.
    state: str
    generation: int
    notify: Callable[[], object]
    hold: HoldState | None = None


class Glance(Command[list[Interest]], kw_only=True):
    """Those of the interests for which something has changed."""

    writes: ClassVar[bool] = False

    interests: list[Interest]

    def prefetch(self, working: WorkingSet) -> None:
        for interest in self.interests:
            working.want("glimpses", interest.run_id)
            if interest.hold:
                working.want("tenants", interest.hold.tenant_id)

    def apply(self, working: WorkingSet) -> list[Interest]:
        return [
            interest
            for interest in self.interests
            if _run_changed(working, interest) or (interest.hold and switches_over(working, interest.hold))
        ]


def _run_changed(working: WorkingSet, interest: Interest) -> bool:
    if interest.run_id is None:
        return False
    seen = working.glimpses.get(interest.run_id)
    return seen is None or (seen.state, seen.generation) != (interest.state, interest.generation)


class WhyCut(Command[tuple[str, int]], kw_only=True):
    """Raises the error that a call in flight must end with, if any. A switch stops its run, as a refusal would.

    Otherwise gives the run's state and generation, for the next change to be told from.
    """

    hold: HoldState

    def prefetch(self, working: WorkingSet) -> None:
        working.want_run(self.hold.run_id)
        working.want("tenants", self.hold.tenant_id)

    def apply(self, working: WorkingSet) -> tuple[str, int]:
        if self.hold.run_id is None:
            for switch in switches_over(working, self.hold):
                raise refusals.kill_switch(switch)
            return "running", 0
        run = working.run(self.hold.run_id)
        assert run
        _, feature = working.owners(run)
        if run.state != "finished" and (run.state, run.generation) != ("running", self.hold.generation):
            raise refusals.revoked(run)
        for refusal in map(refusals.kill_switch, switches_over(working, self.hold)):
            if run.state == "running":
                order = {"model": self.hold.model, "ask": {"input_tokens": 0, "output_tokens": 1}}
                transitions.stop(working, run, limits.of_run(feature, run), refusal, {"order": order})
            raise refusal
        return run.state, run.generation


class Watcher:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._interests: set[Interest] = set()
        self._task: asyncio.Task[None] | None = None

    def add(self, interest: Interest) -> None:
        """`notify` is called at each poll that finds a change, until the interest is removed."""
        self._interests.add(interest)
        if self._task is None:
            self._task = asyncio.create_task(self._poll())

    def remove(self, interest: Interest) -> None:
        self._interests.discard(interest)

    def end_long_polls(self) -> None:
        for interest in self._interests:
            if interest.hold is None:
                interest.notify()

    async def changed(self, run_id: str, state: str, generation: int, timeout_s: float) -> None:
        """Returns when the run is no longer as described, or after the timeout."""
        event = asyncio.Event()
        interest = Interest(run_id, state, generation, event.set)
        self.add(interest)
        timer = asyncio.get_running_loop().call_later(timeout_s, event.set)
        try:
            await event.wait()
        finally:
            timer.cancel()
            self.remove(interest)

    async def _poll(self) -> None:
        try:
            while self._interests:
                await asyncio.sleep(POLL_S)
                try:
                    changed = await self._writer.submit(Glance(interests=list(self._interests)))
                except Problem:
                    continue  # What is in flight is already held, so it may go on while the database is away.
                for interest in changed:
                    if interest in self._interests:
                        interest.notify()
        finally:
            self._task = None
