from argparse import ArgumentParser
from typing import Any

from governance.ledger.features import create_key
from governance.ledger.management.base import LedgerCommand
from tenants.models import ApiKey


class Command(LedgerCommand):
    help = "Print a new API key. It cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--role", required=True, choices=ApiKey.Role.values)
        parser.add_argument("--tenant", help="the one tenant that the key reaches; an agent key needs it")
        parser.add_argument("--feature", help="for an agent key: the feature of its runs")
        parser.add_argument("--user", help="for an agent key: the user that its spend counts for")
        parser.add_argument("--name", default="", help="what the key is for")

    def handle(self, *args: Any, **options: Any) -> None:
        given = {name: options[name] for name in ("role", "tenant", "feature", "user", "name")}
        _, key = create_key(actor=self.actor, **given)
        self.stdout.write(key)
