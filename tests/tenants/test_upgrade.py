"""Tenants and audit entries as release 0.1.0 stored them."""

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from governance.ledger.features import create_key
from tenants import imports
from tenants.models import AuditEntry, Tenant
from tests.conftest import point_django_at
from tests.support.ledger import Admin

RELEASED = [("tenants", "0002_clock_lock_audit"), ("ledger", "0002_presets")]
STORED = """
INSERT INTO tenants_tenant (slug, name, timezone, daily_limit_usd, alert_percents, extra_usd, version, created_at)
VALUES ('acme', '', 'UTC', 1, '{80}', 0, 1, '2026-01-01'), ('Acme', '', 'UTC', 9, '{80}', 0, 1, '2026-01-02');
INSERT INTO tenants_apikey (id, digest, hint, name, role, tenant_id, created_at)
VALUES (70, 'digest', 'sb_service_ab12', 'Backend', 'service', 'Acme', now());
INSERT INTO tenants_auditentry (at, actor, action, target, reason, after)
SELECT now(), 'ada', a, t, '', j::jsonb FROM (VALUES
    ('tenant.create', 'acme', NULL), ('global.update', 'global', NULL), ('switch.engage', 'tenant:Acme', NULL),
    ('key.revoke', '70', NULL), ('channel.create', '70', '{"tenant_id": "acme", "name": "", "hint": "a@example.com"}'),
    ('channel.test', '70', NULL), ('run.stop', gen_random_uuid()::text, NULL)
) AS entries (a, t, j)
"""


def test_tenants_that_differ_only_in_case_still_work_and_old_entries_find_their_tenants(
    postgres, settings, django_db_blocker
):
    before = settings.DATABASE_URL
    with django_db_blocker.unblock(), postgres.database(migrated=False) as url:
        point_django_at(url)
        try:
            MigrationExecutor(connection).migrate(RELEASED)
            with connection.cursor() as cursor:
                cursor.execute(STORED)
            call_command("migrate", verbosity=0, skip_checks=True)
            check_upgraded()
        finally:
            point_django_at(before)


def check_upgraded():
    assert list(AuditEntry.objects.order_by("id").values_list("tenant", "subject")) == [
        *(("acme", None), (None, None), ("Acme", None), ("Acme", "sb_service_ab12… Backend")),
        *(("acme", "a@example.com"), ("acme", "a@example.com"), (None, None)),
    ]
    admin = Admin(create_key(actor="test", role="admin")[1])
    assert [admin.reserve(tenant=slug, usd="5").status for slug in ("acme", "Acme")] == [402, 201]
    imports.carry_out(imports.plan(actor="test", rows=[("Acme", {"name": "Second"}), ("acme", {"name": "First"})]))
    admin.ok("PATCH", "/tenants/Acme", {"archived": True})
    saved = Tenant.objects.order_by("name").values_list("slug", "name", "archived")
    assert list(saved) == [("acme", "First", False), ("Acme", "Second", True)]
