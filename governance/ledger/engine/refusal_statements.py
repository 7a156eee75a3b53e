"""The SQL that records refusals. They cost an agent nothing, so they are counted and do not each get a row."""

UNPRICED_NAMES_A_DAY = 20  # For each tenant: the models with no price that it gets listed and alerted on.

COUNT_EVENTS = """
INSERT INTO ledger_runevent AS t (run_id, at, kind, data, once)
SELECT run_id, at, 'refusal', data, once FROM json_populate_recordset(NULL::ledger_runevent, $1)
ON CONFLICT (once) WHERE once IS NOT NULL DO UPDATE SET data = t.data || jsonb_build_object(
    'count', (t.data->>'count')::int8 + (excluded.data->>'count')::int8, 'last_at', excluded.data->'last_at')
"""

# A model has an alert once a day. It comes out of the allowance of the first tenant to ask that has any left.
ADD_UNPRICED = f"""
WITH asked AS (
    SELECT given.*, known.model IS NOT NULL AS listed, known.alerted_on
    FROM json_to_recordset($1) given (model text, tenant text, feature text, count int8, at timestamptz, today date)
    LEFT JOIN LATERAL (SELECT * FROM ledger_unpricedmodel WHERE model = given.model LIMIT 1) known ON true
), news AS (
    SELECT DISTINCT ON (model) * FROM (
        SELECT *, row_number() OVER (PARTITION BY tenant)
            + (SELECT count(*) FROM ledger_unpricedmodel WHERE alerted_for = tenant AND alerted_on = today) AS place
        FROM asked WHERE alerted_on IS DISTINCT FROM today
    ) in_line WHERE place <= {UNPRICED_NAMES_A_DAY}
), alerts AS (
    INSERT INTO ledger_alert (kind, data, created_at)
    SELECT 'unpriced_model', jsonb_build_object('model', model, 'feature', feature, 'asked_by', tenant), at FROM news
)
INSERT INTO ledger_unpricedmodel AS t (model, count, asked_at, alerted_for, alerted_on)
SELECT model, sum(asked.count), max(asked.at), max(news.tenant), max(news.today)
FROM asked LEFT JOIN news USING (model) WHERE asked.listed OR news.tenant IS NOT NULL GROUP BY model
ON CONFLICT (model) DO UPDATE SET count = t.count + excluded.count, asked_at = excluded.asked_at,
    alerted_for = coalesce(excluded.alerted_for, t.alerted_for),
    alerted_on = coalesce(excluded.alerted_on, t.alerted_on)
"""
