from typing import Any

from governance.ledger.management.base import LedgerCommand
from governance.manifest.exporting import export


class Command(LedgerCommand):
    help = "Print plans, budgets, tenants, features, prices, providers and channels as YAML. Secrets are only named."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(export())
