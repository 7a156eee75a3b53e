from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from governance.ledger.management.base import LedgerCommand
from tenants.people import reset_password


class Command(LedgerCommand):
    help = "Print a one-time link at which a person chooses a new password. The old one stops working."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(settings.PUBLIC_URL + reset_password(actor=self.actor, email=options["email"]))
