"""Creating and updating many tenants at once, all or nothing."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import connection, transaction

from tenants import clock, crowding, daily_limits
from tenants.errors import Problem, invalid
from tenants.lock import ledger_lock
from tenants.models import AuditEntry, Tenant
from tenants.services import Planned, Values, plan_tenants
from tenants.slugs import stored_slugs

MAX_ROWS = 25_000  # Agents wait while the rows go in.
QUARTER_HOUR_S = 900
COLUMNS = [field.attname for field in Tenant._meta.fields]
GIVEN = [*COLUMNS, "daily_limit_usd"]
UPDATE = f"""
UPDATE tenants_tenant t SET {", ".join(f"{name} = i.{name}" for name in COLUMNS if name != "slug")}
FROM imported i WHERE i.slug = t.slug AND i.version = t.version + 1
"""
INSERT = f"""
INSERT INTO tenants_tenant ({", ".join(COLUMNS)}) SELECT {", ".join(COLUMNS)} FROM imported WHERE version = 1
AND NOT EXISTS (SELECT FROM tenants_tenant t WHERE lower(t.slug) = lower(imported.slug))
"""


class Proposal(NamedTuple):
    made_at: datetime
    rows: list[Planned | Problem]


def plan(*, actor: str, rows: Sequence[tuple[str, Values]]) -> Proposal:
    """What each (slug, values) would do, with nothing saved and no lock taken."""
    if len(rows) > MAX_ROWS:
        raise Problem("too_large", f"Import up to {MAX_ROWS:,} tenants at a time.")
    now, seen = clock.now(), set()
    planned = plan_tenants(actor=actor, rows=rows, now=now)
    stored = stored_slugs(slug for slug, _ in rows)
    for index, (slug, _) in enumerate(rows):
        if (meant := stored.get(slug, slug.lower())) and meant in seen:
            planned[index] = invalid({"slug": f"An earlier row is also about {slug}."})
        seen.add(meant)
    return Proposal(now, planned)


def carry_out(plan: Proposal) -> None:
    """Saves every row, or none if one has a Problem or its tenant has changed since the plan was made."""
    changes: list[tuple[Tenant, AuditEntry]] = []
    for row in plan.rows:
        if isinstance(row, Problem):
            raise row
        if row[1]:
            changes.append((row[0], row[1]))
    rezoned = any(entry.before and entry.before.keys() & {"timezone", "billing_day"} for _, entry in changes)
    with transaction.atomic(), connection.cursor() as cursor:
        # All that is slow comes before the lock.
        AuditEntry.objects.bulk_create([entry for _, entry in changes], batch_size=2000)
        cursor.execute("CREATE TEMPORARY TABLE imported (LIKE tenants_tenant, daily_limit_usd numeric)")
        with cursor.copy(f"COPY imported ({', '.join(GIVEN)}) FROM STDIN") as copy:
            for tenant, _ in changes:
                copy.write_row([getattr(tenant, name) for name in GIVEN])
        cursor.execute("ANALYZE imported")
        with ledger_lock() as now:
            saved = 0
            for statement in (UPDATE, INSERT):
                cursor.execute(statement)
                saved += cursor.rowcount
            if saved != len(changes):
                raise Problem("conflict", "Someone changed one of these tenants meanwhile, so nothing was imported.")
            for statement in daily_limits.saving("imported"):
                cursor.execute(statement)
            crowding.check()
            # A change of zone pins the day that was open in the plan. Days end only on a quarter hour.
            if rezoned and now.timestamp() // QUARTER_HOUR_S != plan.made_at.timestamp() // QUARTER_HOUR_S:
                raise Problem("conflict", "A billing day may have just ended, so nothing was imported. Try again.")
        cursor.execute("DROP TABLE imported")
