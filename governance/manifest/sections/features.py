from collections.abc import Iterator

from governance.ledger import features, removing
from governance.ledger.models import DEFAULT_FEATURE, Feature
from governance.ledger.runs.limits import FEATURE_FIELDS
from governance.manifest.sections.base import Change, OneByOne, Stored, Values, columns_of, without


class Features(OneByOne):
    name = "features"
    columns = columns_of(Feature, "slug", *FEATURE_FIELDS)

    def stored(self) -> Iterator[Stored]:
        return (Stored(values["slug"], values) for values in Feature.objects.order_by("slug").values(*self.columns))

    def save_one(self, actor: str, change: Change) -> None:
        service = features.update_feature if change.old else features.create_feature
        service(actor=actor, slug=change.entry.values["slug"], values=without(change.values, "slug"))

    def is_removable(self, values: Values) -> bool:
        return bool(values["slug"] != DEFAULT_FEATURE)

    def remove(self, actor: str, old: Stored) -> None:
        removing.delete_feature(actor=actor, slug=old.pk)
