from argparse import ArgumentParser
from typing import Any

from flags.keys import describe
from governance.ledger.commands.switching import flip
from governance.ledger.management.base import SwitchCommand


class Command(SwitchCommand):
    help = "Engage a kill switch. No later call that it covers is granted."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--reason", required=True, help="for the audit log and your colleagues")
        parser.add_argument("--message", default="", help="for end users")

    def handle(self, *args: Any, **options: Any) -> None:
        scope, name = self.target(options)
        words = {"reason": options["reason"], "message": options["message"]}
        flipped = flip(actor=self.actor, scope=scope, name=name, engaged=True, **words)
        state = "is engaged" if flipped.changed else "was already engaged"
        self.stdout.write(f"The kill switch for {describe(scope, name)} {state}.")
