from argparse import ArgumentParser
from typing import Any

from flags.keys import describe
from governance.ledger.commands.recovery import explain
from governance.ledger.commands.switching import flip
from governance.ledger.management.base import SwitchCommand


class Command(SwitchCommand):
    help = "Lift a kill switch."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--reason", default="", help="for the audit log")
        parser.add_argument("--resume", action="store_true", help="also resume the runs that it stopped")

    def handle(self, *args: Any, **options: Any) -> None:
        scope, name = self.target(options)
        choices = {"reason": options["reason"], "resume": options["resume"]}
        flipped = flip(actor=self.actor, scope=scope, name=name, engaged=False, **choices)
        state = "is lifted" if flipped.changed else "was not engaged"
        self.stdout.write(f"The kill switch for {describe(scope, name)} {state}.")
        if options["resume"]:
            self.stdout.write(f"Runs resumed: {flipped.resumed}.")
        if flipped.still_stopped:
            hint = " ".join(explain(flipped.rejected)) if options["resume"] else "Add --resume to resume them."
            self.stdout.write(f"Runs that it stopped, and that still wait: {flipped.still_stopped}. {hint}")
