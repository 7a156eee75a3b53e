from collections.abc import Hashable, Iterator, Sequence

from django.db import models

from governance.ledger import removing
from governance.manifest.sections.base import Change, OneByOne, Section, Stored, Values, columns_of, located, without
from tenants import imports, services
from tenants.errors import Problem
from tenants.fields import MoneyField
from tenants.models import GLOBAL, Ceiling, Tenant


class Tenants(Section):
    name = "tenants"
    columns = columns_of(Tenant, "slug", *services.TENANT_FIELDS, daily_limit_usd=MoneyField(), plan=models.TextField())

    def stored(self) -> Iterator[Stored]:
        for values in Tenant.objects.order_by("slug").values(*self.columns):
            yield Stored(values["slug"], {name: values[name] for name in self.columns})

    def keys(self, values: Values) -> Sequence[Hashable]:
        return [values["slug"], values["slug"].lower()]

    def save(self, actor: str, changes: Sequence[Change]) -> None:
        rows = [((each.old or each.entry).values["slug"], without(each.values, "slug")) for each in changes]
        proposal = imports.plan(actor=actor, rows=rows)
        for change, row in zip(changes, proposal.rows, strict=True):
            if isinstance(row, Problem):
                raise located(row, change.entry.source)
        imports.carry_out(proposal)

    def is_removable(self, values: Values) -> bool:
        return not values["archived"]

    def remove(self, actor: str, old: Stored) -> None:
        """One that has ever reserved or paid in keeps its history, which the file could not bring back."""
        tenant = Tenant.objects.get(slug=old.pk)
        if removing.has_history(tenant) or tenant.credits.exists():
            services.update_payer(actor=actor, slug=old.pk, values={"archived": True})
        else:
            removing.delete_tenant(actor=actor, slug=old.pk)


class Installation(OneByOne):
    name = "global"
    columns = columns_of(Ceiling, *services.CEILING_FIELDS, daily_limit_usd=MoneyField())
    required = ()
    is_list = False

    def stored(self) -> list[Stored]:
        ceiling = services.get_payer(GLOBAL)
        return [Stored(GLOBAL, {name: getattr(ceiling, name) for name in self.columns})]

    def keys(self, values: Values) -> Sequence[Hashable]:
        return [GLOBAL]

    def save_one(self, actor: str, change: Change) -> None:
        services.update_payer(actor=actor, slug=GLOBAL, values=change.values)

    def is_removable(self, values: Values) -> bool:
        return False
