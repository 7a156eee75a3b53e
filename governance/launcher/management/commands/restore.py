from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from governance.launcher import backups, database
from governance.launcher.command import EarlyCommand


class Command(EarlyCommand):
    help = "Load a backup into a new data folder, or into the empty database that DATABASE_URL names."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a file that `spendbrake backup` wrote")

    def handle(self, *args: Any, **options: Any) -> None:
        backups.restore(path=options["path"])
        self.stdout.write(f"Restored to {database.describe()}. `spendbrake verify` checks it.")
