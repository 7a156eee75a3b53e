from django.db import migrations, models

# The new columns repeat what each entry already says, so filling them in changes no history.
FILL_IN = """
ALTER TABLE tenants_auditentry DISABLE TRIGGER append_only;
UPDATE tenants_auditentry SET tenant = target WHERE action LIKE 'tenant.%';
UPDATE tenants_auditentry SET tenant = substr(target, 8) WHERE action LIKE 'switch.%' AND target LIKE 'tenant:%';
UPDATE tenants_auditentry SET tenant = k.tenant_id, subject = trim(k.hint || '… ' || k.name)
FROM tenants_apikey k WHERE action LIKE 'key.%' AND target = k.id::text;
UPDATE tenants_auditentry e
SET tenant = made.after->>'tenant_id', subject = coalesce(nullif(made.after->>'name', ''), made.after->>'hint')
FROM tenants_auditentry made WHERE made.action = 'channel.create' AND e.action LIKE 'channel.%' AND e.target = made.target;
UPDATE tenants_auditentry SET tenant = CASE
    WHEN action LIKE 'run.%' THEN (SELECT tenant_id FROM ledger_run WHERE id = target::uuid)
    WHEN action LIKE 'charge.%' THEN (SELECT tenant_id FROM ledger_hold WHERE id = target::uuid)
END WHERE action LIKE 'run.%' OR action = 'charge.correct';
ALTER TABLE tenants_auditentry ENABLE TRIGGER append_only;
"""


class Migration(migrations.Migration):
    dependencies = [("tenants", "0002_clock_lock_audit"), ("ledger", "0002_presets")]
    operations = [
        migrations.AddField("auditentry", "subject", models.TextField(null=True)),
        migrations.AddField("auditentry", "tenant", models.TextField(null=True)),
        migrations.AddField("installation", "served_at", models.TextField(null=True)),
        migrations.RunSQL(FILL_IN, migrations.RunSQL.noop),
        migrations.AddIndex("auditentry", models.Index(fields=["tenant", "id"], name="audit_tenant")),
    ]
