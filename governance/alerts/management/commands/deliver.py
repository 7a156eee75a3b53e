from typing import Any

from governance.alerts.worker import work
from governance.ledger.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Run the Celery worker and its beat alone: they deliver alerts."

    def handle(self, *args: Any, **options: Any) -> None:
        work()
