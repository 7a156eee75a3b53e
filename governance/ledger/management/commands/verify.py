import sys
from typing import Any

from tqdm import tqdm

from governance.ledger.integrity.verification import verify
from governance.ledger.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Recompute every total from the entries, and exit with 1 on a mismatch."

    def handle(self, *args: Any, **options: Any) -> None:
        with tqdm(desc="Verifying", bar_format="{l_bar}{bar}| {elapsed}<{remaining}", disable=None, leave=False) as bar:

            def show(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            report = verify(show)
        for mismatch in report.mismatches:
            self.stdout.write(f"Mismatch in {mismatch}.")
        if report.mismatches:
            sys.exit(1)
        self.stdout.write(f"Every total agrees with the entries. Holds checked: {report.holds:,}.")
