from django.db import migrations

CLOCK = "CREATE FUNCTION spendbrake_now() RETURNS timestamptz LANGUAGE sql AS 'SELECT clock_timestamp()'"

# PostgreSQL's own timeouts do not free a frozen client's lock in every state, so a waiter ends a holder
# that it has seen there for five seconds.
LOCK = """
CREATE FUNCTION spendbrake_lock() RETURNS void LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
DECLARE
    ledger CONSTANT int := 1396851019;
    holder record;
    watched text;
    watched_since timestamptz;
BEGIN
    IF pg_try_advisory_xact_lock(ledger) THEN RETURN; END IF;
    LOOP
        BEGIN
            PERFORM pg_advisory_xact_lock(ledger);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            SELECT pid, virtualtransaction INTO holder FROM pg_locks
            WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid = ledger AND objsubid = 1
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
            IF holder.virtualtransaction IS DISTINCT FROM watched THEN
                watched := holder.virtualtransaction;
                watched_since := clock_timestamp();
            ELSIF clock_timestamp() - watched_since >= interval '4.75 s' THEN
                PERFORM pg_terminate_backend(holder.pid);
            END IF;
        END;
    END LOOP;
END $$
"""

APPEND_ONLY = """
CREATE FUNCTION spendbrake_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'The audit log is append-only.';
END $$
"""
AUDIT_TRIGGER = """
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON tenants_auditentry
FOR EACH STATEMENT EXECUTE FUNCTION spendbrake_refuse_change()
"""

CEILING = """
INSERT INTO tenants_ceiling (slug, timezone, alert_percents, extra_usd, version) VALUES ('*', 'UTC', '{80,100}', 0, 1)
"""


class Migration(migrations.Migration):
    dependencies = [("tenants", "0001_initial")]
    operations = [migrations.RunSQL([CLOCK, LOCK, APPEND_ONLY, AUDIT_TRIGGER, CEILING])]
