from collections.abc import Hashable, Iterator, Sequence

from django.db import models

from governance.alerts import services
from governance.alerts.models import Channel
from governance.manifest.sections.base import Change, OneByOne, Stored, Values, columns_of
from tenants import vault
from tenants.errors import invalid


class Channels(OneByOne):
    """An email address is no secret, so it is written as `address`. Whoever has any other target can post to it."""

    name = "channels"
    columns = columns_of(Channel, "kind", "name", tenant=models.TextField(), address=models.TextField())
    required = ("kind",)
    secrets = ("target",)

    def stored(self) -> Iterator[Stored]:
        for channel in Channel.objects.order_by("id"):
            values = {"kind": channel.kind, "name": channel.name, "tenant": channel.tenant_id}
            yield Stored(channel.pk, values | {"target": vault.decrypt(channel.sealed_target)})

    def keys(self, values: Values) -> Sequence[Hashable | None]:
        whose, name, target = (values["kind"], values["tenant"]), values["name"], values.get("target")
        if target is None:  # Its variable is not set.
            return [None, (whose, name), None]
        return [(whose, name, target), (whose, name), (whose, target)]

    def may_match(self, values: Values, old: Values) -> bool:
        """Two channels with no name are told apart by their targets."""
        return bool(values["name"]) or values.get("target") in (None, old["target"])

    def label(self, values: Values) -> str:
        return " ".join(filter(None, (values["tenant"], values["name"] or values["kind"])))

    def normalised(self, values: Values) -> Values:
        if "address" in values:
            if values["kind"] != Channel.Kind.EMAIL:
                raise invalid(
                    {"address": "This is a secret. Name an environment variable that holds it, as `target_env`."}
                )
            values["target"] = values.pop("address")
        return values | {"tenant": values.get("tenant"), "name": values.get("name") or ""}

    def exported(self, values: Values) -> Values:
        if values["kind"] == Channel.Kind.EMAIL:
            values["address"] = values.pop("target")
        return values

    def save_one(self, actor: str, change: Change) -> None:
        if not change.entry.values.get("target"):
            raise invalid({"target": "Give `target_env`, or the `address` of an email channel."})
        if change.old:
            services.update_channel(actor=actor, channel_id=change.old.pk, values=change.values)
        else:
            services.create_channel(actor=actor, **change.values)

    def remove(self, actor: str, old: Stored) -> None:
        services.remove_channel(actor=actor, channel_id=old.pk)
