"""The audit log's filters. The API's match whole fields; a person may type a part of one, in any letter case."""

from functools import partial

from django import forms
from django.db import connection
from django.db.models import Q, QuerySet

from governance.console.forms import moment_field
from governance.console.lists import MOST_OFFERED, Offering, TenantSlug
from governance.ledger.reads.filters import AuditFilter
from tenants.models import AuditEntry

SEARCHED = {"actor": ["actor"], "action": ["action"], "target": ["target", "subject"]}
# One step through the column's index for each value, where DISTINCT would read every entry.
_VALUES = """
WITH RECURSIVE found (value) AS (
    SELECT min({column}) FROM tenants_auditentry UNION ALL
    SELECT (SELECT min({column}) FROM tenants_auditentry WHERE {column} > value) FROM found WHERE value IS NOT NULL
) SELECT value FROM found WHERE value IS NOT NULL LIMIT %s
"""


def _values(column: str) -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(_VALUES.format(column=column), [MOST_OFFERED])
        return [value for (value,) in cursor]


class AuditQuery(forms.Form):
    actor = forms.CharField(required=False, widget=Offering(partial(_values, "actor"), placeholder="Who"))
    action = forms.CharField(required=False, widget=Offering(partial(_values, "action"), placeholder="tenant.update"))
    target = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "A name or a key"}))
    tenant = TenantSlug()
    since = moment_field("From")
    until = moment_field("Before")

    def entries(self) -> QuerySet[AuditEntry]:
        if not self.is_valid():
            return AuditEntry.objects.none()
        found: QuerySet[AuditEntry] = AuditFilter({n: v for n, v in self.cleaned_data.items() if n not in SEARCHED}).qs
        return found.filter(*(_matching(name, text) for name in SEARCHED if (text := self.cleaned_data[name])))


def _matching(name: str, text: str) -> Q:
    """A whole value finds only itself, so that a link leads to exactly its entries."""
    if AuditEntry.objects.filter(**{name: text}).exists():
        return Q(**{name: text})
    return Q(*((f"{column}__icontains", text) for column in SEARCHED[name]), _connector=Q.OR)
