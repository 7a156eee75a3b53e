"""A program in a process group of its own, so that a stop ends whatever it has started as well."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from spendbrake.command.family import adopt_orphans, descendants

PASSED_ON = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
STDIN = 0
TICK_S = 0.02
KILL_WITHIN_S = 2.0


class Program:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        adopt_orphans()
        self._not_its = descendants()  # Such as the shell's `>(tee log)`.
        early: list[int] = []  # Or a signal that comes as the program starts would end us and leave it running.
        for number in PASSED_ON:
            if signal.getsignal(number) is not signal.SIG_IGN:  # The program inherits that, as under `nohup`.
                signal.signal(number, lambda number, _: early.append(number))
        self._process = subprocess.Popen(command, env=environment, process_group=0, close_fds=False)
        for number in PASSED_ON:
            signal.signal(number, lambda number, _: self._signal(number))
        for missed in early:
            self._signal(missed)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # Taking the terminal back is done from the background.
        self._give_terminal()

    def wait(self, timeout_s: float) -> int | None:
        """The exit status as a shell gives it, or None while the program runs."""
        give_up_at = time.monotonic() + timeout_s
        while (code := self._reap()) is None:
            if time.monotonic() >= give_up_at:
                return None
            time.sleep(TICK_S)
        return 128 - code if code < 0 else code

    def end(self, grace_s: float) -> int:
        """SIGTERM to the program and all that it has started, and SIGKILL to what is left after `grace_s`."""
        self._signal_all(signal.SIGTERM)
        for number, patience_s in ((0, grace_s), (signal.SIGKILL, KILL_WITHIN_S)):
            give_up_at = time.monotonic() + patience_s
            while self._signal_all(number) and time.monotonic() < give_up_at:
                time.sleep(TICK_S)
                self._reap()
        while (status := self.wait(1)) is None:
            pass
        return status

    def _reap(self) -> int | None:
        """Collects adopted orphans too."""
        with suppress(ChildProcessError):
            while (change := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, status = change
                if pid == self._process.pid and os.WIFSTOPPED(status):
                    self._suspend_too(os.WSTOPSIG(status))
                elif pid == self._process.pid:
                    self._process.returncode = os.waitstatus_to_exitcode(status)
                    _move_terminal(pid, os.getpgrp())
        return self._process.returncode

    def _signal_all(self, number: int) -> bool:
        """Whether any process was there. Agents often give each command a process group of its own."""
        strays = [pid for pid, group in descendants(self._not_its).items() if group != self._process.pid]
        for pid in strays:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
        return self._signal(number) or bool(strays)

    def _signal(self, number: int) -> bool:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
            return True
        return False

    def _give_terminal(self) -> None:
        _move_terminal(os.getpgrp(), self._process.pid)
        self._signal(signal.SIGCONT)  # It may have read the terminal a moment too early.

    def _suspend_too(self, number: int) -> None:
        """After Ctrl-Z the shell must see us stop, and `fg` must wake the program."""
        if number != signal.SIGSTOP and os.isatty(STDIN):
            _move_terminal(self._process.pid, os.getpgrp())
            os.killpg(0, signal.SIGTSTP)
            self._give_terminal()


def _move_terminal(owner: int, heir: int) -> None:
    with suppress(OSError):  # There is no terminal.
        if os.tcgetpgrp(STDIN) == owner:
            os.tcsetpgrp(STDIN, heir)
