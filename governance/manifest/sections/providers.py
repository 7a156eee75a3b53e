import json
from collections.abc import Iterator

from django.db import models

from governance.manifest.sections.base import Change, OneByOne, Stored, Values, columns_of, without
from governance.pricing import provider_validation, providers
from governance.pricing.models import Provider
from tenants import audit, vault
from tenants.errors import invalid


class Providers(OneByOne):
    name = "providers"
    columns = columns_of(
        Provider, "slug", *providers.PROVIDER_FIELDS, kind=models.TextField(), free=models.BooleanField()
    )
    secrets = providers.SECRET_FIELDS

    def stored(self) -> Iterator[Stored]:
        for provider in Provider.objects.order_by("slug"):
            values = audit.snapshot(provider, ("slug", *providers.SCALAR_FIELDS, "models"))
            chosen = {"kind": provider.chosen_kind or None, "free": provider.chosen_free}
            headers = json.loads(vault.decrypt(provider.sealed_headers)) if provider.has_headers else None
            secrets = {"api_key": vault.decrypt(provider.sealed_key) or None, "headers": headers}
            yield Stored(provider.slug, values | chosen | secrets)

    def normalised(self, values: Values) -> Values:
        if values.get("base_url"):
            values["base_url"] = values["base_url"].rstrip("/")
        if values.get("headers"):
            try:
                values["headers"] = provider_validation.checked_headers(json.loads(values["headers"])) or None
            except ValueError:
                raise invalid({"headers": 'The variable must hold a JSON object, such as {"Name": "value"}.'}) from None
        return values

    def save_one(self, actor: str, change: Change) -> None:
        given = change.entry.values
        # A stored secret is not sent to another host unless it is given again.
        values = without(given if "base_url" in change.values else change.values, "slug")
        service = providers.update_provider if change.old else providers.create_provider
        service(actor=actor, slug=given["slug"], values=values)

    def remove(self, actor: str, old: Stored) -> None:
        providers.delete_provider(actor=actor, slug=old.pk)
