from django.core.management import BaseCommand


class EarlyCommand(BaseCommand):
    """Runs before Django reads its settings, and reaches the database by itself. Name it in `cli.EARLY`."""

    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }
