from django.db import migrations

# A commit that has written nothing waits neither for the disk nor for a synchronous standby. So a repeat that finds its
# work done would vouch for a commit that no standby has. Locking a row writes a record to the log, and leaves no dead
# row. The commit then waits for that record, and so for everything before it.
DURABLE = """
CREATE FUNCTION spendbrake_wait_at_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM tenants_ceiling FOR KEY SHARE;
END $$
"""

# PostgreSQL's own timeouts do not free a frozen client's lock in every state, so a waiter ends a holder that it has
# seen there for five seconds. One that waits for the standby is not frozen: ending it would only show its changes
# before they are safe. Then the waiter gives up, so that waiters do not use up the server's connections.
LOCK = """
CREATE OR REPLACE FUNCTION spendbrake_lock() RETURNS void LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
DECLARE
    ledger CONSTANT int := 1396851019;
    locked boolean := pg_try_advisory_xact_lock(ledger);
    holder record;
    watched text;
    watched_since timestamptz;
BEGIN
    WHILE NOT locked LOOP
        BEGIN
            PERFORM pg_advisory_xact_lock(ledger);
            locked := true;
        EXCEPTION WHEN lock_not_available THEN
            SELECT pid, virtualtransaction INTO holder FROM pg_locks
            WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid = ledger AND objsubid = 1
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
            IF holder.virtualtransaction IS DISTINCT FROM watched THEN
                watched := holder.virtualtransaction;
                watched_since := clock_timestamp();
                CONTINUE;
            END IF;
            PERFORM pg_stat_clear_snapshot();
            IF EXISTS (SELECT FROM pg_stat_activity WHERE pid = holder.pid AND wait_event = 'SyncRep') THEN
                IF clock_timestamp() - watched_since >= interval '1.25 s' THEN
                    RAISE object_not_in_prerequisite_state USING MESSAGE = 'the synchronous standby is not answering';
                END IF;
            ELSIF clock_timestamp() - watched_since >= interval '4.75 s' THEN
                PERFORM pg_terminate_backend(holder.pid);
            END IF;
        END;
    END LOOP;
    PERFORM spendbrake_wait_at_commit();
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("tenants", "0003_audit_subjects")]
    operations = [migrations.RunSQL([DURABLE, LOCK])]
