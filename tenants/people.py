"""The people who sign in to the console."""

from tenants import vault
from tenants.models import Person


def setup_link() -> str | None:
    """The path at which the first admin is made. It is the same on every node, and dead once anyone exists."""
    return None if Person.objects.exists() else f"/setup/{vault.derived_key('set-up link').hex()}"
