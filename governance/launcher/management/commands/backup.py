from argparse import ArgumentParser
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from governance.launcher import backups


class Command(BaseCommand):
    help = "Write the database and the secret key to one file. The server may be running."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "path", type=Path, nargs="?", default=Path(), help="a new file, or a folder for a dated one"
        )
        parser.add_argument(
            "--without-key", action="store_true", help="leave out the secret key: you keep it elsewhere"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        path = options["path"]
        if path.is_dir():
            path /= f"spendbrake-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"
        backups.back_up(path=path, with_key=not options["without_key"])
        note = "Restoring it needs the secret key." if options["without_key"] else "It holds the secret key: guard it."
        self.stdout.write(f"Wrote {path}. {note}")
