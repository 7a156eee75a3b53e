from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from governance import config
from governance.ledger.management.base import LedgerCommand
from tenants.models import Installation
from tenants.people import reset_password


class Command(LedgerCommand):
    help = "Print a one-time link at which a person chooses a new password. The old one stops working."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, **options: Any) -> None:
        # The server may have been given its address by options or variables that this shell does not have.
        served_at = Installation.objects.values_list("served_at", flat=True).first()
        address = settings.PUBLIC_URL if config.text("SPENDBRAKE_PUBLIC_URL") or not served_at else served_at
        self.stdout.write(address + reset_password(actor=self.actor, email=options["email"]))
