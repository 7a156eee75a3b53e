"""Changes to providers. Each takes the ledger lock, so it falls between two decisions."""

import json
from datetime import datetime
from decimal import Decimal
from urllib.parse import urlsplit

from governance.pricing import provider_validation as checks
from governance.pricing.models import Provider
from governance.pricing.validation import Values, assign_scalars, require
from tenants import audit, vault
from tenants.editing import differences
from tenants.errors import Problem, invalid
from tenants.fields import storable
from tenants.lock import ledger_lock

SCALAR_FIELDS = ("protocol", "base_url", "discount_percent")
PROVIDER_FIELDS = (*SCALAR_FIELDS, "kind", "models", "free")
SECRET_FIELDS = ("api_key", "headers")


def create_provider(*, actor: str, values: Values, slug: str | None = None) -> Provider:
    """The slug may come in `values`. `api_key` may be left out for a service that needs none."""
    values = {"slug": slug, **values}
    require(values, "slug", "protocol", "base_url")
    provider = Provider(sealed_key=vault.encrypt(""))
    _assign(provider, values, ("slug", *SCALAR_FIELDS))
    _seal(provider, values)
    with ledger_lock() as now:
        if Provider.objects.filter(slug=provider.slug).exists():
            taken = f"A provider named {provider.slug!r} already exists."
            raise Problem("conflict", taken, errors={"slug": taken})
        _end_discount(provider, Decimal(0), now)
        provider.save()
        after = audit.snapshot(provider, PROVIDER_FIELDS)
        audit.record(actor=actor, action="provider.create", target=provider.slug, after=after)
    return provider


def update_provider(*, actor: str, slug: str, values: Values) -> Provider:
    """An empty `api_key` keeps the stored one, and None removes it. `headers` replaces all the stored ones."""
    with ledger_lock() as now:
        provider = get_provider(slug)
        shown = audit.snapshot(provider, PROVIDER_FIELDS)
        _assign(provider, values, SCALAR_FIELDS)
        before, after = differences(shown, audit.snapshot(provider, PROVIDER_FIELDS))
        after |= _seal(provider, values)
        if urlsplit(shown["base_url"])[:2] != urlsplit(provider.base_url)[:2]:
            # Otherwise anyone who may edit a provider could have its secrets sent to a server of their own.
            if provider.has_key and "api_key" not in after:
                raise invalid({"api_key": "Enter the key again: the stored one is not sent to another host."})
            if provider.has_headers and "headers" not in after:
                raise invalid({"headers": "Enter the headers again: the stored ones are not sent to another host."})
        if after:
            _end_discount(provider, shown["discount_percent"], now)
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


def _assign(provider: Provider, values: Values, scalars: tuple[str, ...]) -> None:
    rest = {name: value for name, value in values.items() if name not in ("kind", "models", "free", *SECRET_FIELDS)}
    if rest.get("discount_percent", 0) is None:
        rest["discount_percent"] = 0
    assign_scalars(provider, rest, scalars)
    provider.base_url = provider.base_url.strip().rstrip("/")
    checks.check_provider(provider)
    if "kind" in values:
        provider.chosen_kind = checks.checked_kind(values["kind"], provider.slug)
    if "models" in values:
        provider.models = checks.checked_models(values["models"])
    if "free" in values:
        if not isinstance(values["free"], bool | None):
            raise invalid({"free": "Must be true or false."})
        provider.chosen_free = values["free"]


def _seal(provider: Provider, values: Values) -> dict[str, str]:
    """Stores the secrets among the values. Returns what the audit log may say of them."""
    changes = {}
    key = checks.checked_key(values.get("api_key"))
    if key or (values.get("api_key", "") is None and provider.has_key):
        provider.sealed_key = vault.encrypt(key)
        changes["api_key"] = "replaced" if key else "removed"
    headers = checks.checked_headers(values.get("headers"))
    if headers or ("headers" in values and provider.has_headers):
        provider.sealed_headers = vault.encrypt(json.dumps(headers)) if headers else ""
        changes["headers"] = "replaced" if headers else "removed"
    return changes


def _end_discount(provider: Provider, percent: Decimal, now: datetime) -> None:
    """A call that was granted before now keeps the discount that it had, however late it settles."""
    if percent != provider.discount_percent:
        provider.past_discounts = [*provider.past_discounts, [now.isoformat(), str(percent)]]
