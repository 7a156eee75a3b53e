from typing import Any

import uvloop

from governance.ledger.management.base import LedgerCommand
from governance.supervisor.process import supervise


class Command(LedgerCommand):
    help = "Run the supervisor alone: it expires holds, and stops runs that are late or too fast."

    def handle(self, *args: Any, **options: Any) -> None:
        uvloop.run(supervise())
