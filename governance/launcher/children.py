"""Keeps child processes alive, and makes sure that none outlives its parent.

Children are forked, so Django is imported once and not once for each of them.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

logger = logging.getLogger(__name__)
FORK = multiprocessing.get_context("fork")
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
TICK_S = 0.05
FROZEN_AFTER_S = 30
STEADY_AFTER_S = 10
MAX_RESTART_DELAY_S = 5


class Child:
    def __init__(self, role: str, run: Callable[[], object]) -> None:
        self.role = role
        self._run = run
        self._process: multiprocessing.context.ForkProcess | None = None
        self._beats = FORK.RawValue("Q", 0)
        self._beats_seen = self._silent_ticks = 0
        self._started_at = self._restart_at = self._restart_delay_s = 0.0

    def beat(self) -> None:
        """Called in the child. One that has begun to beat is replaced if it goes silent."""
        self._beats.value += 1

    @property
    def has_beaten(self) -> bool:
        return bool(self._beats.value)

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.is_alive()

    def tend(self, *, last_call_s: float, before: Callable[[], None]) -> None:
        """Called every tick: starts the child, or replaces it once it is dead or frozen."""
        if self._process is None:
            if time.monotonic() >= self._restart_at:
                self._start(last_call_s, before)
        elif not self.is_alive:
            details = {"role": self.role, "child": self._process.pid, "exit_code": self._process.exitcode}
            logger.error("A process ended and will be replaced", extra=details)
            self.kill()
            steady = time.monotonic() - self._started_at > STEADY_AFTER_S
            self._restart_delay_s = 0 if steady else min(2 * self._restart_delay_s or 0.1, MAX_RESTART_DELAY_S)
            self._restart_at = time.monotonic() + self._restart_delay_s
        elif self._is_frozen():
            logger.error("A process is frozen", extra={"role": self.role, "child": self._process.pid})
            self.kill()

    def terminate(self) -> None:
        if self._process:
            self._process.terminate()

    def kill(self) -> None:
        """Ends the child and anything that it started."""
        if self._process and self._process.pid:
            self._process.kill()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.join()
            self._process.close()
            self._process = None

    def _is_frozen(self) -> bool:
        # Ticks and not seconds, so that pausing the whole machine condemns nobody.
        beats = self._beats.value
        self._silent_ticks = self._silent_ticks + 1 if beats and beats == self._beats_seen else 0
        self._beats_seen = beats
        return self._silent_ticks * TICK_S > FROZEN_AFTER_S

    def _start(self, last_call_s: float, before: Callable[[], None]) -> None:
        self._beats.value = 0
        self._process = FORK.Process(target=self._main, args=(os.getpid(), last_call_s, before), name=self.role)
        # Held back until the child has dropped the parent's handlers, which would swallow them.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self._process.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self._started_at = time.monotonic()
        logger.info("Started", extra={"role": self.role, "child": self._process.pid})

    def _main(self, parent: int, last_call_s: float, before: Callable[[], None]) -> None:
        os.setpgid(0, 0)  # Ctrl-C reaches the parent alone, which stops its children in order.
        threading.Thread(target=_follow, args=(parent, last_call_s), daemon=True).start()
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        try:
            before()
            self._run()
        except Exception:
            logger.exception("A process failed", extra={"role": self.role})
            sys.exit(1)


def _follow(parent: int, last_call_s: float) -> None:
    """Stops this process once its parent has been killed."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(last_call_s)
    os.killpg(0, signal.SIGKILL)


def stop(children: Sequence[Child], *, within_s: float, hurry: Callable[[], bool]) -> None:
    for child in children:
        child.terminate()
    give_up_at = time.monotonic() + within_s
    while any(child.is_alive for child in children) and time.monotonic() < give_up_at and not hurry():
        time.sleep(TICK_S)
    for child in children:
        child.kill()
