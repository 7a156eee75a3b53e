"""Changes to providers. Each takes the ledger lock, so it falls between two decisions."""

from urllib.parse import urlsplit

from governance.pricing.models import Provider
from governance.pricing.validation import Values, assign_scalars, check_provider, checked_key, require
from tenants import audit, vault
from tenants.editing import differences
from tenants.errors import Problem, invalid
from tenants.fields import storable
from tenants.lock import ledger_lock

PROVIDER_FIELDS = ("protocol", "base_url")


def create_provider(*, actor: str, values: Values, slug: str | None = None) -> Provider:
    """The slug may come in `values`. `api_key` may be left out for a service that needs none."""
    values = {"slug": slug, **values}
    require(values, "slug", *PROVIDER_FIELDS)
    provider = Provider(sealed_key=vault.encrypt(checked_key(values.get("api_key"))))
    _assign_provider(provider, values, ("slug", *PROVIDER_FIELDS))
    with ledger_lock():
        if Provider.objects.filter(slug=provider.slug).exists():
            taken = f"A provider named {provider.slug!r} already exists."
            raise Problem("conflict", taken, errors={"slug": taken})
        provider.save()
        after = audit.snapshot(provider, PROVIDER_FIELDS)
        audit.record(actor=actor, action="provider.create", target=provider.slug, after=after)
    return provider


def update_provider(*, actor: str, slug: str, values: Values) -> Provider:
    """An empty `api_key` keeps the stored one."""
    key = checked_key(values.get("api_key"))
    with ledger_lock():
        provider = get_provider(slug)
        shown = audit.snapshot(provider, PROVIDER_FIELDS)
        _assign_provider(provider, values, PROVIDER_FIELDS)
        before, after = differences(shown, audit.snapshot(provider, PROVIDER_FIELDS))
        if key:
            provider.sealed_key = vault.encrypt(key)
            after["api_key"] = "replaced"
        elif urlsplit(shown["base_url"])[:2] != urlsplit(provider.base_url)[:2] and vault.decrypt(provider.sealed_key):
            # Otherwise anyone who may edit a provider could have its key sent to a server of their own.
            raise invalid({"api_key": "Enter the key again: the stored one is not sent to another host."})
        if after:
            provider.save()
            audit.record(actor=actor, action="provider.update", target=slug, before=before, after=after)
    return provider


def delete_provider(*, actor: str, slug: str) -> None:
    with ledger_lock():
        provider = get_provider(slug)
        provider.delete()
        before = audit.snapshot(provider, PROVIDER_FIELDS)
        audit.record(actor=actor, action="provider.delete", target=slug, before=before)


def get_provider(slug: str) -> Provider:
    provider = Provider.objects.filter(slug=storable(slug)).first()
    if provider is None:
        raise Problem("not_found", f"There is no provider named {slug!r}.")
    return provider


def _assign_provider(provider: Provider, values: Values, editable: tuple[str, ...]) -> None:
    assign_scalars(provider, {name: value for name, value in values.items() if name != "api_key"}, editable)
    provider.base_url = provider.base_url.strip().rstrip("/")
    check_provider(provider)
