from typing import Any

from django.core.management import BaseCommand

from governance.launcher import installation


class Command(BaseCommand):
    help = "Migrate and load the bundled prices, as serve does at each start."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        installation.prepare()
