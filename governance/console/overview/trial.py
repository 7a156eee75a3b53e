"""A tenant and a key to try the API with, in one step."""

from decimal import Decimal

from governance.ledger.features import create_key
from tenants.lock import ledger_lock
from tenants.models import Tenant
from tenants.services import create_tenant

TENANT = "trial"
LIMIT_USD = Decimal(1)


def start_trial(*, actor: str) -> tuple[Tenant, str]:
    """The key reaches this tenant alone."""
    with ledger_lock():
        tenant = Tenant.objects.filter(slug=TENANT).first()
        tenant = tenant or create_tenant(actor=actor, slug=TENANT, values={"daily_limit_usd": LIMIT_USD})
        return tenant, create_key(actor=actor, role="service", name="Trial", tenant=TENANT)[1]
