"""At most twelve budgets apply to one call. That is checked when they change, so no call is ever refused for it."""

from collections import Counter, defaultdict
from itertools import product
from typing import NamedTuple

from django.db import connection

from tenants.errors import Problem

MOST_ON_A_CALL = 12


class Slot(NamedTuple):
    """Budgets that enforce and have the same slot replace each other. One that observes has a slot to itself."""

    per: str
    period: str
    feature: str
    model: str
    observer: int


Slots = frozenset[Slot]
_SLOT = "per, period, feature, model, CASE mode WHEN 'observe' THEN id ELSE 0 END"
_SHARED = f"SELECT plan_id, {_SLOT} FROM tenants_budget WHERE tenant_id IS NULL"
# Only of tenants that have more budgets of their own than there is certainly room for.
_OWN = f"""
SELECT tenant_id, (SELECT plan_id FROM tenants_tenant WHERE slug = tenant_id), subject, {_SLOT} FROM tenants_budget
WHERE tenant_id = ANY (ARRAY(
    SELECT tenant_id FROM tenants_budget WHERE {{among}} GROUP BY 1 HAVING count(*) > %(room)s)) AND {{among}}"""
_AMONG = """tenant_id = coalesce(%(tenant)s, tenant_id)
    AND (%(subject)s = '' OR subject IN ('', %(subject)s) OR per <> split_part(%(subject)s, ':', 1))"""


def check(tenant: str | None = None, subject: str = "") -> None:
    """After a change, under the ledger lock. Name the tenant, and its user or key, if only they are affected."""
    shared: defaultdict[str | None, set[Slot]] = defaultdict(set)  # By plan; None is the installation.
    own: defaultdict[tuple[str, str | None], defaultdict[str, set[Slot]]] = defaultdict(lambda: defaultdict(set))
    with connection.cursor() as cursor:
        cursor.execute(_SHARED)
        for plan, *slot in cursor.fetchall():
            shared[plan].add(Slot(*slot))
        everyones = frozenset(shared[None])
        room = MOST_ON_A_CALL - max(len(everyones | slots) for slots in shared.values())
        cursor.execute(_OWN.format(among=_AMONG), {"tenant": tenant, "subject": subject, "room": room})
        for slug, plan, whose, *slot in cursor.fetchall():
            own[slug, plan][whose].add(Slot(*slot))

    whose_call = {everyones | slots: f" on the plan {plan!r}" if plan else "" for plan, slots in shared.items()}
    for (slug, plan), by_subject in own.items():
        common = everyones | shared[plan] | by_subject[""]
        users, keys = (
            {frozenset(slots) for whose, slots in by_subject.items() if whose.startswith(per)} or {frozenset()}
            for per in ("user", "key")
        )
        for of_user, of_key in product(users, keys):
            whose_call.setdefault(common | of_user | of_key, f" of the tenant {slug!r}")
    for slots, whose in whose_call.items():
        if (count := _most_on_a_call(slots)) > MOST_ON_A_CALL:
            detail = f"{count} budgets would apply to one call{whose}, and at most {MOST_ON_A_CALL} may."
            raise Problem("conflict", f"{detail} Remove a budget, or narrow one to a feature or a model.")


def _most_on_a_call(slots: Slots) -> int:
    counts = Counter((slot.feature, slot.model) for slot in slots)
    calls = product({"", *(feature for feature, _ in counts)}, {"", *(model for _, model in counts)})
    return max(sum(counts[each] for each in product({"", feature}, {"", model})) for feature, model in calls)
