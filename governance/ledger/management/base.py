import os
import pwd
import threading
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

EXPLAIN_AFTER_S = 10
STILL_WAITING = "Still waiting for the database. If it has a synchronous standby, check that the standby is there."


class LedgerCommand(BaseCommand):
    requires_system_checks = []  # They would import every view, and a kill should be quick.
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    @property
    def actor(self) -> str:
        try:
            return f"command line ({pwd.getpwuid(os.getuid()).pw_name})"
        except KeyError:  # A container may run as a user with no name.
            return f"command line (uid {os.getuid()})"


class SwitchCommand(LedgerCommand):
    def execute(self, *args: Any, **options: Any) -> Any:
        notice = threading.Timer(EXPLAIN_AFTER_S, self.stderr.write, [STILL_WAITING])
        notice.start()
        try:
            return super().execute(*args, **options)
        finally:
            notice.cancel()

    def add_arguments(self, parser: ArgumentParser) -> None:
        one = parser.add_mutually_exclusive_group()
        for scope in ("feature", "tenant", "model"):
            one.add_argument(f"--{scope}", help=f"this {scope} only; with none of the three, everything")

    def target(self, options: dict[str, Any]) -> tuple[str, str]:
        # An empty name, as from an unset shell variable, must not widen to everything.
        named = [(scope, options[scope]) for scope in ("feature", "tenant", "model") if options[scope] is not None]
        return named[0] if named else ("global", "")
