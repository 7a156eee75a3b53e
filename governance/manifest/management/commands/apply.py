from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.template.defaultfilters import pluralize

from governance.ledger.management.base import LedgerCommand
from governance.manifest import report
from governance.manifest.applying import apply
from governance.manifest.document import MAX_BYTES, Mistake
from tenants.errors import Problem


class Command(LedgerCommand):
    help = "Make the configuration match a YAML file, such as `export` prints. A file with an error changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="a path, or - for standard input")
        parser.add_argument("--dry-run", action="store_true", help="print the difference, and change nothing")
        parser.add_argument("--prune", action="store_true", help="also remove what the file's sections leave out")

    def handle(self, *args: Any, file: str, dry_run: bool, prune: bool, **options: Any) -> None:
        try:
            with Path("/dev/stdin" if file == "-" else file).open("rb") as opened:
                data = opened.read(MAX_BYTES + 1)
        except OSError as error:
            raise Problem("invalid", f"Cannot read {file}: {error.strerror}.") from None
        try:
            outcome = apply(actor=f"apply, from the {self.actor}", data=data, dry_run=dry_run, prune=prune)
        except Mistake as mistake:
            raise Problem("invalid", f"{file}, {mistake.detail} Nothing was changed.") from None
        for line in report.differences(outcome):
            self.stdout.write(line)
        for line in report.notices(outcome):
            self.stderr.write(line)
        count = len(outcome.changes)
        done = f"{count:,} change{pluralize(count)} {'would be made' if dry_run else 'made'}."
        self.stdout.write(done if count else "No changes.")
