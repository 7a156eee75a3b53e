from argparse import ArgumentParser
from typing import Any

from governance.ledger.integrity.pruning import prune
from governance.ledger.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Delete old holds, ended runs and acknowledged alerts. Totals, the audit log and stopped runs stay."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--keep-days", type=int, required=True, help="keep what is younger than this")

    def handle(self, *args: Any, **options: Any) -> None:
        pruned = prune(actor=self.actor, keep_days=options["keep_days"])
        self.stdout.write(f"Pruned {pruned.holds:,} holds and {pruned.runs:,} runs.")
        if pruned.alerts:
            self.stdout.write(f"Pruned {pruned.alerts:,} acknowledged alerts.")
