"""Fills the totals that budgets brought, for `0005_budgets`. It reads every hold once, and rewrites only open ones."""

import logging
from typing import Any

logger = logging.getLogger(__name__)

PAGES_PER_CHUNK = 16_384
SUMS = ("calls", "input_tokens", "output_tokens", "spent_usd", "estimated_usd")
_NAMES, _SUMMED = ", ".join(SUMS), ", ".join(f"sum({name}) AS {name}" for name in SUMS)
_USAGE = "scope, date, feature, model, provider"

PREPARE = """
SET LOCAL work_mem = '128MB';
SET LOCAL maintenance_work_mem = '256MB';
ALTER TABLE ledger_usagetotal DROP CONSTRAINT ledger_usagetotal_pkey,
    ADD PRIMARY KEY (scope, date, feature, model, provider, plan, key_id, granted_model);
ALTER TABLE ledger_counter SET (fillfactor = 60);
ALTER TABLE ledger_monthtotal SET (fillfactor = 70);
ALTER TABLE ledger_sharedtotal SET (fillfactor = 50);
ALTER TABLE ledger_usertotal SET (fillfactor = 85);
UPDATE ledger_run SET key_id = agent_key_id WHERE agent_key_id IS NOT NULL;
UPDATE ledger_hold h SET "user" = r."user", key_id = r.key_id FROM ledger_run r
WHERE h.due_at IS NOT NULL AND r.id = h.run_id AND (r."user" IS NOT NULL OR r.key_id IS NOT NULL);
"""
PRUNED = f"""
CREATE TEMP TABLE parts AS SELECT tenant_id AS scope, date, feature_id AS feature, model, provider, global_date,
    "user", key_id, {_NAMES} FROM ledger_prunedtotal
"""
CHUNK = f"""
INSERT INTO parts SELECT tenant_id, date, feature_id, coalesce(model, 'tool:' || tool, ''), coalesce(provider, ''),
    global_date, coalesce(r."user", ''), coalesce(r.key_id, 0), {_NAMES}
FROM (
    SELECT tenant_id, date, feature_id, model, tool, provider, global_date, run_id, count(*) AS calls,
        coalesce(sum(input_tokens), 0) AS input_tokens, coalesce(sum(output_tokens), 0) AS output_tokens,
        sum(cost_usd) AS spent_usd, coalesce(sum(cost_usd) FILTER (WHERE estimated), 0) AS estimated_usd
    FROM ledger_hold WHERE ctid >= %s::tid AND ctid < %s::tid AND state IN ('settled', 'expired')
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
) h LEFT JOIN LATERAL (SELECT "user", key_id FROM ledger_run WHERE id = h.run_id LIMIT 1) r ON true
"""
STEPS = [
    f"""INSERT INTO ledger_usertotal ("user", key_id, {_USAGE}, {_NAMES})
    SELECT "user", key_id, {_USAGE}, {_SUMMED} FROM parts GROUP BY "user", key_id, {_USAGE} ORDER BY scope, "user", date""",
    # What agent keys spent moves to rows of their own.
    f"""WITH keyed AS (SELECT key_id, {_USAGE}, {_SUMMED} FROM parts WHERE key_id <> 0 GROUP BY key_id, {_USAGE}),
    own AS (INSERT INTO ledger_usagetotal (key_id, {_USAGE}, {_NAMES}) TABLE keyed)
    UPDATE ledger_usagetotal t SET {", ".join(f"{name} = t.{name} - k.{name}" for name in SUMS)}
    FROM (SELECT {_USAGE}, {_SUMMED} FROM keyed GROUP BY {_USAGE}) k
    WHERE (t.scope, t.date, t.feature, t.model, t.provider) = (k.scope, k.date, k.feature, k.model, k.provider)""",
    """INSERT INTO ledger_sharedtotal (date, feature, model, spent_usd)
    SELECT global_date, feature, model, sum(spent_usd) FROM parts GROUP BY 1, 2, 3""",
    """INSERT INTO ledger_monthtotal (month, scope, spent_usd)
    SELECT date_trunc('month', date::timestamp), scope, sum(spent_usd) FROM ledger_daytotal WHERE scope <> '*'
    GROUP BY 1, 2""",
    # For the days that a hold may still be open in. What limit the earlier ones had is not known.
    """UPDATE ledger_daytotal d SET limit_usd = b.limit_usd + CASE WHEN extra_date = date THEN extra_usd ELSE 0 END
    FROM tenants_budget b JOIN (
        SELECT slug, extra_date, extra_usd FROM tenants_tenant UNION ALL SELECT slug, extra_date, extra_usd FROM tenants_ceiling
    ) payer ON slug = coalesce(b.tenant_id, '*') WHERE d.scope = slug AND date >= spendbrake_now()::date - 2""",
    # A refusal used to count as reaching 100%, which would now keep the true 100% from being raised.
    """UPDATE ledger_daytotal SET alerted = ARRAY(
        SELECT DISTINCT CASE WHEN mark ^@ '100 of ' AND spent_usd < substr(mark, 8)::numeric THEN 'refused' ELSE mark END
        FROM unnest(alerted) mark
    ) WHERE alerted <> '{}'""",
    """UPDATE ledger_alert a SET data = data || jsonb_build_object('user', NULL, 'key', NULL, 'budget', jsonb_build_object(
        'id', coalesce((SELECT id FROM tenants_budget WHERE tenant_id = a.tenant_id),
            (SELECT id FROM tenants_budget WHERE per = 'all' AND a.tenant_id IS NULL)),
        'name', 'daily limit', 'per', CASE WHEN tenant_id IS NULL THEN 'all' ELSE 'tenant' END, 'period', 'day',
        'mode', 'enforce', 'plan', NULL, 'feature', NULL, 'model', NULL
    )) WHERE kind = 'threshold'""",
    "DROP TABLE parts; ANALYZE ledger_usertotal, ledger_usagetotal, ledger_monthtotal, tenants_budget",
]


def fill(_apps: object, editor: Any) -> None:
    with editor.connection.cursor() as cursor:
        cursor.execute("SELECT pg_relation_size('ledger_hold') / current_setting('block_size')::int")
        starts = range(0, cursor.fetchone()[0], PAGES_PER_CHUNK)
        work: list[tuple[str, list[str] | None]] = [(PREPARE, None), (PRUNED, None)]
        work += [(CHUNK, [f"({start},0)", f"({start + PAGES_PER_CHUNK},0)"]) for start in starts]
        work += [(step, None) for step in STEPS]
        for done, (statement, values) in enumerate(work, 1):
            cursor.execute(statement, values)
            if starts:
                logger.info("Adding up past spend for budgets: %d%%", 100 * done // len(work))
