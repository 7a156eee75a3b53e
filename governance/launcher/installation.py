"""Brings the database up to this release. Import only after `django.setup()`."""

import logging

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from governance import config
from governance.launcher import database
from governance.launcher.errors import LaunchError
from governance.pricing.bundled import sync_bundled
from tenants import vault
from tenants.models import Installation

logger = logging.getLogger(__name__)


def prepare() -> None:
    """Nodes that start together take turns, so the first does the work and the rest find it done."""
    with database.schema_lock():
        installed = database.is_installed()
        if installed:
            check_secret_key()
        if missing := _missing_migrations():
            logger.info("Migrating the database", extra={"migrations": missing})
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        sync_bundled()
        if not installed:
            Installation.objects.create(secret_fingerprint=_fingerprint())


def note_address() -> None:
    Installation.objects.update(served_at=settings.PUBLIC_URL)


def check_secret_key() -> None:
    if not config.secret_key() or Installation.objects.exclude(secret_fingerprint=_fingerprint()).exists():
        raise LaunchError(
            "This database was set up with another secret key. Set SPENDBRAKE_SECRET_KEY to the first node's key, "
            "which is in the file secret-key in its data folder and in every backup."
        )


def check_up_to_date() -> None:
    if _missing_migrations():
        raise LaunchError(
            "This database is from an earlier release. Stop every node, then run `spendbrake prepare` to upgrade it."
        )


def _missing_migrations() -> int:
    executor = MigrationExecutor(connection)
    return len(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _fingerprint() -> str:
    return vault.derived_key("fingerprint").hex()
